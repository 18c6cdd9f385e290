"""What the journal says went wrong, or got in the way."""

from __future__ import annotations

from collections import Counter, defaultdict

from .events import Event, History, moment
from .model import Entry, Incident, Refusal, Wait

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


def entries(history: History, name: str) -> list[Entry]:
    return [Entry(moment(event.at), event.text("text")) for event in history.named(name)]


def refusals(history: History) -> list[Refusal]:
    return [
        Refusal(
            at=moment(event.at),
            guard=event.text("guard") or "unknown",
            rule=event.text("rule"),
            mode=event.raw("mode") if event.raw("mode") in ("log", "ask") else "block",
            tool=event.text("tool"),
            subject=event.text("subject"),
        )
        for event in history.named("refusal")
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


def waits(history: History) -> list[Wait]:
    return [
        Wait(moment(each.at - each.seconds), each.seconds, each.text("reason"), each.text("text"))
        for each in history.named("waited")
    ]


def incidents(history: History) -> list[Incident]:
    return [
        Incident(moment(event.at), event.name, text)
        for event in history.named(*_NOTICES, "exited", "task_reopened", "paused", "resumed")
        if (text := _told(event))
    ]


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
