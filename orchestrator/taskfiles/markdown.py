"""Markdown checklists: TODO.md, fix_plan.md, spec-kit's tasks.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from textwrap import dedent

from ...state.text import one_line
from .checkboxes import CHECKBOX, MARKS
from .markdown_checks import VERIFY_LABEL, check_of
from .markdown_ids import lift_ids
from .markdown_tree import Block, parse_markdown
from .model import Draft, Item, Reading, Refusal, paragraphs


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
    if block.kind == "paragraph" and VERIFY_LABEL.match(block.text):
        reading.warn(block.start + 1, "this check is not run. Indent it under its task.")
    if block.kind == "code_block" and re.match(r"\s*[-*+] \[ \]", block.text):
        reading.warn(block.start + 1, "this is indented as code, so it is not a task.")
    if block.lead:
        context = [*context, one_line(block.lead)]
    for child in block.children:
        yield from _items(child, context, lines, reading)


def _item(
    block: Block, box: re.Match[str], context: list[str], lines: list[str], reading: Reading
) -> Item:
    first, *more = block.lead[box.end() :].strip().split("\n")
    # A wrapped title goes on; a line such as `Files: ...` starts the details.
    labelled = (i for i, line in enumerate(more) if re.match(r"\s*[*_]*[\w ]{1,30}[*_]*:", line))
    wrapped = next(labelled, len(more))
    title = re.sub(r"<!--[^<>]*-->", "", " ".join([first, *more[:wrapped]])).strip() or first
    body = dedent("\n".join(lines[block.start + 1 + wrapped : block.end])).strip("\n").rstrip()
    progress = MARKS[box[1]]
    if box[1] == "-":
        cause = "[-] is read as cancelled. If it means in progress, write [~] or [ ]."
        reading.warn(block.start + 1, cause)
    if progress == "open" and re.match(r"~~[^~]+~~(\s*[-(\u2013\u2014].*)?$", title):
        progress = "left out"
    return Item(
        title,
        block.start + 1,
        details=paragraphs(f"Section: {' > '.join(context)}" if context else "", body),
        verify=check_of(block, reading),
        progress=progress,
    )
