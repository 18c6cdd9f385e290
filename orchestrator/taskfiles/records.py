"""What the JSON and YAML task lists of other tools have in common.

Agents write most of these files, and vary the keys, so each field is sought under several names.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...state.text import one_line
from .keys import nearest_key
from .model import Item, Progress, Reading, Refusal, paragraphs
from .tree import Node

_DONE = {"done", "closed", "complete", "completed", "passed", "passing", "pass", "finished"}
_LEFT_OUT = {"cancelled", "canceled", "deferred", "tombstone", "skipped", "wontfix"}
_PRIORITIES = {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}
_TITLE_KEYS = ("title", "name", "feature", "story", "description")
_NEEDS_KEYS = ("dependencies", "dependsOn", "depends_on", "blockedBy", "blocked_by")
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


def items_of(records: Iterable[Node], reading: Reading) -> list[Item]:
    return [item_of(record, reading) for record in records]


def item_of(record: Node, reading: Reading, usual_rank: float = float("inf")) -> Item:
    if isinstance(record.value, list):
        raise Refusal("a task cannot be a list.", record.line)
    for key, value in record.fields.items():
        if nearest_key(key, ("verify",), synonyms=False) and key.lower().endswith("y"):
            cause = f"{one_line(key, 60)!r} is not run: checks need agentguard's own format."
            reading.warn(value.line, cause)
    needs = record.get(*_NEEDS_KEYS).one_or_many()
    return Item(
        title_of(record),
        record.line,
        id=record.get("id").text or None,
        details=details_of(record),
        needs={need.text or need.get("id").text: need.line for need in needs},
        progress=progress_of(record),
        rank=_rank(record.get("priority").text.lower(), usual_rank),
    )


def title_of(record: Node) -> str:
    return record.text or next(filter(None, (record.get(key).text for key in _TITLE_KEYS)), "")


def progress_of(record: Node) -> Progress:
    status = record.get("status").text.lower()
    if status in _LEFT_OUT:
        return "left out"
    flag = record.get("passes", "completed", "passing", "done")
    finished = status in _DONE if flag.is_null else flag.text.lower() in ("true", "yes", "1")
    return "done" if finished else "open"


def details_of(record: Node) -> str:
    title = title_of(record)
    sections: list[str] = []
    for key, label in _SECTIONS.items():
        body = _outline(record.get(key))
        if body and body != title:
            sections.append(f"{label}:\n{body}" if label else body)
    if subtasks := record.get("subtasks").items:
        sections.append("\n".join(["Subtasks:", *map(_subtask, subtasks)]))
    return paragraphs(*sections)


def _subtask(record: Node) -> str:
    progress = progress_of(record)
    box = {"open": "[ ]", "done": "[x]", "left out": "(cancelled or deferred)"}[progress]
    # The brief is short, so only the work that is left gets its details.
    details = details_of(record) if progress == "open" else ""
    return _bullet(f"{box} {title_of(record)}\n{details}".strip())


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
