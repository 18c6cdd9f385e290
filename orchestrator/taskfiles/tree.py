"""YAML and JSON as one kind of tree, in which every value is text as typed and knows its place.

Knowing its place, a value can be changed in the text with no other byte touched.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, cast

import yaml
from yaml.reader import ReaderError

from ...state.text import one_line
from .model import MOST_BYTES, BadSyntax, Edit, Reading, Refusal, check_shape, too_deep

_JSON_TOKEN = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"|[\[\]{}\n]|[^\s,:"\[\]{}]+')
_VISIBLE = re.compile(r"\S")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_GLUED_COMMENT = re.compile(r"[ \t]+#([^\s#])")
_KEYS_WITHOUT_PROSE = ("id", "verify", "timeout", "needs", "done")
_OPPOSITES = {"no": "yes", "off": "on", "0": "1"}
_ANCHOR = re.compile(r"(?:[&!]\S+\s+)*")


@dataclass(slots=True)
class Node:
    value: str | list[Node] | dict[str, Node]
    line: int  # In a mapping, the line of its key.
    bare: bool = False  # Text without quotes, which alone can mean null.
    size: int = 1  # In characters, with aliases expanded.
    parts: int = 1
    height: int = 0
    start: int = 0  # Offsets in the text.
    end: int = 0
    folded: tuple[str, ...] = ()  # The lines as typed, where YAML joins them with spaces.

    @property
    def text(self) -> str:
        return self.value.strip() if isinstance(self.value, str) else ""

    @property
    def items(self) -> list[Node]:
        return self.value if isinstance(self.value, list) else []

    @property
    def fields(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def is_null(self) -> bool:
        return self.bare and self.value in ("", "~", "null", "Null", "NULL")

    def get(self, *keys: str) -> Node:
        """The value of the first of these keys that has one, else a null."""
        for key in keys:
            if (found := self.fields.get(key)) and not found.is_null:
                return found
        return Node("", self.line, bare=True)

    def one_or_many(self) -> list[Node]:
        nodes = self.value if isinstance(self.value, list) else [self]
        return [node for node in nodes if not node.is_null and node.value != ""]

    def keys_of_items(self) -> set[str]:
        return {key for item in self.items for key in item.fields}


class _TreeBuilder:
    """Builds without recursion, and refuses at the moment that a limit is passed."""

    def __init__(self, merge_keys: bool) -> None:
        self.roots: list[Node] = []
        self._merge_keys = merge_keys
        self._open: list[tuple[Node, list[Node]]] = []
        self._size = self._parts = 0

    def open(self, mapping: bool, line: int, start: int) -> None:
        node = Node({} if mapping else [], line, start=start)
        self._count(node)
        self._open.append((node, []))

    def close(self, end: int) -> Node:
        node, children = self._open.pop()
        node.end = end
        node.value = self._mapping(children) if isinstance(node.value, dict) else children
        for child in children:
            node.size += child.size
            node.parts += child.parts
            node.height = max(node.height, child.height + 1)
        self._place(node)
        return node

    def add(self, node: Node) -> None:
        self._count(node)
        self._place(node)

    def _place(self, node: Node) -> None:
        (self._open[-1][1] if self._open else self.roots).append(node)

    def _count(self, node: Node) -> None:
        self._size += node.size
        self._parts += node.parts
        if self._size > MOST_BYTES:
            raise Refusal(
                "with its aliases expanded, the file is past the 10 MiB limit.", node.line
            )
        check_shape(len(self._open) + node.height, self._parts, node.line)

    def _mapping(self, children: list[Node]) -> dict[str, Node]:
        fields: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise Refusal("a key must be text. If this is a title, put it in quotes.", key.line)
            if self._merge_keys and key.bare and key.value == "<<":
                for source in reversed(value.one_or_many()):
                    merged.update(source.fields)
            elif (first := fields.get(key.value)) and not _same_text(first, value):
                raise Refusal(
                    f"the key {one_line(key.value, 60)!r} is given twice (first on line "
                    f"{first.line}). Remove one, or start a new task with '- '.",
                    key.line,
                )
            else:
                value.line = key.line
                fields[key.value] = value
        return merged | fields


def _same_text(one: Node, other: Node) -> bool:
    return isinstance(one.value, str) and one.value == other.value


def parse_json(text: str) -> Node:
    """One value, or the list of values in JSON Lines.

    libyaml will not do: it rejects the escapes that JSON uses for emoji.
    """
    _check_json(text)
    # `json` knows no lines and rewrites numbers (1.10), so the checked text is walked again.
    builder = _TreeBuilder(merge_keys=False)
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            builder.open(token == "{", line, match.start())
        elif token in ("}", "]"):
            builder.close(match.end())
        else:
            quoted = token.startswith('"')
            value = json.loads(token) if quoted else token
            start, end = match.span()
            builder.add(Node(value, line, not quoted, len(value), start=start, end=end))
    return builder.roots[0] if len(builder.roots) == 1 else Node(builder.roots, 1)


def _check_json(text: str) -> None:
    decoder = json.JSONDecoder(parse_int=str, object_pairs_hook=len)
    end = 0
    while start := _VISIBLE.search(text, end):
        try:
            _, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            cause = f"this is not valid JSON ({error.msg}: column {error.colno})."
            if text.startswith("/", error.pos) or text[: error.pos + 1].rstrip("]} \n").endswith(
                ","
            ):
                cause += " JSON allows no comments and no trailing commas."
            raise BadSyntax(cause, error.lineno) from None
        except RecursionError:
            raise too_deep(text.count("\n", 0, start.start()) + 1) from None


def parse_yaml(text: str, reading: Reading) -> Node:
    """Built from events, because libyaml's composer recurses in C."""
    lines = _LINE_BREAK.split(text)
    try:
        roots = _yaml_roots(text, lines, reading)
    except yaml.MarkedYAMLError as error:
        raise _explained(error, lines) from None
    except ReaderError as error:
        character = chr(int(error.character))
        line = text.count("\n", 0, text.find(character)) + 1
        raise BadSyntax(f"YAML does not allow the character {character!r}.", line) from None
    documents = [root for root in roots if not root.is_null]
    if len(documents) > 1:
        raise BadSyntax("a second YAML document starts here. Remove the '---'.", documents[1].line)
    return documents[0] if documents else Node([], 1)


