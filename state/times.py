"""Durations and clock times, as people type and read them."""

from __future__ import annotations

import re
import time
from datetime import datetime, timedelta

from .errors import AgentguardError
from .files import LATEST_MOMENT

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}
_PART = r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?"
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p")
_LONGEST = 366 * 86400


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `10m`, `1h30m` or `2 hours`."""
    typed = text.strip().lower()
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?:{_PART})+", typed) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise AgentguardError(f"{text!r} is not a duration. Give a unit, as in 90s, 10m or 1h30m.")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not 0 < seconds <= _LONGEST:
        raise AgentguardError(f"{text!r} must be more than zero and at most a year.")
    return seconds


def next_clock_time(text: str, now: float) -> float | None:
    """The next moment at which the local clock reads `text`, or None if it is no clock time."""
    for layout in _CLOCK_FORMATS:
        try:
            reading = datetime.strptime("".join(text.split()), layout).time()
        except ValueError:
            continue
        today = datetime.combine(datetime.fromtimestamp(now), reading)
        return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()
    return None


def parse_deadline(text: str, now: float) -> float:
    try:
        return next_clock_time(text, now) or now + parse_duration(text)
    except AgentguardError:
        raise AgentguardError(
            f"--until {text!r} is neither a clock time (07:00, 6:30am) nor a duration (8h, 90m)."
        ) from None


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def format_moment(moment: float) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(min(LATEST_MOMENT, max(0, moment))))
