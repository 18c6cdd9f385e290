"""Reads banned packages from the bullets or the table under a Markdown heading."""

from __future__ import annotations

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ..text import one_line

_NAME = r"(?:(?:pypi|npm|cargo|go):)?@?\w[\w./*-]*(?<![.-])"
_BETWEEN = r"\s*(?:,\s*(?:and |or )?| and | or | / |&|\+)\s*"
_GROUP = (
    r"python|pypi|pip|npm|node(?:\.js)?|javascript|typescript|js|rust|cargo|go|(?:front|back)-?end"
)
# What comes before the names: a sign, a group, a verb.
_OPENING = (
    rf"(?i)^(?:\[[ x]\]|[^\w@`])*(?:`?(?:{_GROUP})(?::`?|`:) +(?=[\w@`]))?"
    r"(?:(?:(?:do not|don.t|never|avoid|no)(?: (?:use|using|add|install))?|replace) +)?"
)
# Where the names end, and the reason or the replacement begins.
_ENDING = (
    r"(?i)[;\u2013\u2014\u2192]|: |:$|\. |\.$| - | -+> | =+> |"
    r",? (?:use|prefer|try|with|switch to|in favou?r of|instead|because|since|as|is|are|for)\b"
)
_ADVICE_FIRST = r"(?i)^(?:use|prefer) .*?(?:instead of|rather than| over|,? not|,? never) "
_RECOMMENDS = re.compile(
    r"(?i)instead(?! of)|replacement|alternative|prefer|approved|allowed|^use$"
)
_FORBIDS = re.compile(r"(?i)\b(?:banned|avoid|not|never|don.t|forbidden|instead of)\b")
_NAMES_A_PACKAGE = re.compile(r"(?i)(?:package|name|library|module|crate|dependency)s?$")


def entries_under(heading: str, text: str) -> Iterator[tuple[str, str]]:
    """Each name, with what the document says of it."""
    level, has_entries, is_advice = None, False, False
    for block in SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).children:
        line = _plain(block)
        if block.type == "heading" and (level is None or block.tag <= level):
            level = block.tag if _slug(heading) in _slug(line) else None
            has_entries = is_advice = False
        elif block.type in ("heading", "paragraph"):
            # A list of what to use may follow the list of what not to.
            is_advice = has_entries and bool(_RECOMMENDS.search(line)) and not _FORBIDS.search(line)
        elif level and not is_advice and (block.type == "table" or block.type.endswith("_list")):
            has_entries = True
            yield from _table(block) if block.type == "table" else _bullets(block)


def _bullets(bullets: SyntaxTreeNode) -> Iterator[tuple[str, str]]:
    for first, *nested in (item.children for item in bullets.children if item.children):
        line = _plain(first)
        inner = [
            entry for each in nested if each.type.endswith("_list") for entry in _bullets(each)
        ]
        is_group = re.fullmatch(rf"(?i)(?:{_GROUP}):?", line) or re.fullmatch(r"[A-Z][\w ]*:", line)
        if inner and is_group:
            yield from inner
        else:
            reason = one_line(" ".join((line, *map(_plain, nested))), 300)
            yield from ((name, "" if reason == name else reason) for name in _names_in(first))


def _table(table: SyntaxTreeNode) -> Iterator[tuple[str, str]]:
    head, *rows = (row.children for part in table.children for row in part.children)
    titles = [_plain(cell) for cell in head]
    advises = [bool(_RECOMMENDS.search(title)) for title in titles]

    def fitness(index: int) -> tuple[bool, ...]:
        title = titles[index]
        forbids = _FORBIDS.search(title) and not re.match("(?i)why|reason", title)
        return not advises[index], bool(forbids), bool(_NAMES_A_PACKAGE.search(title))

    column = max(range(len(titles)), key=fitness)
    for cells in rows:
        said = [
            f"Use instead: {_plain(cell)}" if advises[index] else _plain(cell)
            for index, cell in enumerate(cells)
            if index != column and _plain(cell)
        ]
        reason = one_line(". ".join(part.rstrip(".") for part in said), 300)
        yield from ((name, reason) for name in _names_in(cells[column]))


def _names_in(node: SyntaxTreeNode) -> list[str]:
    """Names that are marked as code or bold, or else a bare list of them."""
    line = re.sub(_ADVICE_FIRST, "", re.sub(r" ?\([^()]*\)", "", _plain(node, mark="`")))
    banning = re.split(_ENDING, re.sub(_OPENING, "", line), maxsplit=1)[0].strip()
    marked = [span.strip(": ") for span in re.findall(r"`([^`]+)`", banning)]
    spans = marked or re.split(_BETWEEN, banning.strip("`"))
    # A version or an extra may follow a name. More words make it a sentence.
    found = (re.fullmatch(rf"({_NAME})(?: ?[@<>=~!\[].*)?", span) for span in spans)
    return [each[1] for each in found if each]


def _plain(node: SyntaxTreeNode, mark: str = "") -> str:
    pieces: list[str] = []
    for inline in (each.token for each in node.walk() if each.type == "inline" and each.token):
        for token in inline.children or ():
            if token.type == "code_inline" or token.type.startswith("strong"):
                pieces.append(f"{mark}{token.content}{mark}" if token.content else mark)
            else:
                pieces.append(" " if token.type.endswith("break") else token.content)
        pieces.append(" ")
    return re.sub("``+", "`", " ".join("".join(pieces).split()))


def _slug(heading: str) -> str:
    return " ".join(re.findall(r"\w+", heading.lower()))
