"""The report as plain text, at most 100 columns wide except for commands, which stay whole."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from ...state.text import clip, one_line
from . import outline, phrases
from .model import Report
from .outline import Line

WIDTH = 100
MOST_TASKS = 100
MOST_LINES = 10


def render_text(report: Report) -> str:
    parts = [_answer(report), _needs(report), _tasks(report)]
    blocks = [list(part) for part in parts]
    for heading, lines in outline.sections(report, MOST_LINES).items():
        blocks.append([heading, *_table(lines, 2)])
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _answer(report: Report) -> Iterator[str]:
    yield _wrapped(f"{phrases.verdict(report)}: {one_line(report.summary, 600)}")
    yield _wrapped(phrases.tally_line(report))
    if caveat := phrases.caveat(report):
        yield caveat
    yield ""
    yield _wrapped(f"Session {report.id}: {phrases.title(report)}")
    yield _wrapped(", ".join(phrases.overview(report)))


def _needs(report: Report) -> Iterator[str]:
    if not report.needs_you and not report.next_command:
        yield "Nothing needs you."
    if report.needs_you:
        yield "Needs you now"
    for need in outline.needs(report, MOST_LINES):
        yield _wrapped(need.summary, "  - ")
        if need.detail:
            yield _wrapped(need.detail, "    ")
        yield from _quoted(phrases.output_tail(need.output or "", MOST_LINES), 4)
        if need.command:
            yield f"    $ {need.command}"
    if report.next_command:
        yield f"To go on:\n    $ {report.next_command}"


def _tasks(report: Report) -> Iterator[str]:
    yield "Tasks"
    shown, rest = outline.tasks(report, MOST_TASKS, MOST_LINES)
    for each in shown:
        yield _wrapped(f"[{each.id}] {each.title}", "  ", hang=4)
        facts = [phrases.standing(each.task), *phrases.task_facts(each.task)]
        yield _wrapped("; ".join(facts), " " * 6)
        yield from _table(each.lines, 6)
        yield from _quoted(each.output, 8)
    if rest:
        yield _wrapped(rest, "  ")


def _table(lines: list[Line], indent: int) -> Iterator[str]:
    width = max((len(line.label) for line in lines), default=0)
    for line in lines:
        lead = " " * indent + (f"{line.label:<{width}}  " if line.label else "")
        yield _wrapped("  ".join(filter(None, (line.code, line.text))), lead)


def _quoted(lines: list[str], indent: int) -> Iterator[str]:
    """Behind a bar, so that a check's output cannot pass for a part of the report."""
    return (clip(f"{' ' * indent}| {line}", WIDTH).rstrip() for line in lines)


def _wrapped(text: str, lead: str = "", hang: int = 0) -> str:
    indent = " " * (len(lead) + hang)
    wrapped = textwrap.fill(
        text, WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False
    )
    return wrapped or lead.rstrip()
