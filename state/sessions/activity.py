"""Signs of life: whether anybody is working on a session now."""

from __future__ import annotations

import os
import time
import zlib
from contextlib import suppress

from .. import locks
from ..errors import AgentguardError
from ..files import read_record
from ..project import Project
from . import journal, store
from .markers import LONG_SILENCE
from .session import Session

# Marks each process that `run` starts, so that all can be found after their parents have died.
RUN_VARIABLE = "AGENTGUARD_RUN"


class RunningCheck:
    """It counts as running only while the process that judges its task keeps that task's lock."""

    def __init__(self, task: str, command: str, started_at: float) -> None:
        self.task, self.command, self.started_at = task, command, started_at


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


def others_at_work(project: Project, but: str | None) -> list[str]:
    """The ids of other sessions whose agents are changing the files of the user's checkout."""
    ids: list[str] = []
    for other_id in (each for each in project.live_ids() if each != but):
        with suppress(AgentguardError):
            other = store.load(project, other_id)
            ids += [other_id] * (not other.lanes and is_working(project, other))
    return ids


def state_in_words(project: Project, session: Session) -> str:
    """The record says `running` for as long as a session has a worker, at work or not."""
    has_stopped = session.state == "running" and not is_working(project, session)
    return "stopped" if has_stopped else session.state


def judging_path(project: Project, session_id: str, task_id: str, ending: str) -> str:
    """`.lock` is held by the process that judges this task, and `.json` says what it runs."""
    name = zlib.crc32(task_id.encode(errors="replace"))
    return project.session_path(session_id, "checks", f"{name:08x}{ending}")


def running_checks(project: Project, session: Session) -> list[RunningCheck]:
    folder, found = project.session_path(session.id, "checks"), []
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        path = os.path.join(folder, name)
        if name.endswith(".json") and locks.is_held(f"{path[:-5]}.lock"):
            with suppress(AgentguardError, TypeError):
                found.append(RunningCheck(**read_record(path)))
    return found
