"""Markdown checklists: TODO.md, fix_plan.md, spec-kit's tasks.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from textwrap import dedent

from ...state.text import one_line
from .checkboxes import CHECKBOX, CHECKLIST_LINE, DONE_MARKS, UNCLEAR_MARKS
from .markdown_checks import VERIFY_LABEL, check_of
from .markdown_ids import lift_ids
from .markdown_tree import Block, parse_markdown
from .model import Draft, Item, Progress, Reading, Refusal, paragraphs

# A wrapped title goes on. A new sentence, a tag or a label such as `files:`, starts the details.
_NEW_THOUGHT = re.compile(r"\s*+[*_]{0,2}(?:[A-Z][a-z]|</?[a-z]+>|[\w ]{1,30}[*_]{0,2}:)")
_STRUCK_OUT = re.compile(r"(?:\S{1,15}[0-9]:? )?~~[^~]+~~(?:\s*[-(\u2013\u2014].*)?$")


def read(text: str, reading: Reading) -> Draft:
    document, lines = parse_markdown(text), text.split("\n")
    headings: dict[str, str] = {}
    items: list[Item] = []
    for block in document.children:
        if block.kind == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            headings[block.tag] = one_line(block.text)
        else:
            items += _items(block, list(headings.values()), lines, reading)
    if not items:
        raise Refusal("there are no tasks: checkboxes in code blocks and comments do not count.", 1)
    lift_ids(items, reading)
    return Draft(items)


def _items(block: Block, context: list[str], lines: list[str], reading: Reading) -> Iterator[Item]:
    if box := CHECKBOX.match(block.lead):
        if block.lead[box.end() :].strip():
            yield _item(block, box, context, lines, reading)
        else:
            reading.warn(block.start + 1, "this checkbox has no text, so it is not a task.")
        return
    if cause := _overlooked(block):
        reading.warn(block.start + 1, cause)
    if block.lead:
        context = [*context, one_line(block.lead)]
    for child in block.children:
        yield from _items(child, context, lines, reading)


def _overlooked(block: Block) -> str | None:
    """What Markdown does not read as its writer probably meant it."""
    if block.kind == "paragraph" and VERIFY_LABEL.match(block.text):
        return "this check is not run. Indent it under its task."
    lines = block.text.splitlines()
    if not any(map(CHECKLIST_LINE.match, lines)):
        return None
    if block.kind in ("paragraph", "code_block"):
        return "the checkboxes here are not a list. Check the indent, and put a blank line above."
    never_closed = {
        "fence": len(lines) == block.end - block.start - 1,
        "html_block": block.text.lstrip().startswith("<!--") and "-->" not in block.text,
    }
    if never_closed.get(block.kind):
        return "this fence or comment is never closed, so the checkboxes below it are not tasks."
    return None


def _item(
    block: Block, box: re.Match[str], context: list[str], lines: list[str], reading: Reading
) -> Item:
    first, *more = block.lead[box.end() :].strip().split("\n")
    wrapped = next((i for i, line in enumerate(more) if _NEW_THOUGHT.match(line)), len(more))
    title = re.sub(r"<!--[^<>]*-->", "", " ".join([first, *more[:wrapped]])).strip() or first
    body = dedent("\n".join(lines[block.start + 1 + wrapped : block.end])).strip("\n").rstrip()
    return Item(
        title,
        block.start + 1,
        details=paragraphs(f"Section: {' > '.join(context)}" if context else "", body),
        verify=check_of(block, reading),
        progress=_progress(box[1], title, block.start + 1, reading),
    )


def _progress(mark: str, title: str, line: int, reading: Reading) -> Progress:
    if mark in DONE_MARKS:
        return "done"
    if _STRUCK_OUT.match(title):
        return "left out"
    if mark in UNCLEAR_MARKS:
        reading.warn(line, f"[{mark}] is read as open. To leave a task out, ~~strike its title~~.")
    return "open"
