"""Where each task stands. Every command and page takes it from here."""

from __future__ import annotations

from collections import Counter
from typing import Literal, get_args

from .proof import Doubt
from .session import Session
from .tasks import Task, held_ids

Standing = Literal[
    "verified", "claimed", "blocked", "skipped", "held", "started", "untouched", "done_before"
]

_BASELINE_DOUBTS = {
    "passed": Doubt(
        "passed_before", "The check passed before any work, so it shows only that nothing broke."
    ),
    None: Doubt(
        "not_tried", "The check was not run before the work, so it may have passed without it."
    ),
}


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


def doubts_of(task: Task) -> list[Doubt]:
    """Only a done task has any. One that the file had ticked is no agent's work."""
    if task.status != "done" or task.done_before == "file":
        return []
    of_baseline = _BASELINE_DOUBTS.get(task.baseline) if task.verified else None
    return [*task.doubts, *filter(None, [of_baseline])]


def is_rechecked(task: Task, session: Session) -> bool:
    """Whether its check passed on the files that the session's workers left."""
    final = session.final_pass
    if not task.verified or (final and final.changed_since):
        return False
    # Format 1 recorded no end of a pass, but completed a session only through one.
    is_over = session.outcome == "complete" or bool(final and final.finished)
    return is_over and bool(final and task.verify in final.passed)


def is_proven(task: Task, session: Session) -> bool:
    return task.done_before != "file" and is_rechecked(task, session) and not doubts_of(task)


def grades(session: Session) -> dict[str, str]:
    """The standings, with the verified told apart: only those not rechecked stay `verified`."""
    found: dict[str, str] = dict(standings(session))
    for task in session.tasks:
        if is_proven(task, session):
            found[task.id] = "proven"
        elif task.verified and doubts_of(task):
            found[task.id] = "doubted"
    return found


def proof_counts(session: Session) -> dict[str, int]:
    """Like `verified`, both take in the tasks that were carried over."""
    return {
        "proven": sum(is_proven(task, session) for task in session.tasks),
        "doubted": sum(task.verified and bool(doubts_of(task)) for task in session.tasks),
    }


def _standing(task: Task, session: Session) -> Standing:
    if task.status == "blocked":
        return "skipped" if task.skipped else "blocked"
    if task.status == "done":
        return "done_before" if task.done_before else "verified" if task.verified else "claimed"
    # Notes are carried over from the last session.
    noted = any(note.by == "agent" and note.at > session.started_at for note in task.notes)
    given_out = any(worker.task == task.id for worker in session.workers)
    return "started" if task.attempts or task.changes or noted or given_out else "untouched"
