"""What the pages show of a report, and in which order. Every list is capped, and says so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from ...state.text import count, listed, one_line
from . import phrases
from .model import Command, Commit, Diff, Doubt, Merge, Need, Note, Refusal, Report, TaskReport
from .phrases import length

Item = TypeVar("Item")

_BY_INTEREST = ("doubted", "blocked", "started", "claimed", "verified", "proven", "held", "skipped")
_DOUBTS_OF_A_TASK = 20
_MODES = {"block": "refused", "ask": "asked about", "log": "only logged"}
_WAITS = {"limit": "for a usage limit", "backoff": "before trying again"}
_FILE_STATES = {
    "unchanged": "is as the session copied it.",
    "edited": "was edited after the session copied it.",
    "deleted": "was deleted after the session copied it.",
    "unreadable": "cannot be read.",
}
_VERDICTS = {"approve": "Approved", "reject": "Rejected", "none": "No answer"}
_STOPS = {"sent_back": "stop sent back", "quit": "exited", "needs_you": "stop let through"}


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


@dataclass
class Doubted:
    heading: str
    doubts: list[Doubt]
    diff: Diff | None = None


def capped(items: Sequence[Item], most: int, noun: str, show: Callable[[Item], Line]) -> list[Line]:
    lines = [show(item) for item in items[:most]]
    return lines if len(items) <= most else [*lines, Line(text=left_out(len(items) - most, noun))]


def left_out(number: int, noun: str) -> str:
    return f"{count(number, f'more {noun}')} left out; the JSON report has everything."


def commit_lines(commits: list[Commit], most: int) -> list[Line]:
    return capped(
        commits, most, "commit", lambda each: Line("Commit", phrases.commit_line(each), each.id[:8])
    )


def needs(report: Report, most: int) -> list[Need]:
    """Capped by kind, so that many blocked tasks cannot hide a question."""
    shown: list[Need] = []
    kinds: Counter[str] = Counter()
    for need in report.needs_you:
        kinds[need.kind] += 1
        if kinds[need.kind] <= most:
            summary, detail = one_line(need.summary), one_line(need.detail or "", 600)
            shown.append(replace(need, summary=summary, detail=detail))
    for kind, number in kinds.items():
        if number > most:
            noun = {"blocked": "blocked task", "blocked_work": "half-done task"}.get(kind, kind)
            shown.append(Need("left_out", left_out(number - most, phrases.label(noun))))
    return shown


def next_steps(report: Report) -> dict[str, Command]:
    steps = {
        "To take the night's branch": report.git and report.git.take_command,
        "Then, to go on" if report.situation == "needs_you" else "To go on": report.next_command,
    }
    return {what: command for what, command in steps.items() if command}


def parting_words(report: Report) -> str:
    """What the agent said last, if it has stopped with work open and done nothing since."""
    if report.situation in ("complete", "working") or not report.last_words or report.lanes:
        return ""
    last = report.last_words[-1]
    if any(task.closed_at and task.closed_at > last.at for task in report.tasks):
        return ""
    return one_line(last.text, 600)


def doubts(report: Report, most: int) -> tuple[list[Doubted], str]:
    """Those of each task, and what to say of the rest."""
    own = [
        Doubted(one_line(f"Task {task.id}: {task.title}"), task.doubts, task.diff)
        for task in report.tasks
        if task.doubts
    ]
    shown = [replace(each, doubts=each.doubts[:_DOUBTS_OF_A_TASK]) for each in own[:most]]
    rest = sum(len(each.doubts) for each in own) - sum(len(each.doubts) for each in shown)
    return shown, left_out(rest, "doubt") if rest else ""


def by_interest(tasks: list[TaskReport]) -> list[TaskReport]:
    rank = {grade: place for place, grade in enumerate(_BY_INTEREST)}
    return sorted(tasks, key=lambda task: rank.get(task.grade, len(rank)))


def tasks(report: Report, most: int, most_lines: int) -> tuple[list[TaskOutline], str]:
    """The tasks most worth reading, in the list's order, and what to say of the rest."""
    ranked = by_interest(report.tasks)
    chosen = set(map(id, ranked[:most]))
    shown = [_task(task, report, most_lines) for task in report.tasks if id(task) in chosen]
    rest = Counter(task.grade for task in ranked[most:])
    if not rest:
        return shown, ""
    parts = ", ".join(f"{number:,} {phrases.label(each)}" for each, number in rest.items())
    return shown, f"Not shown: {parts}. {left_out(rest.total(), 'task')}"


