"""The edits that mark a YAML or JSON record as done, in the style that it was written in."""

from __future__ import annotations

import json
import re

from .model import Edit
from .tree import Node

_OPPOSITES = {"no": "yes", "off": "on", "0": "1"}
_ANCHOR = re.compile(r"(?:[&!]\S+\s+)*")


def flag_edits(record: Node, key: str, text: str) -> list[Edit]:
    old = record.get(key).text
    word = _OPPOSITES.get(old.lower(), "true")
    word = word.upper() if old.isupper() else word.title() if old.istitle() else word
    return _set(record, key, word, word, text)


def status_edits(record: Node, key: str, word: str, text: str) -> list[Edit]:
    return _set(record, key, word, json.dumps(word), text)


def title_edits(title: Node, text: str) -> list[Edit]:
    """A bare title gets keys put round it."""
    end = max((each.end for each in title.fields.values()), default=title.end)
    typed = text[title.start : end].rstrip()
    end = title.start + len(typed)
    indent = _before(title.start, text)
    if typed.startswith(("*", "&", "{")):
        return []
    if re.fullmatch(r" *- +", indent):
        new_line = "\n" + " " * len(indent)
        opening = "title: "
        closing = Edit(_line_end(end, text), _line_end(end, text), f"{new_line}done: true")
    else:
        new_line = "\n"
        is_json = typed.startswith('"')
        opening = '{"title": ' if is_json else "{title: "
        closing = Edit(end, end, ', "done": true}' if is_json else ", done: true}")
    if title.fields:
        typed = "'{}'".format(typed.replace("'", "''"))
    typed = typed.replace("\n", "\n  ") if new_line != "\n" else typed
    return [Edit(title.start, end, opening + typed), closing]


def _set(record: Node, key: str, word: str, as_json: str, text: str) -> list[Edit]:
    # What `<<` merges in lies elsewhere, and is shared with other tasks.
    own = [each for each in record.fields.values() if record.start < each.start <= record.end]
    old = record.fields.get(key)
    if not own:
        return []
    if old and any(old is each for each in own):
        typed = text[old.start : old.end]
        if typed.startswith(("'", '"')):
            return [Edit(old.start + 1, old.end - 1, word)]
        return [
            Edit(
                old.start, old.end, (as_json if typed == "null" else word) if typed else f" {word}"
            )
        ]
    anchor = _ANCHOR.match(text, record.start)
    first = anchor.end() if anchor else record.start
    if text[first] == "{":
        gap = re.compile(r"\s*").match(text, first + 1)
        space = gap[0] if gap else ""
        is_json = text[first + 1 + len(space)] == '"'
        entry = f'"{key}": {as_json}' if is_json else f"{key}: {word}"
        end = max(each.end for each in own)
        return [Edit(end, end, f",{space or ' '}{entry}")]
    texts = [each for each in own if isinstance(each.value, str)]
    if not texts:
        return []
    last = max(texts, key=lambda each: each.end)
    end = _line_end(last.start + len(text[last.start : last.end].rstrip()), text)
    return [Edit(end, end, f"\n{' ' * len(_before(first, text))}{key}: {word}")]


def _before(offset: int, text: str) -> str:
    """The start of the line. No indent is long, and a file may be one line of megabytes."""
    return text[max(0, offset - 200) : offset].rpartition("\n")[2]


def _line_end(offset: int, text: str) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end
