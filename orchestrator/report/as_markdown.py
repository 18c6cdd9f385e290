"""The report, and a pull request's description, as Markdown for GitHub, with users' text inert."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...state.text import count, listed, one_line
from . import outline, phrases
from .model import Doubt, Need, Report, TaskReport, Work
from .outline import Line, TaskOutline

# GitHub takes 65,536 characters in a description or a comment. The rest is for the author.
LONGEST = 60_000
# The most tasks, and the most lines in any other list, tried in turn until the page fits.
_CAPS = ((100, 10), (40, 5), (15, 3), (3, 1))
_TASKS_OF_A_PULL_REQUEST = 25
_OPEN_WORK: dict[Work | None, str] = {
    "in_place": " (its unfinished work is included)",
    "undone": " (its work was undone)",
}
# GitHub finds mentions, issue references, links and emoji in the rendered text, where a backslash
# is long gone. Only code is passed over.
_ACTIVE_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|:[\w+-]+:|mailto:|xmpp:", re.IGNORECASE)
_WORD_BREAK = re.compile(r"([\s|<>`]+)")
_CLOCK = re.compile(r"[\d:]+")


def render_markdown(report: Report) -> str:
    return _fitted(_whole_report, report)


def render_pull_request(report: Report) -> str:
    """For a reviewer, who has the diff, and has no use for the user's commands or the run."""
    return _fitted(_pull_request, report)


def _fitted(blocks: Callable[[Report, int, int], Iterator[str]], report: Report) -> str:
    page = ""
    for most_tasks, most_lines in _CAPS:
        page = "\n\n".join(filter(None, blocks(report, most_tasks, most_lines))) + "\n"
        if len(page) <= LONGEST:
            break
    return page


def _whole_report(report: Report, most_tasks: int, most_lines: int) -> Iterator[str]:
    needs = outline.needs(report, most_lines)
    yield f"## {phrases.verdict(report)}: {prose(phrases.title(report))}"
    yield prose(one_line(report.summary, 600))
    yield _tally(report)
    yield from _needs("Lost files", [each for each in needs if each.kind == "lost_files"], 0)
    yield prose(" · ".join([f"Session {report.id}", *phrases.overview(report)]))
    if words := outline.parting_words(report):
        yield f"The agent's last words:\n\n> {prose(words)}"
    others = [each for each in needs if each.kind != "lost_files"]
    yield from _needs("Needs you now", others, most_lines)
    yield from _doubts(report, most_tasks)
    yield phrases.all_clear(report)
    for what, command in outline.next_steps(report).items():
        yield f"{what}:"
        yield fenced([command])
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


def _pull_request(report: Report, most_tasks: int, most_lines: int) -> Iterator[str]:
    yield f"## {prose(one_line(report.goal or phrases.title(report), 300))}"
    tonight = [task for task in report.tasks if task.on_the_branch or not task.done_before]
    yield _tally(replace(report, tasks=tonight))
    for heading, tasks in (
        ("Done", [task for task in tonight if task.status == "done"]),
        ("Not done", [task for task in tonight if task.status != "done"]),
    ):
        most = min(most_tasks, _TASKS_OF_A_PULL_REQUEST)
        if tasks:
            yield f"### {heading}"
            yield "\n".join(map(_checklist_item, tasks[:most]))
            yield f"And {count(len(tasks) - most, 'more task')}." if len(tasks) > most else ""
    if earlier := [
        one_line(task.title, 120)
        for task in report.tasks
        if task.done_before and not task.on_the_branch
    ]:
        yield prose(f"Done before this session: {listed(earlier, 5)}.")
    yield from _doubts(report, most_tasks)
    if report.verify:
        result = phrases.check_result(report.last_check)
        yield f"The list's own check, {code(one_line(report.verify))}: {result}."
    meanings = (
        f"*{each.capitalize()}*: {phrases.MEANINGS[each]}." for each in ("proven", "claimed")
    )
    if report.last_check or any(task.last_check for task in tonight):
        yield f"Checks were run by agentguard. {' '.join(meanings)}"
    else:
        yield "No check was run: all of this is on the agent's word."


def _checklist_item(task: TaskReport) -> str:
    item = f"{prose(one_line(task.title, 120))} — **{phrases.standing(task)}**"
    if task.status == "done":
        return f"- [x] {item}" + (f" ({code(one_line(task.verify, 80))})" if task.verify else "")
    reason = f": {prose(one_line(task.blocked_reason))}" if task.blocked_reason else ""
    return f"- [ ] {item}{reason}{_OPEN_WORK.get(task.work, '')}"


def _tally(report: Report) -> str:
    return f"**{phrases.tally_line(report)}.** {phrases.caveat(report)}".strip()


def _needs(heading: str, needs: list[Need], most_output: int) -> Iterator[str]:
    if needs:
        yield f"### {heading}"
    for need in needs:
        yield f"- {prose(need.summary)}"
        yield f"  > {prose(need.detail)}" if need.detail else ""
        yield fenced(phrases.output_tail(need.output, most_output), "  ") if need.output else ""
        yield fenced([need.command], "  ") if need.command else ""


def _doubts(report: Report, most: int) -> Iterator[str]:
    doubted, rest = outline.doubts(report, most)
    if doubted:
        yield "### Worth a look"
    for each in doubted:
        items = (f"  - {_doubt(doubt)}" for doubt in each.doubts)
        yield "\n".join([f"- {prose(each.heading)}", *items])
    yield rest


def _doubt(doubt: Doubt) -> str:
    parts = [(True, one_line(doubt.place, 300)), *phrases.with_code(doubt.words)]
    shown = (
        code(part) if is_code else prose(part.strip()) for is_code, part in parts if part.strip()
    )
    # Spaces keep one span's backticks from joining those of the next.
    return " ".join(shown).replace("` .", "`.")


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
