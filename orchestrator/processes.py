"""Ending a process together with everything that it started."""

from __future__ import annotations

import os
import signal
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
    for end in (psutil.Process.terminate, psutil.Process.kill):
        processes |= _family(pid, mark, variable)
        if not processes:
            return
        for process in processes:
            with suppress(psutil.Error):
                end(process)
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


def _family(pid: int | None, mark: str | None, variable: str) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for each in psutil.pids():  # `process_iter` shares its objects between threads.
        with suppress(psutil.Error, OSError):
            process = psutil.Process(each)
            in_group = hasattr(os, "getpgid") and os.getpgid(process.pid) == pid
            if in_group or process.pid == pid or _marked(process, mark, variable):
                found |= {process, *process.children(recursive=True)}
    ourselves = psutil.Process()
    return found - {ourselves, *ourselves.parents()} if found else found


def _marked(process: psutil.Process, mark: str | None, variable: str) -> bool:
    if mark is None:
        return False
    theirs = process.environ().get(variable, "")
    return mark in (theirs, theirs.partition("/")[0])


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
