"""`agentguard session tick`."""

from __future__ import annotations

from ..sessions.finding import find_session
from .common import Commands, SessionOption, say

session_commands = Commands("")


@session_commands.with_example("tick", "session tick")
def tick(session: SessionOption = None) -> None:
    """Mark the session's done tasks in the task file, and change nothing else in it."""
    from ..sessions import ticking  # It loads the parsers, which other commands do without.

    say(*ticking.tick(*find_session(session)))
