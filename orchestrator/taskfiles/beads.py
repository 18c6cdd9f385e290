"""beads' issues.jsonl: one issue on each line."""

from __future__ import annotations

from ...state.text import one_line
from .keys import uses_native_keys
from .model import Draft, Reading
from .records import draft_of
from .tree import Node

_USUAL_PRIORITY = 0  # beads leaves a zero out of some exports.


def recognises(root: Node) -> bool:
    keys = {key for record in root.one_or_many() for key in record.fields}
    if not {"id", "title"} <= keys or root.fields.keys() & {"tasks", "features"}:
        return False
    return "issue_type" in keys or (
        "status" in keys and "passes" not in keys and not uses_native_keys(root)
    )


def read(root: Node, reading: Reading) -> Draft:
    records = [each for each in root.one_or_many() if each.get("_type").text in ("", "issue")]
    ids = {record.get("id").text for record in records}
    draft = draft_of(Node(records, root.line), records, reading, _USUAL_PRIORITY)
    for item, record in zip(draft.items, records, strict=True):
        item.needs = {}
        for blocker in _blockers(record):
            if blocker in ids:
                item.needs[blocker] = record.line
            elif item.progress == "open":
                # Issues get purged, and may depend on those of other repositories.
                cause = (
                    f"its blocker {one_line(blocker, 64)!r} is not in the file. It will not wait."
                )
                reading.warn(record.line, cause)
    return draft


def _blockers(record: Node) -> list[str]:
    return [
        link.text or link.get("depends_on_id", "id").text
        for link in record.get("dependencies").one_or_many()
        if link.get("type", "dependency_type").text in ("blocks", "")
    ]
