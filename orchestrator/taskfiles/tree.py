"""YAML and JSON as one kind of tree, in which every value is text as typed and knows its line."""

from __future__ import annotations

from dataclasses import dataclass

from ...state.text import one_line
from .model import MOST_BYTES, Refusal, check_shape


@dataclass(slots=True)
class Node:
    value: str | list[Node] | dict[str, Node]
    line: int  # In a mapping, the line of its key.
    bare: bool = False  # Text without quotes, which alone can mean null.
    size: int = 1  # In characters, with aliases expanded.
    parts: int = 1
    height: int = 0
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


class TreeBuilder:
    """Builds without recursion, and refuses at the moment that a limit is passed."""

    def __init__(self, merge_keys: bool) -> None:
        self.roots: list[Node] = []
        self._merge_keys = merge_keys
        self._open: list[tuple[Node, list[Node]]] = []
        self._size = self._parts = 0

    def open(self, mapping: bool, line: int) -> None:
        node = Node({} if mapping else [], line)
        self._count(node)
        self._open.append((node, []))

    def close(self) -> Node:
        node, children = self._open.pop()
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
