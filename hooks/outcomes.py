"""Why an agent stopped, in words, and telling the user of it through their `notify` command."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..state import activity, store
from ..state.project import Project
from ..state.session import Session
from .events import HostNotice

# Well inside the ten seconds that a host gives a hook.
HOOK_PATIENCE = 4.0
REPEATED_DENIALS = 3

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
    with store.transaction(project, session_id, patience) as session:
        before = (session.outcome, session.stopped_at)
        yield session
        is_news = last_word or (
            (session.outcome, session.stopped_at) != before
            and not activity.is_supervised(project, session_id)
        )
        if is_news and session.outcome and session.outcome != "cancelled":
            session.alert(session.outcome, outcome_words(session))
    for kind, message in session.new_alerts:
        from .notify import send

        send(project, session, kind, message)


def take_notice(session: Session, notice: HostNotice) -> None:
    from .guard_log import masked

    notice.text = masked(notice.text)
    session.log(notice.kind, text=notice.text)
    if notice.kind == "failed":
        session.stop("failed", notice.text)
    elif notice.kind == "limit":
        session.stopped_at = time.time()
        session.alert("limit", notice.text)
    elif notice.kind == "permission_prompt":
        session.alert("permission_prompt", f"A permission prompt is waiting: {notice.text}")
    else:
        session.denials += 1
        if session.denials == REPEATED_DENIALS:
            message = f"The host has denied {session.denials} calls, the last: {notice.text}"
            session.alert("permission_denials", message)


def fail_session(project: Project, session_id: str, reason: str) -> None:
    with changing(project, session_id, HOOK_PATIENCE) as session:
        if session.state != "ended":
            session.end("failed", reason)