def _task(task: TaskReport, report: Report, most: int) -> TaskOutline:
    lines = [Line(task.standing.capitalize(), task.blocked_reason)] if task.blocked_reason else []
    if len(task.notes) > most:
        lines.append(Line(text=f"{count(len(task.notes) - most, 'earlier note')} left out."))
    lines += map(_note_line, task.notes[-most:])
    lines += capped(task.merges, most, "merge", partial(_merge_line, report))
    if review := task.review:
        rounds = f" in round {review.rounds}" if review.rounds > 1 else ""
        lines.append(Line("Review", f"{_VERDICTS[review.verdict]}{rounds}: {review.reason}"))
    if task.files and not task.diff:
        lines.append(Line("Files", listed(task.files, min(most, 10))))
    lines += commit_lines(task.commits, most)
    if task.left_uncommitted:
        lines.append(Line("Left out", f"of its commit: {listed(task.left_uncommitted)}"))
    if words := phrases.proof(task):
        lines.append(Line("Proof", words))
    check = task.last_check
    if command := check.command if check else task.verify:
        lines.append(Line("Check", phrases.check_result(check), command))
    # What a failure says matters more.
    output = (
        phrases.output_tail(check.output, min(most, 3) if check.passed else most) if check else []
    )
    return TaskOutline(task, one_line(task.id, 40), one_line(task.title), lines, output)


def _note_line(note: Note) -> Line:
    if note.by == "agent":
        return Line("Note", note.text)
    if note.question:
        return Line(
            "Your answer", f"{one_line(note.text, 400)} (to “{one_line(note.question, 150)}”)"
        )
    return Line("Your note", note.text)


def _merge_line(report: Report, merge: Merge) -> Line:
    what = "Landed on the night's branch." if merge.result == "merged" else "Sent back."
    return Line("Merge", f"{phrases.clock(merge.at, report)} {what} {one_line(merge.text, 300)}")


def sections(report: Report, most: int) -> dict[str, list[Line]]:
    """By heading. Those with nothing to say are absent."""
    clock, git = partial(phrases.clock, report=report), report.git
    added = [task for task in report.tasks if task.added_by_agent]
    found = {
        "The run": list(_run(report)),
        "Your messages": capped(
            report.messages, most, "message", lambda each: Line(clock(each.at), each.text)
        ),
        "The agent's last words": list(_last_words(report, most)),
        "Refusals by guard": list(_refusals(report, most)),
        "Secrets in output": capped(
            report.exposed_secrets,
            most,
            "key",
            lambda each: Line("Masked" if each.masked else "Not masked", code=each.key),
        ),
        "Questions": capped(
            report.questions, most, "question", lambda each: Line(clock(each.at), each.text)
        ),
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
    yield Line("Stops sent back", f"{report.stops_blocked:,}")
    yield Line("Compactions", f"{report.compactions:,}")
    if report.launches:
        yield Line("Host launches", f"{report.launches:,}")
    if report.cost_usd is not None:
        yield Line("Cost", f"${report.cost_usd:,.2f}")
    if report.tokens:
        yield Line("Tokens", f"{report.tokens:,}")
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
    lifts = dict.fromkeys(each.lift for each in report.refusals[:most] if each.mode != "log")
    yield from (Line("If wrong", lift) for lift in lifts if lift)


def _last_words(report: Report, most: int) -> Iterator[Line]:
    """The latest, since they explain the ending."""
    if (earlier := len(report.last_words) - most) > 0:
        yield Line(text=f"{count(earlier, 'earlier stop')} left out.")
    for each in report.last_words[-most:]:
        stop = _STOPS.get(each.kind, phrases.label(each.kind))
        when = f"task {one_line(each.task, 40)}, {stop}" if each.task else stop
        yield Line(phrases.clock(each.at, report), f"({when}) “{one_line(each.text, 500)}”")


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
