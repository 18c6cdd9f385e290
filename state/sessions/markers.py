"""Markers: one small file for each live session, so that a hook need not load a task list.

A marker repeats a few fields of the session's record. The record is the truth, and the store
rewrites a marker that is damaged or out of date.
"""

from __future__ import annotations

import time

from ..errors import AgentguardError
from ..files import read_record
from ..project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_WAIT = 12 * 3600


class Marker:
    def __init__(self, session_id: str, fields: dict[str, Any]) -> None:
        self.id = session_id
        state, waiting_since = fields.get("state"), fields.get("waiting_since")
        self.damaged = state not in ("waiting", "running", "paused")
        # Damage must not lift the guards, so a damaged marker counts as running.
        self.state: str = "running" if self.damaged else str(state)
        self.owner: str | None = fields.get("owner")
        self.expired = (
            state == "waiting"
            and isinstance(waiting_since, int | float)
            and time.time() - waiting_since > LONGEST_WAIT
        )

    @property
    def active(self) -> bool:
        """Whether the session is waiting or running."""
        return self.state != "paused" and not self.expired


def read_marker(project: Project, session_id: str) -> Marker:
    try:
        return Marker(session_id, read_record(project.marker_path(session_id)))
    except AgentguardError:
        return Marker(session_id, {})


def live_markers(project: Project) -> list[Marker]:
    """Oldest first: an id starts with the time its session started."""
    return [read_marker(project, session_id) for session_id in project.live_ids()]


def owned_by(markers: list[Marker], conversation: str | None) -> Marker | None:
    for marker in markers:
        if conversation and marker.owner == conversation:
            return marker
    return None
