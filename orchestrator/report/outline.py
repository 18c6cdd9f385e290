"""What the pages show of a report, and in which order. Every list is capped, and says so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

from ...state.text import count, one_line
from . import phrases
from .model import Commit, Need, Refusal, Report, TaskReport
from .phrases import length

Item = TypeVar("Item")

_MOST_WORTH_READING = ("blocked", "started", "claimed", "verified", "held", "untouched")
_MODES = {"block": "refused", "ask": "asked about", "log": "only logged"}
_WAITS = {"limit": "for a usage limit", "backoff": "before trying again"}
_FILE_STATES = {
    "unchanged": "is as the session copied it.",
    "edited": "was edited after the session copied it.",
    "deleted": "was deleted after the session copied it.",
    "unreadable": "cannot be read.",
}


@dataclass
class Line:
    """Shown as `label`, `code` and `text`, each on its own optional."""

    label: str = ""
    text: str = ""
    code: str = ""

    def __post_init__(self) -> None:
        self.label, self.code = one_line(self.label, 40), one_line(self.code)
        self.text = one_line(self.text, 600)


@dataclass
class TaskOutline:
    task: TaskReport
    id: str
    title: str
    lines: list[Line]  # The check comes last, next to its output.
    output: list[str]


def capped(items: Sequence[Item], most: int, noun: str, show: Callable[[Item], Line]) -> list[Line]:
    lines = [show(item) for item in items[:most]]
    return lines if len(items) <= most else [*lines, Line(text=left_out(len(items) - most, noun))]


def left_out(number: int, noun: str) -> str:
    return f"{count(number, f'more {noun}')} left out; the JSON report has everything."


def commit_lines(commits: list[Commit], most: int) -> list[Line]:
    return capped(
        commits, most, "commit", lambda each: Line("Commit", phrases.commit_line(each), each.id[:8])
    )


def needs(report: Report, most: int) -> Iterator[Need]:
    """Capped by kind, so that many blocked tasks cannot hide a question."""
    for kind, group in groupby(report.needs_you, key=lambda need: need.kind):
        found = list(group)
        for need in found[:most]:
            summary, detail = one_line(need.summary), one_line(need.detail or "", 600)
            yield replace(need, summary=summary, detail=detail)
        if len(found) > most:
            noun = "blocked task" if kind == "blocked" else phrases.label(kind)
            yield Need("left_out", left_out(len(found) - most, noun))


def tasks(report: Report, most: int, most_lines: int) -> tuple[list[TaskOutline], str]:
    """The tasks most worth reading, in the list's order, and what to say of the rest."""
    rank = {standing: place for place, standing in enumerate(_MOST_WORTH_READING)}
    ranked = sorted(enumerate(report.tasks), key=lambda each: rank.get(each[1].standing, len(rank)))
    shown = [_task(task, most_lines) for _, task in sorted(ranked[:most], key=lambda each: each[0])]
    rest = Counter(task.standing for _, task in ranked[most:])
    if not rest:
        return shown, ""
    parts = ", ".join(f"{number:,} {phrases.label(each)}" for each, number in rest.items())
    return shown, f"Not shown: {parts}. {left_out(rest.total(), 'task')}"


def _task(task: TaskReport, most: int) -> TaskOutline:
    lines = [Line("Blocked", task.blocked_reason)] if task.blocked_reason else []
    if len(task.notes) > most:
        lines.append(Line(text=f"{count(len(task.notes) - most, 'earlier note')} left out."))
    lines += (Line("Note", note.text) for note in task.notes[-most:])
    lines += commit_lines(task.commits, most)
    check = task.last_check
    if command := check.command if check else task.verify:
        lines.append(Line("Check", phrases.check_result(check), command))
    # What a failure says matters more.
    output = (
        phrases.output_tail(check.output, min(most, 3) if check.passed else most) if check else []
    )
    return TaskOutline(task, one_line(task.id, 40), one_line(task.title), lines, output)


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
