"""A session's journal: what happened and when. It feeds the report; no decision rests on it."""

from __future__ import annotations

import os
import time

from ..files import append_line, read_lines, size_of
from ..project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Past this size a journal takes only the events that end a run.
LARGEST_JOURNAL = 64 * 1024 * 1024
_ALWAYS_KEPT = ("stopped", "ended")
_SECONDS_BETWEEN_BEATS = 60


def record(project: Project, session_id: str, event: str, **details: Any) -> None:
    path = project.session_path(session_id, "journal.jsonl")
    try:
        if event in _ALWAYS_KEPT or size_of(path) < LARGEST_JOURNAL:
            append_line(path, {"at": round(time.time(), 3), "event": event, **details})
    except OSError:
        pass  # A lost line must not undo a change, or a verdict, that already stands.


def read(project: Project, session_id: str) -> tuple[list[dict[str, Any]], int]:
    """The events, and the number of damaged lines that were passed over."""
    entries = list(read_lines(project.session_path(session_id, "journal.jsonl")))
    events = [
        entry
        for entry in entries
        if entry
        and isinstance(entry.get("event"), str)
        and isinstance(entry.get("at"), int | float)
    ]
    return events, len(entries) - len(events)


def beat(project: Project, session_id: str) -> None:
    """Note that the agent is at work. Cheap enough for every tool call."""
    now, last = time.time(), last_beat(project, session_id)
    if last is not None and 0 <= now - last < _SECONDS_BETWEEN_BEATS:
        return
    try:
        with open(project.session_path(session_id, "heartbeat"), "w", encoding="utf-8") as file:
            file.write(f"{now:.3f}\n")
    except OSError:
        return
    record(project, session_id, "active")


def last_beat(project: Project, session_id: str) -> float | None:
    """When the agent was last seen at work, to within a minute."""
    path = project.session_path(session_id, "heartbeat")
    try:
        with open(path, "rb") as file:
            return float(file.read())
    except OSError:
        return None
    except ValueError:
        return os.path.getmtime(path)  # Caught between being emptied and being written.
