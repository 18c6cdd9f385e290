"""File locks. The system drops one when its holder dies, so none outlasts a killed process."""

from __future__ import annotations

import fcntl
import os

from .errors import AgentguardError
from .files import PRIVATE, make_private_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from filelock import FileLock


class Kept:
    """A lock that is waited for at most `patience` seconds, or without end if that is negative."""

    def __init__(self, path: str, patience: float, busy: str | None = None) -> None:
        self._path, self._patience, self._busy = path, patience, busy

    def __enter__(self) -> Kept:
        self._lock = self._acquired()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def renew(self) -> None:
        """A lock whose file was deleted keeps nobody out, and tells nobody that we live."""
        if not os.path.exists(self._path) and os.path.isdir(os.path.dirname(self._path)):
            self._lock.release()
            self._lock = self._acquired()

    def _acquired(self) -> FileLock:
        from filelock import FileLock, Timeout  # Slow to import, and a reader needs neither.

        make_private_folder(os.path.dirname(self._path))
        lock = FileLock(self._path, mode=PRIVATE, thread_local=False)
        try:
            lock.acquire(timeout=self._patience, poll_interval=0.01)
        except Timeout:
            raise AgentguardError(
                self._busy
                or f"Another process has held the lock {self._path} for {self._patience:g} "
                "seconds, so nothing was changed. Try again, or end the stuck agentguard process."
            ) from None
        return lock


def holding(path: str, patience: float, busy: str | None = None) -> Kept:
    return Kept(path, patience, busy)


def is_held(path: str) -> bool:
    """Whether the holder lives. Unlike a process id, this is true across sandboxes and reboots.

    It only reads, so it works where a sandbox has made the lock's folder read-only.
    """
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
