"""feature_list.json: features, each with steps and `passes`, in a bare list or under a key."""

from __future__ import annotations

from .keys import uses_native_keys
from .model import Draft, Reading
from .records import draft_of
from .tree import Node

_LIKELY_KEYS = {"steps", "acceptanceCriteria", "acceptance_criteria"}


def recognises(root: Node) -> bool:
    if "features" in root.fields and "tasks" not in root.fields:
        return isinstance(root.get("features").value, list)
    keys = _features(root).keys_of_items()
    return "passes" in keys or bool(keys & _LIKELY_KEYS and not uses_native_keys(root))


def read(root: Node, reading: Reading) -> Draft:
    return draft_of(root, _features(root).items, reading)


def _features(root: Node) -> Node:
    return root if root.items else root.get("features", "tasks", "tests", "items")
