"""ralphy's task list: titles with `completed`, worked in the order of their `parallel_group`."""

from __future__ import annotations

import re

from .keys import uses_native_keys
from .model import Draft, Reading
from .records import item_of
from .tree import Node


def recognises(root: Node) -> bool:
    keys = root.get("tasks").keys_of_items()
    return bool(keys & {"completed", "parallel_group"}) and not uses_native_keys(root)


def read(root: Node, reading: Reading) -> Draft:
    draft = Draft([], root.get("goal").text or None)
    for record in root.get("tasks").items:
        item = item_of(record, reading)
        group = record.get("parallel_group").text
        item.rank = float(group) if re.fullmatch("[0-9]+", group) else 0
        draft.items.append(item)
    return draft
