"""Reads banned packages from the bullets or the table under a Markdown heading."""

from __future__ import annotations

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from .text import one_line

_NAME = r"(?:(?:pypi|npm|cargo|go):)?@?\w[\w./*-]*(?<![.-])"
_BETWEEN = r"(?:, +(?:and |or )?| and | or | / )"
_NAMES = re.compile(rf"{_NAME}(?:{_BETWEEN}(?!(?:use|prefer) ){_NAME})*")
# What may follow bare names. Anything else makes them the first words of a sentence.
_AFTER_NAMES = re.compile(
    r"$|\.$|[.;,] |\s*[:(=<>@\[\u2013\u2014\u2192]|\s+-|\s+(?:because|is|are)\b"
)
_NAME_COLUMN = re.compile(r"(?i)package|name|library|banned|module|crate|dependenc|avoid|don.t")
_REPLACEMENT_COLUMN = re.compile(r"(?i)instead|replace|alternative|prefer|^use$")


def entries_under(heading: str, text: str) -> Iterator[tuple[str, str]]:
    """Each name, with what the document says of it."""
    level = None
    for block in SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).children:
        if block.type == "heading":
            if level is None or block.tag <= level:
                level = block.tag if _slug(heading) in _slug(_plain(block)) else None
        elif level and block.type == "table":
            yield from _table(block)
        elif level and block.type.endswith("_list"):
            yield from _bullets(block)


def _bullets(bullets: SyntaxTreeNode) -> Iterator[tuple[str, str]]:
    for item in (item for item in bullets.children if item.children):
        line, nested = _plain(item.children[0]), item.children[1:]
        is_label = line.endswith(":") or line.lower() in (
            "python",
            "javascript",
            "npm",
            "rust",
            "go",
        )
        if is_label and nested and nested[0].type.endswith("_list") and not _code(item.children[0]):
            yield from _bullets(nested[0])
            continue
        names, reason = _names_and_rest(item.children[0])
        reason = " ".join((reason, *map(_plain, nested)))
        yield from ((name, one_line(reason, 300)) for name in names)


def _table(table: SyntaxTreeNode) -> Iterator[tuple[str, str]]:
    head, *rows = (row.children for part in table.children for row in part.children)
    titles = [_plain(cell) for cell in head]
    replacements = [bool(_REPLACEMENT_COLUMN.search(title)) for title in titles]
    named = (
        n for n, title in enumerate(titles) if _NAME_COLUMN.search(title) and not replacements[n]
    )
    column = next(named, 0)
    for cells in rows:
        said = [
            f"Use instead: {_plain(cell)}" if replacements[index] else _plain(cell)
            for index, cell in enumerate(cells)
            if index != column and _plain(cell)
        ]
        reason = one_line(". ".join(part.rstrip(".") for part in said), 300)
        yield from ((name, reason) for name in _names_and_rest(cells[column])[0])


def _names_and_rest(node: SyntaxTreeNode) -> tuple[list[str], str]:
    line, code = _plain(node), _code(node)
    leading = _NAMES.match(line)
    if leading and (_AFTER_NAMES.match(line, leading.end()) or (code and line.startswith(code[0]))):
        names = re.split(_BETWEEN, leading[0])
        return _marked_if_any(names, code), line[leading.end() :].strip(" :,;.-\u2013\u2014")
    # A sentence, such as "Never use `moment`; use `dayjs`". What comes after the advice is no ban.
    if re.match(r"(?i)use|prefer", line):
        banning = "".join(re.split(r"(?i)instead of|rather than| over |, not | never ", line)[1:])
    else:
        banning = re.split(r"(?i)[;:(\u2013\u2014]|[.,] +(?:use|prefer)|\. | - |instead", line)[0]
    return [name for name in code if name in banning and re.fullmatch(_NAME, name)], line


def _marked_if_any(names: list[str], code: list[str]) -> list[str]:
    """In "moment, use dayjs" only the first word is a name."""
    marked = [name for name in names if any(span.startswith(name) for span in code)]
    return marked if names[0] in marked else names


def _tokens(node: SyntaxTreeNode) -> list[Token]:
    inlines = (each.token for each in node.walk() if each.type == "inline" and each.token)
    return [
        token
        for inline in inlines
        for token in (*(inline.children or ()), Token("softbreak", "", 0))
    ]


def _plain(node: SyntaxTreeNode) -> str:
    pieces = (" " if each.type.endswith("break") else each.content for each in _tokens(node))
    return " ".join("".join(pieces).split())


def _code(node: SyntaxTreeNode) -> list[str]:
    return [token.content for token in _tokens(node) if token.type == "code_inline"]


def _slug(heading: str) -> str:
    return " ".join(re.findall(r"\w+", heading.lower()))
