"""feature_list.json: features, each with steps and `passes`, in a bare list or under a key."""

from __future__ import annotations

from .keys import uses_native_keys
from .model import Draft, Reading
from .records import items_of
from .tree import Node


def recognises(root: Node) -> bool:
    if "features" in root.fields and "tasks" not in root.fields:
        return isinstance(root.get("features").value, list)
    return "passes" in _features(root).keys_of_items() and not uses_native_keys(root)


def read(root: Node, reading: Reading) -> Draft:
    goal = root.get("goal", "description", "project").text or None
    return Draft(items_of(_features(root).items, reading), goal)


def _features(root: Node) -> Node:
    return root if root.items else root.get("features", "tasks", "tests", "items")
