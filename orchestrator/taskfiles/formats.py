"""Telling a task file's format from its content."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from . import beads, feature_list, native, ralph, ralphy, task_master
from .checkboxes import has_checkboxes
from .json_tree import parse_json
from .keys import task_nodes
from .model import BadSyntax, Draft, Reading, Refusal
from .tree import Node


class Format(NamedTuple):
    name: str
    recognises: Callable[[Node], bool]
    read: Callable[[Node, Reading], Draft]


MARKDOWN = "Markdown checklist"
TASK_MASTER = "Task Master tasks.json"
# The first that recognises a tree reads it.
TREE_FORMATS = (
    Format("Ralph prd.json", ralph.recognises, ralph.read),
    Format("beads JSONL", beads.recognises, beads.read),
    Format(TASK_MASTER, task_master.recognises, task_master.read),
    Format("feature_list.json", feature_list.recognises, feature_list.read),
    Format("ralphy YAML", ralphy.recognises, ralphy.read),
    Format("agentguard YAML", native.recognises, native.read),
)
_KNOWN = (
    f"Known formats: {', '.join(each.name for each in reversed(TREE_FORMATS))}, {MARKDOWN} "
    "('- [ ] title'). The simplest is one '- title' on each line."
)


def read_any(text: str, reading: Reading) -> tuple[str, Draft]:
    """The name of the text's format, and what it holds."""
    if has_checkboxes(text) and not _holds_records(text):
        from . import markdown

        return MARKDOWN, markdown.read(text, reading)
    root = _parse(text, reading)
    for each in TREE_FORMATS:
        if each.recognises(root):
            return each.name, each.read(root, reading)
    raise Refusal(f"this is no task list in a known format. {_KNOWN}")


def _holds_records(text: str) -> bool:
    """A checklist can be valid YAML, and a YAML task can quote a checklist in its details."""
    if not re.search(r"^[ -]*title:", text, re.MULTILINE):
        return False
    try:
        root = _parse(text, Reading())
    except BadSyntax:
        return False
    return "title" in task_nodes(root).keys_of_items()


def _parse(text: str, reading: Reading) -> Node:
    if text.lstrip().startswith("```"):
        raise BadSyntax("the list is inside a Markdown fence. Remove the ``` lines.", 1)
    if re.match(r'(?:\s|//.*)*+[\[{](?:[\s\[{]|//.*)*+"', text):
        return parse_json(text)
    from .yaml_tree import parse_yaml

    try:
        return parse_yaml(text, reading)
    except BadSyntax as fault:
        if re.search(r"^(tasks:|- title:)", text, re.MULTILINE):
            raise
        raise BadSyntax(f"{fault.cause} {_KNOWN}", fault.line) from None
