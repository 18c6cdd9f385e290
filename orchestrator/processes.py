"""Ending a process together with everything that it started."""

from __future__ import annotations

import os
import signal
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from ..state.project import Project
from ..state.sessions.activity import RUN_VARIABLE, is_supervised
from ..state.sessions.session import Session

_SECONDS_TO_EXIT = 3.0


def run_mark(project: Project, session_id: str, lane: int | None = None) -> str:
    """A session's mark takes in those of all its lanes."""
    mark = f"{session_id}-{zlib.crc32(os.fsencode(project.root)):08x}"
    return mark if lane is None else f"{mark}/{lane}"


def end_orphans(project: Project, session: Session) -> None:
    """The host of a supervisor that was killed may still be at work."""
    if (session.headless or session.reserved) and not is_supervised(project, session.id):
        end_tree(None, run_mark(project, session.id))


def end_tree(pid: int | None, mark: str | None = None, variable: str = RUN_VARIABLE) -> None:
    """Ask, then force. `pid` leads its own process group.

    Hosts start commands in groups of their own, which outlive a killed host. Those are found by
    `mark`, the value of `variable` that they inherited.
    """
    processes: set[psutil.Process] = set()
    for number in (signal.SIGTERM, signal.SIGKILL):
        processes |= _family(pid, mark, variable)  # First, while children still have their parents.
        if not (_signal_group(pid, number) or processes):
            return
        for process in processes:
            with suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) != pid:  # A second signal would cut its clean-up short.
                    process.send_signal(number)
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        while any(map(_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.01)


@contextmanager
def on_termination(handler: Callable[[], None]) -> Iterator[None]:
    """Call `handler` on Ctrl-C, SIGTERM and a closed terminal, unless `nohup` has ignored one."""
    numbers = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    before = {
        number: signal.signal(number, lambda *_: handler())
        for number in numbers
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _signal_group(pid: int | None, number: int) -> bool:
    """Whether there is such a group."""
    with suppress(OSError):
        if pid:
            os.killpg(pid, number)
            return True
    return False


def _family(pid: int | None, mark: str | None, variable: str) -> set[psutil.Process]:
    try:
        candidates = psutil.pids()
    except (psutil.Error, OSError):  # Codex's sandbox on macOS lists no processes.
        candidates = [pid] if pid else []
    found: dict[int, psutil.Process] = {}
    for each in candidates:
        # On macOS, psutil's look at a foreign process can raise even a SystemError.
        with suppress(Exception):
            if each not in found and (
                pid in (each, os.getpgid(each)) or (mark and _is_marked(each, mark, variable))
            ):
                found[each] = psutil.Process(each)
                found |= {child.pid: child for child in found[each].children(recursive=True)}
    ours = {os.getpid(), os.getppid()}
    with suppress(psutil.Error, OSError):
        ours.update(parent.pid for parent in (psutil.Process().parents() if found else ()))
    return {process for each, process in found.items() if each not in ours}


def _is_marked(pid: int, mark: str, variable: str) -> bool:
    if sys.platform == "linux":  # Far cheaper than having psutil parse every environment.
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            if mark.encode() not in file.read():
                return False
    theirs = psutil.Process(pid).environ().get(variable, "")
    return mark in (theirs, theirs.partition("/")[0])


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
