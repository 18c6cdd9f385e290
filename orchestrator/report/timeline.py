"""The night at a fixed resolution, so that its picture is small however long the journal."""

from __future__ import annotations

from collections import defaultdict
from itertools import groupby

from .events import Event, History, moment
from .model import Activity, Mark, Segment, Timeline
from .timing import Span

SLICES = 240
MARKS_OF_A_KIND = 60
_MARKED = {"task_blocked", "refusal", "permission_denied", "stop_blocked", "compacted"}


def timeline(history: History, spans: list[Span], start: float, end: float) -> Timeline:
    shown = spans if len(spans) <= SLICES else _sliced(spans, start, end)
    segments = [
        Segment(span.activity, moment(span.start), round(span.end - span.start, 3))
        for span in shown
    ]
    groups: dict[tuple[str, int], list[float]] = defaultdict(list)
    for event in history.events:
        if event.at <= end and (kind := _mark_kind(event)):
            place = int((event.at - start) / ((end - start) or 1) * MARKS_OF_A_KIND)
            groups[kind, min(place, MARKS_OF_A_KIND - 1)].append(event.at)
    marks = [Mark(kind, moment(times[0]), len(times)) for (kind, _), times in groups.items()]
    return Timeline(segments, marks)


def _mark_kind(event: Event) -> str | None:
    if event.name == "task_done":
        return "task_verified" if event.fields.get("verified") is True else "task_claimed"
    if event.name == "check":
        return None if event.fields.get("exit_code", 0) == 0 else "check_failed"
    return event.name if event.name in _MARKED else None


def _sliced(spans: list[Span], start: float, end: float) -> list[Span]:
    """Each slice takes the activity that fills most of it."""
    width = (end - start) / SLICES
    slices: list[dict[Activity, float]] = [defaultdict(float) for _ in range(SLICES)]
    for span in spans:
        first, last = (span.start - start) / width, (span.end - start) / width
        for index in range(int(first), min(int(last) + 1, SLICES)):
            slices[index][span.activity] += min(last, index + 1) - max(first, index)
    sliced: list[Span] = []
    for activity, run in groupby(slices, key=_fullest):
        sliced.append(Span(start, start + width * len(list(run)), activity))
        start = sliced[-1].end
    return sliced


def _fullest(shares: dict[Activity, float]) -> Activity:
    return max(shares, key=shares.__getitem__)
