"""A session's progress: a live bar on a terminal, and a plain line for each change elsewhere."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ...state.sessions.session import Session
from ...state.sessions.tasks import count_tasks, working_order
from ...state.text import one_line, plain
from ...state.times import format_duration

_SECONDS_BETWEEN_DRAWINGS = 0.2


class Display:
    """Lanes use it from several threads."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._last: Session | None = None
        self._standing = ""
        self._doing: dict[int, str] = {}
        self._drawn_at = 0.0
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        if self._console.is_terminal:
            self._live.start()

    def __exit__(self, *_: object) -> None:
        with self._writing():
            self._live.stop()

    def say(self, *lines: str, lane: int = 0) -> None:
        with self._writing():
            for line in map(plain, lines):
                line = f"Lane {lane}: {line}" if lane else line
                self._console.print(line) if self._live.is_started else print(line, flush=True)

    def doing(self, lane: int, words: str) -> None:
        """What the lane is busy with, other than its agent's work."""
        self._doing[lane] = words

    def show(self, session: Session) -> None:
        with self._writing():
            if session is not self._last:
                self._last, before, self._standing = session, self._standing, _standing(session)
                if self._standing != before and not self._live.is_started:
                    self.say(f"{time.strftime('%H:%M:%S')} {_with_cost(self._standing, session)}")
            is_due = time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_DRAWINGS
            if self._live.is_started and is_due:
                self._drawn_at = time.monotonic()
                self._live.update(Group(self._bar(session), *self._lanes(session)), refresh=True)

    def _bar(self, session: Session) -> Table:
        elapsed = format_duration(time.time() - session.started_at)
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(len(session.tasks), session.closed, width=20)
        row.add_row(bar, _line(elapsed, _with_cost(self._doing.get(0) or self._standing, session)))
        return row

    def _lanes(self, session: Session) -> Iterator[Text]:
        tasks = {worker.lane: session.find(worker.task) for worker in session.workers}
        for lane in range(1, session.lanes + 1):
            if task := tasks.get(lane):
                doing = self._doing.get(lane) or "working"
                yield _line(f"  lane {lane}", doing, f"[{task.id}] {task.title}")
            else:
                yield _line(f"  lane {lane}", "free")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Output that cannot be written, as on a full disk, must not end the night."""
        with self._lock:
            try:
                yield
            except OSError:
                # What is left in the buffer would fail again as Python exits, with code 120.
                with suppress(OSError), open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _line(*facts: str) -> Text:
    return Text(" · ".join(plain(each) for each in facts), no_wrap=True, overflow="ellipsis")


def _with_cost(words: str, session: Session) -> str:
    return words if session.cost is None else f"${session.cost:,.2f} · {words}"


def _standing(session: Session) -> str:
    counts = count_tasks(session.tasks)
    facts = [f"{counts['done']} of {counts['total']} done"]
    if counts["blocked"]:
        facts.append(f"{counts['blocked']} blocked")
    # Under `run`, a stop is followed by a new launch.
    outcome = None if session.supervised and session.state != "ended" else session.outcome
    if outcome or session.state != "running":
        facts.append(outcome or session.state)
    if not session.lanes:
        next_one = working_order(session.tasks)[:1]
        facts += (f"[{task.id}] {one_line(task.title, 80)}" for task in next_one)
    return " · ".join(facts)
