"""ralphy's task list: titles with `completed`. Its parallel groups are worked in file order."""

from __future__ import annotations

from .keys import uses_native_keys
from .model import Draft, Reading
from .records import draft_of
from .tree import Node


def recognises(root: Node) -> bool:
    keys = root.get("tasks").keys_of_items()
    has_its_keys = "title" in keys and bool(keys & {"completed", "parallel_group", "description"})
    return has_its_keys and not keys & {"details", "done"} and not uses_native_keys(root)


def read(root: Node, reading: Reading) -> Draft:
    return draft_of(root, root.get("tasks").items, reading)
