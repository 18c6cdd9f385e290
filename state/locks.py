"""File locks. The system drops one when its holder dies, so none outlasts a killed process."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from .errors import AgentguardError
from .files import PRIVATE


@contextmanager
def holding(path: str, patience: float, busy: str | None = None) -> Iterator[None]:
    """Hold the lock, waiting for it at most `patience` seconds, or without end if negative."""
    lock = FileLock(path, mode=PRIVATE)
    try:
        lock.acquire(timeout=patience, poll_interval=0.02)
    except Timeout:
        raise AgentguardError(
            busy
            or f"Another process has held the lock {path} for {patience:g} seconds, so nothing "
            "was changed. Try again, or end the stuck agentguard process."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_held(path: str) -> bool:
    """Whether the holder lives. Unlike a process id, this is true across sandboxes and reboots."""
    if not os.path.exists(path):
        return False
    try:
        # Long enough to outwait another process that is only asking too.
        with holding(path, patience=0.05):
            return False
    except AgentguardError:
        return True
    except OSError:
        return False
