"""YAML text to a tree. It is built from events, because libyaml's composer recurses in C."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import yaml
from yaml.reader import ReaderError

from ...state.text import one_line
from .keys import LIST_KEYS, TASK_KEYS
from .model import BadSyntax, Reading, Refusal, too_deep
from .tree import Node, TreeBuilder

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_GLUED_COMMENT = re.compile(r"[ \t]+#([^\s#])")


def parse_yaml(text: str, reading: Reading) -> Node:
    lines = _LINE_BREAK.split(text)
    try:
        roots = _build(text, lines, reading)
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


def _build(text: str, lines: list[str], reading: Reading) -> list[Node]:
    builder = TreeBuilder(merge_keys=True)
    anchors: dict[str, Node] = {}
    open_anchors: list[str | None] = []
    for event in cast(Iterable[Any], yaml.parse(text, Loader=_LOADER)):
        line = event.start_mark.line + 1
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            raise BadSyntax("YAML reads a leading '!' as a tag. Put the text in quotes.", line)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _with_issue_number(event, lines, reading)
            node = Node(value, line, bare=not event.style, size=len(value))
            node.folded = _folded_lines(event, lines)
            builder.add(node)
            if event.anchor:
                anchors[event.anchor] = node
        elif isinstance(event, yaml.CollectionStartEvent):
            builder.open(isinstance(event, yaml.MappingStartEvent), line)
            open_anchors.append(event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = builder.close()
            if anchor := open_anchors.pop():
                anchors[anchor] = node
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise BadSyntax(
                    "this alias names no complete anchor above it. If it is text that starts "
                    "with '*', put it in quotes.",
                    line,
                )
            builder.add(replace(anchors[event.anchor], line=line))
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
    return bool(key[1]) and key[2] not in (*LIST_KEYS, *TASK_KEYS)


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
