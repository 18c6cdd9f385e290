"""What the pages show of a report, and in which order. Every list is capped, and says so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from ...state.text import count, one_line
from . import phrases
from .model import Commit, Need, Report, TaskReport

Item = TypeVar("Item")

_MOST_WORTH_READING = ("blocked", "started", "claimed", "verified", "held", "untouched")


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
