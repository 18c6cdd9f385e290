"""Where the time went: the session as unbroken spans of activity, and each task's share."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, get_args

from ...state.sessions.session import RunningCheck
from .events import Event, History
from .model import Activity

# Heartbeats come with tool calls, and a model can think, or a build run, for minutes between two.
SILENCE = 10 * 60

_SIGNS_OF_WORK = {
    *("claimed", "launched", "active", "stop_blocked", "compacted", "check"),
    *("task_done", "task_blocked", "task_noted", "task_added"),
    *("refusal", "question", "permission_prompt", "permission_denied"),
}
_HALTS = {"stopped", "ended", "paused", "closed", "failed", "exited"}


class Span(NamedTuple):
    start: float
    end: float
    activity: Activity


@dataclass
class Share:
    started_at: float
    seconds: float = 0.0


def spans_of(
    history: History, start: float, working_until: float | None, checks: list[RunningCheck]
) -> list[Span]:
    """From `start` to the last work. `working_until` is now, for a session that is at work."""
    base = list(_between_events(history.events, start, working_until))
    end = base[-1].end if base else start
    known = [
        Span(event.at - event.seconds, event.at, "checking" if event.name == "check" else "waiting")
        for event in history.named("check", "waited")
    ]
    known += (Span(check.started_at, end, "checking") for check in checks)
    spans: list[Span] = []
    for span in _overlaid(base, _disjoint(known, start)):
        if span.activity == "working" and span.end - span.start >= SILENCE:
            span = span._replace(activity="silent")
        if spans and spans[-1].activity == span.activity != "silent":
            span = span._replace(start=spans.pop().start)
        spans.append(span)
    # A session can be ended days after its agent stopped. That is no part of the night.
    while spans and spans[-1].activity == "stopped":
        spans.pop()
    return spans


def totals(spans: list[Span]) -> dict[Activity, float]:
    seconds: dict[Activity, float] = dict.fromkeys(get_args(Activity), 0.0)
    for span in spans:
        seconds[span.activity] += span.end - span.start
    return {activity: round(total, 3) for activity, total in seconds.items()}


def task_shares(history: History, spans: list[Span]) -> dict[str, Share]:
    """The work that leads up to a task's check or close belongs to that task."""
    busy = [span for span in spans if span.activity in ("working", "checking")]
    if not busy:
        return {}
    ends = [span.end for span in busy]
    before = [0.0, *accumulate(span.end - span.start for span in busy)]
    shares: dict[str, Share] = {}
    since, counted = busy[0].start, 0.0
    for event in history.named("check", "task_done", "task_blocked"):
        index = bisect_right(ends, event.at)
        resumes = busy[index].start if index < len(busy) else event.at
        worked = before[index] + max(0.0, event.at - resumes)
        share = shares.setdefault(event.raw("task"), Share(min(since, event.at)))
        share.seconds += max(0.0, worked - counted)
        since, counted = max(event.at, resumes), worked
    return shares


def _between_events(events: list[Event], start: float, until: float | None) -> Iterator[Span]:
    activity: Activity = "stopped"
    for event in events:
        if event.name == "limit" or (event.name, event.raw("kind")) == ("exited", "limit"):
            following = "waiting"
        elif event.name in _SIGNS_OF_WORK:
            following = "working"
        elif event.name in _HALTS:
            following = "stopped"
        elif event.name == "waited":
            following = activity
        else:
            continue
        # An interrupted agent logs no stop, so a long quiet before the user steps in is one.
        abandoned = event.name in ("ended", "paused", "closed") and event.at - start >= SILENCE
        if event.at > start:
            yield Span(start, event.at, "stopped" if abandoned else activity)
        start, activity = event.at, following
    if until is not None and until > start:
        # What is at work while the agent is stopped is a supervisor, about to launch it again.
        yield Span(start, until, "waiting" if activity == "stopped" else activity)


def _disjoint(spans: list[Span], start: float) -> list[Span]:
    """Checks can run side by side."""
    apart: list[Span] = []
    for span in sorted(spans):
        if span.end > max(start, span.start):
            apart.append(span._replace(start=max(start, span.start)))
            start = span.end
    return apart


def _overlaid(base: list[Span], covers: list[Span]) -> Iterator[Span]:
    index = 0
    for start, end, activity in base:
        while start < end:
            while index < len(covers) and covers[index].end <= start:
                index += 1
            cover = covers[index] if index < len(covers) else Span(end, end, activity)
            if cover.start <= start:
                piece = Span(start, min(end, cover.end), cover.activity)
            else:
                piece = Span(start, min(end, cover.start), activity)
            yield piece
            start = piece.end
