"""Signs of life: whether anybody is working on a session now."""

from __future__ import annotations

import time
import zlib
from contextlib import suppress

from .. import locks
from ..errors import AgentguardError
from ..project import Project
from . import journal, store
from .markers import LONG_SILENCE
from .session import RunningCheck, Session

# Marks each process that `run` starts, so that all can be found after their parents have died.
RUN_VARIABLE = "AGENTGUARD_RUN"


def last_seen(project: Project, session: Session) -> float:
    return max(session.active_at, journal.last_beat(project, session.id) or 0)


def is_supervised(project: Project, session_id: str) -> bool:
    return locks.is_held(project.supervisor_lock(session_id))


def long_silent(project: Project, session: Session) -> bool:
    """Silent for an hour, and not because a check is running or `run` is waiting out a limit."""
    return (
        time.time() - last_seen(project, session) > LONG_SILENCE
        and not running_checks(project, session)
        and not is_supervised(project, session.id)
    )


def is_working(project: Project, session: Session) -> bool:
    if is_supervised(project, session.id) or running_checks(project, session):
        return True
    last_beat = journal.last_beat(project, session.id) or 0
    stopped = session.stopped_at is not None and last_beat <= session.stopped_at
    abandoned = session.headless  # Its supervisor is gone.
    return session.state == "running" and not (
        stopped or abandoned or long_silent(project, session)
    )


def others_at_work(project: Project, session: Session) -> list[str]:
    """Warnings of other sessions whose agents would change the same files."""
    warnings: list[str] = []
    for other_id in (each for each in project.live_ids() if each != session.id):
        with suppress(AgentguardError):
            other = store.load(project, other_id)
            if not (session.lanes or other.lanes) and is_working(project, other):
                warnings.append(
                    f"Warning: session {other_id} is at work in this checkout too, so each one's "
                    "checks, commits and undo will take in the other's changes. Give one a "
                    "worktree of its own, or use `agentguard run --lanes`."
                )
    return warnings


def state_in_words(project: Project, session: Session) -> str:
    """The record says `running` for as long as a session has a worker, at work or not."""
    has_stopped = session.state == "running" and not is_working(project, session)
    return "stopped" if has_stopped else session.state


def check_lock(project: Project, session_id: str, task_id: str) -> str:
    """Held by the process that is closing this task. It guards no state, and holds up no other."""
    name = zlib.crc32(task_id.encode(errors="replace"))
    return project.session_path(session_id, "checks", f"{name:08x}.lock")


def running_checks(project: Project, session: Session) -> list[RunningCheck]:
    """The recorded checks whose process is still alive."""
    return [
        check
        for check in session.checks
        if locks.is_held(check_lock(project, session.id, check.task))
    ]
