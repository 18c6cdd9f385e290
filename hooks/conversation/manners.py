"""When a person is there: the stops that they want, and that the gate therefore lets through."""

from __future__ import annotations

import re

from ...state.sessions.session import Session
from ...state.sessions.workers import Worker
from ..protocol.events import Origin, Prompted

_INTERRUPTED = "you interrupted it"
_WAYS_TO_SAY_STOP = (
    r"\b(?:stop|halt|pause|wait|cancel|abort|quit|enough|hold (?:on|off|it|up)|hang on|stand down"
    r"|call it a (?:day|night)|take a break|(?:thats|that is) (?:all|it)|(?:were|we are) done"
    r"|(?:do not|dont) (?:continue|go on))\b"
)
# These may stand around it. Any other word makes it an instruction, as in "stop the server".
_FILLERS = """
    ok okay alright right no hey oh so just please pls thanks thank you can could would will may
    should lets i we want need to said now here there for today tonight the day night a moment
    minute second sec bit thats that is it all everything work working and what youre are doing
    good great fine claude immediately
"""
_LONGEST_PLEA = 100


def only_says_to_stop(prompt: str) -> bool:
    if len(prompt) > _LONGEST_PLEA:
        return False
    words = re.findall(r"\w+", re.sub(r"['\u2019]", "", prompt.lower()))
    rest, found = re.subn(_WAYS_TO_SAY_STOP, "", " ".join(words))
    return found > 0 and set(rest.split()) <= set(_FILLERS.split())


def wants_work(prompt: Prompted) -> bool:
    return prompt.by_person and not only_says_to_stop(prompt.text)


def excuse_in(prompt: Prompted, session: Session, origin: Origin) -> str | None:
    """Known as the turn begins. By its end, an interrupt may lie too far back in the transcript."""
    if only_says_to_stop(prompt.text):
        return "you told it to"
    return _INTERRUPTED if _was_interrupted(session, origin) else None


def excuse(session: Session, worker: Worker, origin: Origin) -> str | None:
    """Why this stop goes through, in words that follow "as"."""
    if origin.planning:
        return "its conversation was in plan mode"
    if worker.turn.excuse:
        return worker.turn.excuse
    is_first_stop = session.stopped_at is None and not worker.turn.sent_back
    return _INTERRUPTED if is_first_stop and _was_interrupted(session, origin) else None


def _was_interrupted(session: Session, origin: Origin) -> bool:
    """A headless host that `run` had to end leaves the same mark in its transcript."""
    return not session.headless and origin.attended is not False and origin.follows_interrupt()
