"""Where each task stands. Every command and page takes it from here."""

from __future__ import annotations

from collections import Counter
from typing import Literal, get_args

from .session import Session
from .tasks import Task, held_ids

Standing = Literal["verified", "claimed", "blocked", "held", "started", "untouched", "done_before"]


def standings(session: Session) -> dict[str, Standing]:
    """By the task's id."""
    held = held_ids(session.tasks)
    return {
        task.id: "held" if task.id in held else _standing(task, session) for task in session.tasks
    }


def tally(session: Session) -> dict[Standing, int]:
    """How many tasks have each standing."""
    counted = Counter(standings(session).values())
    return {standing: counted[standing] for standing in get_args(Standing)}


def _standing(task: Task, session: Session) -> Standing:
    if task.status == "blocked":
        return "blocked"
    if task.status == "done":
        return "done_before" if task.done_before else "verified" if task.verified else "claimed"
    # Notes are carried over from the last session.
    noted = any(note.at > session.started_at for note in task.notes)
    given_out = any(worker.task == task.id for worker in session.workers)
    return "started" if task.attempts or task.changes or noted or given_out else "untouched"
