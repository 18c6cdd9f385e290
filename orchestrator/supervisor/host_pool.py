"""Which host takes the next launch, and what it may spend."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from ...state.sessions.session import Session
from ..hosts.driver import Driver, Observed


@dataclass
class ReadyHost:
    """A host that is ready to be launched."""

    name: str
    program: str
    driver: Driver
    limited_until: float = 0.0  # When its usage limit resets.

    def tokens_of(self, seen: Observed, earlier: int) -> int:
        """A conversation's total, given what its `earlier` launches used."""
        used = seen.tokens or 0
        return max(earlier, used) if self.driver.tokens_accumulate else earlier + used


class HostPool:
    """The night's host, and then the one to fall back on. All lanes share it."""

    def __init__(self, hosts: list[ReadyHost]) -> None:
        self.hosts = hosts
        self._promised: dict[int, float] = {}  # US dollars, by lane.
        self._unrecorded: dict[int, int] = {}  # The tokens of running launches, by lane.
        self._lock = threading.Lock()

    def first_free(self, now: float) -> ReadyHost | None:
        return next((ready for ready in self.hosts if ready.limited_until <= now), None)

    def next_reset(self) -> float:
        return min(ready.limited_until for ready in self.hosts)

    def promise(self, lane: int, session: Session) -> float | None:
        """A share of what is left of --max-cost, so that lanes together stay within it."""
        if session.max_cost is None:
            return None
        with self._lock:
            left = session.max_cost - session.spent - sum(self._promised.values())
            share = left / max(1, session.lanes * (1 + session.review) - len(self._promised))
            if share > 0:
                self._promised[lane] = share
        return share

    def note_tokens(self, lane: int, tokens: int) -> None:
        with self._lock:
            self._unrecorded[lane] = tokens

    def release(self, lane: int) -> None:
        """The launch is over, and what it spent is in the record."""
        with self._lock:
            self._promised.pop(lane, None)
            self._unrecorded.pop(lane, None)

    def tokens_used(self, session: Session) -> int:
        with self._lock:
            return (session.tokens_used or 0) + sum(self._unrecorded.values())
