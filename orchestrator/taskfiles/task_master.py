"""Task Master's tasks.json: one task list for each tag, or a single one in older files."""

from __future__ import annotations

from ...state.text import listed, one_line
from .keys import uses_native_keys
from .model import Draft, Reading, Refusal
from .records import draft_of
from .tree import Node

_MEDIUM_PRIORITY = 2


def recognises(root: Node) -> bool:
    if "tasks" not in root.fields:
        return bool(_tagged(root))
    keys = root.get("tasks").keys_of_items()
    if "testStrategy" in keys:
        return True
    if "passes" in keys:
        return False
    return "id" in keys and bool(keys & {"status", "subtasks"}) and not uses_native_keys(root)


def read(root: Node, reading: Reading) -> Draft:
    records = _chosen(root, reading).get("tasks").items
    draft = draft_of(root, records, reading, _MEDIUM_PRIORITY)
    ids = {item.id for item in draft.items}
    for item in draft.items:
        # `3.2` is a subtask of task 3, and subtasks are their parent's details.
        needs = {
            need if need in ids else need.partition(".")[0]: line
            for need, line in item.needs.items()
        }
        item.needs = {need: line for need, line in needs.items() if need != item.id}
    return draft


def _tagged(root: Node) -> dict[str, Node]:
    return {
        tag: node for tag, node in root.fields.items() if isinstance(node.get("tasks").value, list)
    }


def _chosen(root: Node, reading: Reading) -> Node:
    tags = _tagged(root)
    if "tasks" in root.fields:
        tags = {"master": root} | tags  # Task Master's own name for an untagged list.
    choices = listed([f"{tag} ({len(node.get('tasks').items)})" for tag, node in tags.items()], 30)
    filled = [tag for tag, node in tags.items() if node.get("tasks").items] or list(tags)[:1]
    if reading.tag is None and len(filled) > 1:
        raise Refusal(f"it has several tags. Choose one with --tag: {choices}.")
    tag = filled[0] if reading.tag is None else reading.tag
    if tag not in tags:
        raise Refusal(f"it has no tag {tag!r}. Its tags are: {choices}.")
    if tags[tag] is not root:
        reading.notes.append(f"Read the tag {one_line(tag)!r}.")
    return tags[tag]
