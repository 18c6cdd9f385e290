"""The report as Markdown for GitHub, with users' text made inert."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from ...state.text import one_line
from . import outline, phrases
from .model import Report
from .outline import Line, TaskOutline

# GitHub takes 65,536 characters in a description or a comment. The rest is for the author.
LONGEST = 60_000
# The most tasks, and the most lines in any other list, tried in turn until the page fits.
_CAPS = ((100, 10), (40, 5), (15, 3), (3, 1))
# GitHub finds mentions, issue references, links and emoji in the rendered text, where a backslash
# is long gone. Only code is passed over.
_ACTIVE_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|:[\w+-]+:|mailto:|xmpp:", re.IGNORECASE)
_WORD_BREAK = re.compile(r"([\s|<>`]+)")
_CLOCK = re.compile(r"[\d:]+")


def render_markdown(report: Report) -> str:
    page = ""
    for most_tasks, most_lines in _CAPS:
        page = "\n\n".join(filter(None, _blocks(report, most_tasks, most_lines))) + "\n"
        if len(page) <= LONGEST:
            break
    return page


def _blocks(report: Report, most_tasks: int, most_lines: int) -> Iterator[str]:
    yield f"## {phrases.verdict(report)}: {prose(phrases.title(report))}"
    yield prose(one_line(report.summary, 600))
    yield f"**{phrases.tally_line(report)}.** {phrases.caveat(report)}".strip()
    yield prose(" · ".join([f"Session {report.id}", *phrases.overview(report)]))
    yield from _needs(report, most_lines)
    shown, rest = outline.tasks(report, most_tasks, most_lines)
    yield "### Tasks"
    yield "\n".join(_table(shown))
    yield rest
    if detailed := [each for each in shown if each.lines]:
        yield "<details>\n<summary>Checks, notes and commits of each task</summary>"
        for each in detailed:
            yield f"#### {prose(f'{each.id}: {each.title}')}"
            yield _list(each.lines)
            yield fenced(each.output) if each.output else ""
        yield "</details>"
    for heading, lines in outline.sections(report, most_lines).items():
        yield f"### {heading}"
        yield _list(lines)


def _needs(report: Report, most: int) -> Iterator[str]:
    if not report.needs_you and not report.next_command:
        yield "Nothing needs you."
    if report.needs_you:
        yield "### Needs you now"
    for need in outline.needs(report, most):
        yield f"- {prose(need.summary)}"
        yield f"  > {prose(need.detail)}" if need.detail else ""
        yield fenced(phrases.output_tail(need.output, most), "  ") if need.output else ""
        yield fenced([need.command], "  ") if need.command else ""
    if report.next_command:
        yield "To go on:"
        yield fenced([report.next_command])


def _table(tasks: list[TaskOutline]) -> Iterator[str]:
    yield "| Id | Task | Result | Time | Attempts | Commits | Lines |"
    yield "|---|---|---|--:|--:|--:|--:|"
    for each in tasks:
        task = each.task
        cells = (
            prose(each.id),
            prose(each.title),
            phrases.standing(task),
            phrases.length(task.seconds) if task.started_at else "",
            task.attempts or "",
            len(task.commits) or "",
            phrases.lines(task) if task.commits else "",
        )
        yield f"| {' | '.join(map(str, cells))} |"


def _list(lines: list[Line]) -> str:
    return "\n".join(f"- {' '.join(_parts(line))}" for line in lines)


def _parts(line: Line) -> Iterator[str]:
    if line.label:
        yield f"**{prose(line.label)}**"
    if line.code:
        yield code(line.code)
    if line.text:
        yield prose(line.text)


def prose(text: str) -> str:
    """One line of text, safe in a paragraph, a heading, a list item or a table cell."""
    escaped = "".join(map(_word, _WORD_BREAK.split(text)))
    # What would open a list or a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", escaped)


def code(text: str) -> str:
    """Not for a table cell, where a bar ends the cell even inside code."""
    text = " ".join(text.splitlines())
    ticks, padding = _longer_than_any_run(text, 1), " " if "`" in text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def fenced(lines: list[str], indent: str = "") -> str:
    fence = _longer_than_any_run("\n".join(lines), 3)
    return "\n".join(indent + line for line in (f"{fence}text", *lines, fence))


def _word(word: str) -> str:
    if _ACTIVE_WORD.search(word) and not _CLOCK.fullmatch(word):
        return code(word)
    return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(word, quote=False))


def _longer_than_any_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
