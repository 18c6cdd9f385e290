"""The keys of the native format, and what a wrong one was meant to be."""

from __future__ import annotations

from difflib import get_close_matches
from functools import lru_cache

from ...state.text import one_line
from .model import Reading
from .tree import Node

LIST_KEYS = ("goal", "verify", "timeout", "protect", "commit", "setup", "tasks")
TASK_KEYS = ("id", "title", "details", "verify", "timeout", "needs", "done")

_SYNONYMS = {
    **dict.fromkeys(("check", "checks", "test", "tests", "run", "command", "cmd"), "verify"),
    **dict.fromkeys(("validate", "validation", "verification"), "verify"),
    **dict.fromkeys(("depends", "depends_on", "dependencies", "deps", "after"), "needs"),
    **dict.fromkeys(("requires", "blocked_by"), "needs"),
    **dict.fromkeys(("description", "desc", "notes", "body"), "details"),
    **dict.fromkeys(("completed", "complete", "status", "passes"), "done"),
    **dict.fromkeys(("name", "task", "summary"), "title"),
    **dict.fromkeys(("todo", "todos", "steps", "items"), "tasks"),
}


@lru_cache(maxsize=1024)
def nearest_key(key: str, known: tuple[str, ...], synonyms: bool = True) -> str | None:
    typed = key[:60].lower().replace("-", "_")
    if synonyms and _SYNONYMS.get(typed) in known:
        return _SYNONYMS[typed]
    return next(iter(get_close_matches(typed, known, n=1, cutoff=0.7)), None)


def warn_of_unknown_keys(node: Node, known: tuple[str, ...], reading: Reading) -> None:
    for key, value in node.fields.items():
        # As in Compose files, `x-` keys are the place for anchors and private notes.
        if key not in known and not key.startswith("x-"):
            meant = nearest_key(key, known)
            advice = f"Did you mean {meant!r}?" if meant else f"Known here: {', '.join(known)}."
            reading.warn(value.line, f"unknown key {one_line(key, 60)!r}. {advice}")


def means_a_check(key: str) -> bool:
    """`verify`, a slip for it or another word for it, but not the `verified` of a finished task."""
    if key in ("check", "command", "cmd", "run"):
        return True
    is_near = nearest_key(key, ("verify",), synonyms=False) is not None
    return is_near and key[:1] in "vV" and len(key) <= len("verify") + 1


def uses_native_keys(root: Node) -> bool:
    """Whether the file asks for something that only the native format gives."""
    if root.get("commit").text.lower() in ("true", "yes", "on") or root.get("setup").text:
        return True
    keys = root.fields.keys() | task_nodes(root).keys_of_items()
    return any(key in ("protect", "timeout", "needs") or means_a_check(key) for key in keys)


def task_nodes(root: Node) -> Node:
    return root if root.items else root.get("tasks")
