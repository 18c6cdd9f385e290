"""The report as plain text, at most 100 columns wide except for commands and long paths."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from ...state.text import clip, one_line
from . import outline, phrases
from .model import Need, Report
from .outline import Line

WIDTH = 100
MOST_TASKS = 100
MOST_LINES = 10


def render_text(report: Report) -> str:
    needs = outline.needs(report, MOST_LINES)
    parts = [
        _answer(report),
        _needs("Lost files", [need for need in needs if need.kind == "lost_files"]),
        _session(report),
        _needs("Needs you now", [need for need in needs if need.kind != "lost_files"]),
        _doubts(report),
        _next_steps(report),
        _tasks(report),
        *(
            [heading, *_table(lines, 2)]
            for heading, lines in outline.sections(report, MOST_LINES).items()
        ),
    ]
    return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"


def _answer(report: Report) -> Iterator[str]:
    yield _wrapped(f"{phrases.verdict(report)}: {one_line(report.summary, 600)}")
    yield _wrapped(phrases.tally_line(report))
    if caveat := phrases.caveat(report):
        yield caveat


def _session(report: Report) -> Iterator[str]:
    yield _wrapped(f"Session {report.id}: {phrases.title(report)}")
    yield _wrapped(", ".join(phrases.overview(report)))
    if words := outline.parting_words(report):
        yield "The agent's last words:"
        yield from _quoted(textwrap.wrap(words, WIDTH - 4), 2)


def _needs(heading: str, needs: list[Need]) -> Iterator[str]:
    if needs:
        yield heading
    for need in needs:
        yield _wrapped(need.summary, "  - ")
        if need.detail:
            yield _wrapped(need.detail, "    ")
        yield from _quoted(phrases.output_tail(need.output or "", MOST_LINES), 4)
        if need.command:
            yield f"    $ {need.command}"


def _doubts(report: Report) -> Iterator[str]:
    doubted, rest = outline.doubts(report, MOST_TASKS)
    if doubted:
        yield "Worth a look"
    for each in doubted:
        yield _wrapped(each.heading, "  - ")
        yield from (_wrapped(one_line(doubt.detail, 600), "    ", hang=2) for doubt in each.doubts)
    if rest:
        yield _wrapped(rest, "  ")


def _next_steps(report: Report) -> Iterator[str]:
    if all_clear := phrases.all_clear(report):
        yield all_clear
    for what, command in outline.next_steps(report).items():
        yield f"{what}:\n    $ {command}"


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
    lead = f"{' ' * indent}| "
    for line in lines:
        if len(lead + line) > WIDTH:  # Test runners pad their lines to the terminal's width.
            line = re.sub(r"(?<=\S) {3,}", "  ", line)
        yield clip(lead + line, WIDTH).rstrip()


def _wrapped(text: str, lead: str = "", hang: int = 0) -> str:
    indent = " " * (len(lead) + hang)
    wrapped = textwrap.fill(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return wrapped or lead.rstrip()
