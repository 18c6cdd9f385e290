"""Changing a session, and telling the user what they have to hear of the change."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..errors import AgentguardError
from ..files import open_private, remove_file
from ..project import Project
from . import activity, store
from .session import Session

# Well inside the ten seconds that a host gives a hook.
HOOK_PATIENCE = 4.0
_TOLD_OF_UNSAVED = "unsaved.tmp"
_TURNING_POINTS = ("stopped", "paused", "closed", "exited", "launched", "claimed", "resumed")

OUTCOME_WORDS = {
    "complete": "Every task is done.",
    "needs_you": "Only blocked tasks remain, and those that need them.",
    "stalled": "The agent stopped with tasks open, and the loop guard let it go.",
    "deadline": "The deadline passed with tasks open.",
    "budget": "The run reached its budget with tasks open.",
    "cancelled": "The session was stopped before its tasks were done.",
    "failed": "The run failed.",
}


def outcome_words(session: Session) -> str:
    if session.outcome is None:
        return ""
    return session.outcome_detail or OUTCOME_WORDS[session.outcome]


@contextmanager
def changing(
    project: Project, session_id: str, patience: float = store.PATIENCE, *, last_word: bool = False
) -> Iterator[Session]:
    """A transaction that, once saved, tells the user what they have to hear.

    Under `run` a stop is not yet an outcome, so it is told only as the supervisor's `last_word`.
    """
    session, is_saving = None, False
    try:
        with store.transaction(project, session_id, patience) as session:
            before = (session.outcome, session.stopped_at)
            was_at_work = _is_at_work(session)
            yield session
            is_news = last_word or (
                (session.outcome, session.stopped_at) != before
                and any(event in ("stopped", "ended") for event, _ in session.new_events)
                and not activity.is_supervised(project, session_id)
            )
            if is_news and session.outcome and session.outcome != "cancelled":
                session.alert(session.outcome, outcome_words(session))
            _note_commit(project, session)
            _keep_the_users_edits_apart(project, session, was_at_work)
            is_saving = True
    except OSError as error:
        if is_saving or session is None:
            _tell_of_unsaved(project, session_id, error)
        raise
    remove_file(project.session_path(session_id, _TOLD_OF_UNSAVED))
    if session.new_questions or session.new_alerts:
        from .notify import send_news

        send_news(project, session)


def disown(project: Project, session_id: str) -> None:
    """A conversation works on one session. The one it leaves is paused, for the user to resume."""
    with changing(project, session_id, HOOK_PATIENCE) as session:
        if session.state != "ended":
            session.pause("user")
            session.workers = []


def fail_session(project: Project, session_id: str, reason: str) -> None:
    with changing(project, session_id, HOOK_PATIENCE) as session:
        if session.state != "ended":
            session.end("failed", reason)


def _is_at_work(session: Session) -> bool:
    """Under `run`, the agent's turn lasts until the supervisor's last word."""
    return session.supervised or (session.state == "running" and session.stopped_at is None)


def _keep_the_users_edits_apart(project: Project, session: Session, was_at_work: bool) -> None:
    """What changes while no agent works is not the next task's, to be committed or shelved."""
    if session.pictures and not session.lanes and _is_at_work(session) != was_at_work:
        from ..checkpoints import users_files

        note = users_files.worker_left if was_at_work else users_files.worker_back
        note(project, session.id, session.pictures)


def _note_commit(project: Project, session: Session) -> None:
    """Git's dates are whole seconds, too coarse to tell the agent's last commit from the user's."""
    turns = [details for event, details in session.new_events if event in _TURNING_POINTS]
    if turns and not session.lanes:
        from ..git import head_commit

        with suppress(AgentguardError):
            commit = head_commit(project.checkout)
            for details in turns:
                details.setdefault("commit", commit)


def _tell_of_unsaved(project: Project, session_id: str, error: OSError) -> None:
    """Once, until a change is saved again. An empty file can be made even on a full disk."""
    from .notify import send

    if os.path.exists(told := project.session_path(session_id, _TOLD_OF_UNSAVED)):
        return
    with suppress(OSError):
        os.close(open_private(told, os.O_CREAT))
    with suppress(AgentguardError, OSError):
        message = f"The session cannot be saved, so no task can close: {error.strerror}."
        send(project, store.load(project, session_id), "failed", message)
