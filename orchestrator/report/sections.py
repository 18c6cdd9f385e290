"""The parts of a page that follow the tasks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...state.text import count
from . import phrases
from .model import Refusal, Report
from .outline import Line, capped, commit_lines
from .phrases import length

_MODES = {"block": "refused", "ask": "asked about", "log": "only logged"}
_WAITS = {"limit": "for a usage limit", "backoff": "before trying again"}
_FILE_STATES = {
    "unchanged": "is as the session copied it.",
    "edited": "was edited after the session copied it.",
    "deleted": "was deleted after the session copied it.",
    "unreadable": "cannot be read.",
}


def sections(report: Report, most: int) -> dict[str, list[Line]]:
    """By heading. Those with nothing to say are absent."""
    clock, git = partial(phrases.clock, report=report), report.git
    added = [task for task in report.tasks if task.added_by_agent]
    found = {
        "The run": list(_run(report)),
        "Refusals by guard": list(_refusals(report, most)),
        "Waits and silent gaps": list(_pauses(report, most)),
        "Incidents": capped(
            report.incidents, most, "incident", lambda each: Line(clock(each.at), each.text)
        ),
        "Denied by the host": capped(
            report.host_denials, most, "denial", lambda each: Line(clock(each.at), code=each.text)
        ),
        "Commits outside any task": commit_lines(git.other_commits if git else [], most),
        "Uncommitted now": capped(
            git.uncommitted if git else [],
            most,
            "file",
            lambda each: Line(_change(each.status), code=each.path),
        ),
        "Added by the agent": capped(
            added, most, "task", lambda each: Line(f"Task {each.id}", each.title)
        ),
        "Task file": [
            Line("Now", _FILE_STATES[report.task_file.state], report.task_file.path),
            *capped(
                report.task_file.reloads,
                most,
                "reload",
                lambda each: Line(clock(each.at), f"Reloaded. {each.text or 'No task changed.'}"),
            ),
        ],
        "Damage": list(_damage(report, most)),
    }
    return {heading: lines for heading, lines in found.items() if lines}


def _run(report: Report) -> Iterator[Line]:
    spent = [f"{length(n)} {what}" for what, n in report.seconds_by_activity.items() if n >= 0.05]
    if spent:
        yield Line("Time", ", ".join(spent))
    if report.verify:
        yield Line("Final check", phrases.check_result(report.last_check), report.verify)
    yield Line("Stops blocked", f"{report.stops_blocked:,}")
    yield Line("Compactions", f"{report.compactions:,}")
    if report.launches:
        yield Line("Host launches", f"{report.launches:,}")
    if report.cost_usd is not None:
        yield Line("Cost", f"${report.cost_usd:,.2f}")
    if report.git is None:
        yield Line("Git", "No repository could be read, so commits are unknown.")
    elif report.git.branch:
        yield Line("Branch", code=report.git.branch)


def _refusals(report: Report, most: int) -> Iterator[Line]:
    def shown(refusal: Refusal) -> Line:
        mode = "" if refusal.mode == "block" else _MODES[refusal.mode]
        why = ", ".join(filter(None, (refusal.guard, refusal.rule, mode)))
        return Line(phrases.clock(refusal.at, report), f"({why})", refusal.subject or refusal.tool)

    def counted(guard: str) -> Line:
        modes = report.refusals_by_guard[guard].items()
        return Line(guard, ", ".join(f"{n:,} {_MODES[mode]}" for mode, n in modes if n))

    yield from capped(list(report.refusals_by_guard), max(most, 10), "guard", counted)
    yield from capped(report.refusals, most, "refusal", shown)


def _pauses(report: Report, most: int) -> list[Line]:
    pauses = [(gap.at, f"Silent for {length(gap.seconds)}.") for gap in report.silent_gaps]
    for wait in report.waits:
        what = f"Waited {length(wait.seconds)} {_WAITS.get(wait.reason, '')}".strip()
        pauses.append((wait.at, f"{what}. {wait.text}"))
    return capped(
        sorted(pauses), most, "pause", lambda each: Line(phrases.clock(each[0], report), each[1])
    )


def _damage(report: Report, most: int) -> Iterator[Line]:
    if report.damaged_journal_lines:
        lost = count(report.damaged_journal_lines, "damaged line")
        yield Line("Journal", f"{lost} passed over, so times and counts may be short.")
    yield from capped(
        report.recovered_files, most, "file", lambda path: Line("Recovered", "was kept.", path)
    )


def _change(status: str) -> str:
    if "U" in status:
        return "Conflict"
    return "Deleted" if "D" in status else "New" if status[:1] in "?A" else "Changed"
