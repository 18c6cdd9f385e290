"""The journal, made safe to read: fields have their types, and time never runs backwards."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.session import Session
from ...state.text import plain

# 1971 to 2999: what every platform can turn into a local time.
_EARLIEST, _LATEST = 31_536_000.0, 32_503_680_000.0
_LONGEST_DURATION = 366 * 86400


def moment(at: float) -> datetime:
    """The local time, with its offset."""
    return datetime.fromtimestamp(min(_LATEST, max(_EARLIEST, at)), UTC).astimezone()


def duration(value: Any) -> float:
    is_duration = type(value) in (int, float) and 0 <= value <= _LONGEST_DURATION
    return round(float(value), 3) if is_duration else 0.0


@dataclass(slots=True)
class Event:
    name: str
    at: float
    fields: dict[str, Any]

    def raw(self, key: str) -> str:
        """For matching ids. To show a field, use `text`."""
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    def text(self, key: str) -> str:
        return plain(self.raw(key))

    def texts(self, key: str) -> list[str]:
        value = self.fields.get(key)
        items = value if isinstance(value, list) else []
        return [plain(item) for item in items if isinstance(item, str)]

    @property
    def seconds(self) -> float:
        return duration(self.fields.get("seconds"))


class History:
    def __init__(self, project: Project, session: Session, now: float) -> None:
        entries, self.damaged_lines = journal.read(project, session.id)
        self.events: list[Event] = []
        self._by_name: dict[str, list[Event]] = defaultdict(list)
        latest = session.started_at
        horizon = max(now, session.active_at, session.ended_at or 0) + 1
        for entry in entries:
            # The order of lines is the truth. A time that contradicts it, or lies in the future,
            # is replaced by the one before.
            if latest < entry["at"] < horizon:
                latest = entry["at"]
            event = Event(entry["event"], latest, entry)
            self.events.append(event)
            self._by_name[event.name].append(event)

    def named(self, *names: str) -> list[Event]:
        """In the order in which they happened."""
        if len(names) == 1:
            return self._by_name[names[0]]
        return [event for event in self.events if event.name in names]
