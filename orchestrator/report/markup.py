"""Text made inert for GitHub's Markdown."""

from __future__ import annotations

import html
import re

# GitHub finds mentions, issue references, links and emoji in the rendered text, where a backslash
# is long gone. Only code is passed over.
_ACTIVE_WORD = re.compile(r"@|#\d|gh-\d|://|www\.|:[\w+-]+:|mailto:|xmpp:", re.IGNORECASE)
_WORD_BREAK = re.compile(r"([\s|<>`]+)")
_CLOCK = re.compile(r"[\d:]+")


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
