"""The journal, made safe to read, and what it says went wrong or got in the way."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.session import Session
from ...state.text import plain
from .model import Entry, Incident, Refusal, Wait

# 1971 to 2999: what every platform can turn into a local time.
_EARLIEST, _LATEST = 31_536_000.0, 32_503_680_000.0
_LONGEST_DURATION = 366 * 86400
_EXITS = {
    "crash": "The host crashed",
    "outage": "The host could not reach its service",
    "limit": "The host hit a usage limit",
    "lost": "The host had lost the conversation",
    "budget": "The host reached the budget",
    "fatal": "The host could not go on",
    "interrupted": "The run was interrupted",
}
_NOTICES = {
    "limit": "Usage limit",
    "failed": "The host failed",
    "permission_prompt": "Permission prompt",
    "notify_failed": "The notify command failed",
}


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
        self.started_at = latest = session.started_at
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

    def entries(self, name: str) -> list[Entry]:
        return [Entry(moment(event.at), event.text("text")) for event in self.named(name)]

    def refusals(self) -> list[Refusal]:
        return [
            Refusal(
                at=moment(event.at),
                guard=event.text("guard") or "unknown",
                rule=event.text("rule"),
                mode=event.raw("mode") if event.raw("mode") in ("log", "ask") else "block",
                tool=event.text("tool"),
                subject=event.text("subject"),
            )
            for event in self.named("refusal")
        ]

    def waits(self) -> list[Wait]:
        return [
            Wait(
                moment(each.at - each.seconds), each.seconds, each.text("reason"), each.text("text")
            )
            for each in self.named("waited")
        ]

    def incidents(self) -> list[Incident]:
        return [
            Incident(moment(event.at), event.name, text)
            for event in self.named(*_NOTICES, "exited", "task_reopened", "paused", "resumed")
            if (text := _told(event))
        ]


def by_guard(refused: list[Refusal]) -> dict[str, dict[str, int]]:
    """The busiest guard first."""
    modes: dict[str, Counter[str]] = defaultdict(Counter)
    for refusal in refused:
        modes[refusal.guard][refusal.mode] += 1
    return {
        guard: {mode: modes[guard][mode] for mode in ("block", "ask", "log")}
        for guard in sorted(modes, key=lambda guard: -modes[guard].total())
    }


def _told(event: Event) -> str | None:
    match event.name:
        case "task_reopened":
            why = ", as its check no longer passed" if event.fields.get("regression") else ""
            return f"Task {event.text('task')} was reopened{why}"
        case "paused" | "resumed":
            return f"The session was {event.name}"
        case "exited":
            what = _EXITS.get(event.raw("kind"))  # A host that just quits is routine.
        case _:
            what = _NOTICES[event.name]
    return what and ": ".join(filter(None, (what, event.text("text"))))
