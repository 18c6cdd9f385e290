"""What the JSON and YAML task lists of other tools have in common.

Agents write most of these files, and vary the keys, so each field is sought under several names.
"""

from __future__ import annotations

import re
from math import inf

from ...state.text import one_line
from .keys import means_a_check
from .model import Draft, Item, Progress, Reading, paragraphs
from .tree import Node

_DONE = {"done", "closed", "complete", "completed", "finished", "passed", "passing", "verified"}
_LEFT_OUT = {"cancelled", "canceled", "deferred", "tombstone", "skipped", "wontfix"}
_PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}
_TITLE_KEYS = ("title", "name", "feature", "story", "description")
_NEEDS_KEYS = ("dependencies", "dependsOn", "depends_on", "deps", "blockedBy", "blocked_by")
_SECTIONS = {
    "description": "",
    "details": "",
    "design": "Design",
    "acceptanceCriteria": "Acceptance criteria",
    "acceptance_criteria": "Acceptance criteria",
    "acceptance": "Acceptance criteria",
    "steps": "Steps",
    "test_steps": "Steps",
    "testStrategy": "Test strategy",
    "verification": "Verification",
    "verify": "Verification",
    "notes": "Notes",
}


def draft_of(root: Node, records: list[Node], reading: Reading, usual_rank: float = inf) -> Draft:
    """`usual_rank` is for the records that give no priority."""
    for node in (root, *records):
        for key, value in node.fields.items():
            if means_a_check(key) and not value.is_null:
                cause = f"{one_line(key)!r} is not run: a check needs agentguard's own format."
                reading.warn(value.line, cause)
    goal = root.get("goal", "description").text or None
    return Draft([_item(record, usual_rank) for record in records], goal)


def _item(record: Node, usual_rank: float) -> Item:
    needs = record.get(*_NEEDS_KEYS).one_or_many()
    return Item(
        _title(record),
        record.line,
        id=record.get("id").text or None,
        details=_details(record),
        needs={need.text or need.get("id").text: need.line for need in needs},
        progress=_progress(record),
        rank=_rank(record.get("priority").text.lower(), usual_rank),
    )


def _title(record: Node) -> str:
    return record.text or next(filter(None, (record.get(key).text for key in _TITLE_KEYS)), "")


def _progress(record: Node) -> Progress:
    status = record.get("status").text.lower()
    if status in _LEFT_OUT:
        return "left out"
    flag = record.get("passes", "completed", "complete", "passing", "done")
    finished = status in _DONE if flag.is_null else flag.text.lower() in ("true", "yes", "1")
    return "done" if finished else "open"


def _details(record: Node) -> str:
    title = _title(record)
    sections: list[str] = []
    for key, label in _SECTIONS.items():
        body = _outline(record.get(key))
        if body and body != title:
            sections.append(f"{label}:\n{body}" if label else body)
    if subtasks := record.get("subtasks").items:
        sections.append("\n".join(["Subtasks:", *map(_subtask, subtasks)]))
    return paragraphs(*sections)


def _subtask(record: Node) -> str:
    progress = _progress(record)
    box = {"open": "[ ]", "done": "[x]", "left out": "(cancelled or deferred)"}[progress]
    # The brief is short, so only the work that is left gets its details.
    details = _details(record) if progress == "open" else ""
    return _bullet(f"{box} {_title(record)}\n{details}".strip())


def _outline(node: Node) -> str:
    if isinstance(node.value, list):
        return "\n".join(_bullet(_outline(each)) for each in node.one_or_many())
    if isinstance(node.value, dict):
        return "\n".join(f"{key}: {_outline(value)}" for key, value in node.fields.items())
    return "" if node.is_null else node.text


def _bullet(text: str) -> str:
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)


def _rank(priority: str, usual_rank: float) -> float:
    number = re.fullmatch(r"p?(-?[0-9]+(?:\.[0-9]+)?)", priority)
    return float(number[1]) if number else _PRIORITIES.get(priority, usual_rank)
