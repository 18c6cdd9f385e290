"""beads' issues.jsonl: one issue on each line."""

from __future__ import annotations

from ...state.text import one_line
from .model import Draft, Reading
from .records import item_of
from .tree import Node

_USUAL_PRIORITY = 0  # beads leaves a zero out of some exports.


def recognises(root: Node) -> bool:
    keys = {key for record in root.one_or_many() for key in record.fields}
    if not {"id", "title"} <= keys or keys & {"tasks", "verify", "needs", "done", "passes"}:
        return False
    return bool(keys & {"issue_type", "created_at", "status"})


def read(root: Node, reading: Reading) -> Draft:
    records = [each for each in root.one_or_many() if each.get("_type").text in ("", "issue")]
    ids = {record.get("id").text for record in records}
    draft = Draft([])
    for record in records:
        item = item_of(record, reading, _USUAL_PRIORITY)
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
        draft.items.append(item)
    return draft


def _blockers(record: Node) -> list[str]:
    return [
        link.text or link.get("depends_on_id", "id").text
        for link in record.get("dependencies").one_or_many()
        if link.get("type", "dependency_type").text in ("blocks", "")
    ]