def _yaml_roots(text: str, lines: list[str], reading: Reading) -> list[Node]:
    builder = _TreeBuilder(merge_keys=True)
    anchors: dict[str, Node] = {}
    open_anchors: list[str | None] = []
    line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
    for event in cast(Iterable[Any], yaml.parse(text, Loader=_LOADER)):
        line = event.start_mark.line + 1
        start = line_starts[line - 1] + event.start_mark.column
        end = line_starts[event.end_mark.line] + event.end_mark.column
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            raise BadSyntax("YAML reads a leading '!' as a tag. Put the text in quotes.", line)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _with_issue_number(event, lines, reading)
            end += len(value) - len(event.value)
            node = Node(value, line, not event.style, len(value), start=start, end=end)
            node.folded = _folded_lines(event, lines)
            builder.add(node)
            if event.anchor:
                anchors[event.anchor] = node
        elif isinstance(event, yaml.CollectionStartEvent):
            builder.open(isinstance(event, yaml.MappingStartEvent), line, start)
            open_anchors.append(event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = builder.close(end)
            if anchor := open_anchors.pop():
                anchors[anchor] = node
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise BadSyntax(
                    "this alias names no complete anchor above it. If it is text that starts "
                    "with '*', put it in quotes.",
                    line,
                )
            builder.add(replace(anchors[event.anchor], line=line, start=start, end=end))
    return builder.roots


def _folded_lines(event: Any, lines: list[str]) -> tuple[str, ...]:
    start, end = event.start_mark, event.end_mark
    if event.style == "|" or start.line == end.line:
        return ()
    typed = lines[start.line : end.line + 1]
    typed[-1] = typed[-1][: end.column]
    typed[0] = "" if event.style == ">" else typed[0][start.column + bool(event.style) :]
    return tuple(line.strip() for line in typed)


def _with_issue_number(event: Any, lines: list[str], reading: Reading) -> str:
    """To YAML, `Fix bug #12` is `Fix bug` and a comment. Nobody means that."""
    end = event.end_mark
    source = lines[end.line] if end.line < len(lines) else ""
    comment = _GLUED_COMMENT.match(source, end.column)
    if not comment:
        return event.value
    if event.value and comment[1].isdigit() and _is_prose(source):
        return event.value + re.split(r"\s#\s", source[end.column :])[0].rstrip()
    dropped = one_line(source[end.column :], 40)
    reading.warn(end.line + 1, f"YAML reads {dropped!r} as a comment. To keep it, use quotes.")
    return event.value


def _is_prose(line: str) -> bool:
    key = re.match(r" *(- +)?([a-z_]+):\s", line)
    if key is None or key[2] in ("title", "details", "description", "goal"):
        return True
    return bool(key[1]) and key[2] not in _KEYS_WITHOUT_PROSE


def _explained(error: yaml.MarkedYAMLError, lines: list[str]) -> Refusal:
    problem = error.problem or "it cannot be parsed"
    # An unclosed quote or bracket is noticed far below the line that needs mending.
    opened = re.search("quoted|flow|simple key", error.context or "")
    mark = error.context_mark if opened else error.problem_mark
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "nesting depth" in problem:  # libyaml reads ahead, and can reach its own limit first.
        return too_deep(index + 1)
    if re.match(r"[ -]*\t", lines[index]):
        advice = "Indent with spaces, not tabs."
    elif "\xa0" in "".join(lines[max(0, index - 1) : index + 1]):
        advice = "This line or the one above has a no-break space. Type a plain space there."
    elif "mapping values" in problem:
        advice = "Put text that holds ': ' in quotes, and start a task that has keys with 'title:'."
    else:
        advice = "Check the indentation, and put text that starts with punctuation in quotes."
    return BadSyntax(f"this is not valid YAML ({problem}). {advice}", index + 1)


def flag_edits(record: Node, key: str, text: str) -> list[Edit]:
    """What sets a record's flag to true, in the style that it was written in."""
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
