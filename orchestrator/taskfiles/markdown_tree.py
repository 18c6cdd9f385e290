"""Markdown text to a tree of blocks. Inline markup stays as typed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from ...state.sessions.tasks import MOST_TASKS
from .checkboxes import CHECKBOX
from .model import DEEPEST_NESTING, check_shape
from .validation import too_many_tasks

_FRONT_MATTER = re.compile(r"---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
_CRAMPED_BOX = re.compile(r"^([ \t]*+[-*+])\xa0?(?=\[[ xX]\] )", re.MULTILINE)


@dataclass(slots=True)
class Block:
    kind: str  # markdown-it's name: list_item, paragraph, heading, fence...
    start: int  # Lines, from 0, without the end.
    end: int
    tag: str = ""
    text: str = ""
    children: list[Block] = field(default_factory=list)

    @property
    def lead(self) -> str:
        """The text with which a list item starts. Above a `---`, that is a heading."""
        first = self.children[0] if self.kind == "list_item" and self.children else None
        return first.text if first and first.kind in ("paragraph", "heading") else ""


def parse_markdown(text: str) -> Block:
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    # Past maxNesting the parser drops text silently, so our own limit has to come first.
    parser = MarkdownIt("commonmark", {"maxNesting": 4 * DEEPEST_NESTING})
    parser.disable(["inline", "text_join", "reference"])
    parser.block.ruler.before("code", "limits", _Limits())
    parser.block.ruler.at("html_block", _comment, {"alt": ["paragraph", "blockquote"]})
    path = [Block("document", 0, 0)]
    for token in parser.parse(_CRAMPED_BOX.sub(r"\1 ", text)):
        if token.nesting < 0:
            path.pop()
        elif token.type == "inline":
            path[-1].text = token.content
        else:
            start, end = token.map or (0, 0)
            block = Block(token.type.removesuffix("_open"), start, end, token.tag, token.content)
            path[-1].children.append(block)
            if token.nesting > 0:
                path.append(block)
    return path[0]


def _comment(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """CommonMark would also hide a list that follows `<summary>` with no blank line between."""
    hides = state.src.startswith(("<!--", "<pre"), state.bMarks[line] + state.tShift[line])
    return hides and html_block(state, line, end, silent)


class _Limits:
    """A parser rule that matches nothing. It runs before each block, so can stop a parse early."""

    def __init__(self) -> None:
        self._tasks = 0

    def __call__(self, state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
        check_shape(state.level // 2, len(state.tokens), line + 1)
        if state.level == 2 and state.tokens[-1].type == "list_item_open":
            box = CHECKBOX.match(state.src, state.bMarks[line] + state.tShift[line])
            self._tasks += bool(box)
            if self._tasks > MOST_TASKS:
                raise too_many_tasks(line + 1)
        return False
