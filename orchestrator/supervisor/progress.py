"""A session's progress: a live bar on a terminal, and a plain line for each change elsewhere."""

from __future__ import annotations

import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ...state.sessions.session import Session
from ...state.sessions.tasks import working_order
from ...state.text import one_line, plain
from ...state.times import format_duration


class Display:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._last: Session | None = None
        self._standing = ""

    def __enter__(self) -> None:
        if self._console.is_terminal:
            self._live.start()

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._live.stop()

    def say(self, *lines: str) -> None:
        # A terminal or a pipe that has gone away must not end the night.
        with suppress(OSError):
            for line in map(plain, lines):
                self._console.print(line) if self._live.is_started else print(line, flush=True)

    def show(self, session: Session, doing: str | None = None) -> None:
        if session is not self._last:
            self._last, before, self._standing = session, self._standing, _standing(session)
            if self._standing != before and not self._live.is_started:
                self.say(f"{time.strftime('%H:%M:%S')} {self._standing}")
        if self._live.is_started:
            facts = [format_duration(time.time() - session.started_at), doing or self._standing]
            row = Table.grid(padding=(0, 1))
            bar = ProgressBar(len(session.tasks), session.closed, width=20)
            row.add_row(bar, Text(" · ".join(facts), no_wrap=True, overflow="ellipsis"))
            with suppress(OSError):
                self._live.update(row, refresh=True)


def _standing(session: Session) -> str:
    facts = [f"{session.closed} of {len(session.tasks)} closed"]
    if session.cost is not None:
        facts.append(f"${session.cost:,.2f}")
    if session.outcome or session.state != "running":
        facts.append(session.outcome or session.state)
    facts += (
        f"[{task.id}] {one_line(task.title, 80)}" for task in working_order(session.tasks)[:1]
    )
    return " · ".join(facts)
