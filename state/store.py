"""Loads and saves sessions. A change takes the session's lock, reads again, and replaces files."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import journal, locks
from .codec import decode
from .errors import DamagedState
from .files import content_of, encode_record, read_record, remove_file, replace_file
from .project import Project
from .session import Session

PATIENCE = 15.0
# Each save writes the record twice, so that damage to one file loses nothing.
_RECORD, _SPARE = "session.json", "session.spare.json"


def load(project: Project, session_id: str) -> Session:
    """The session as it stands. Takes no lock and writes nothing."""
    session, _ = _load(project, session_id)
    session.expire()
    return session


@contextmanager
def transaction(project: Project, session_id: str, patience: float = PATIENCE) -> Iterator[Session]:
    """What the body changes is saved when it ends. If it raises, nothing is."""
    if not os.path.isdir(project.session_path(session_id)):
        raise DamagedState(f"{project.session_path(session_id)} is missing.")
    with locks.holding(project.session_path(session_id, "lock"), patience):
        session, recovered = _load(project, session_id)
        if recovered:
            session.log("recovered", kept=_set_aside(project.session_path(session_id, _RECORD)))
        session.expire()
        yield session
        save(project, session)


def save(project: Project, session: Session) -> None:
    """For a new session, or under the lock."""
    record = {field.name: getattr(session, field.name) for field in dataclasses.fields(session)}
    content = encode_record(record)
    # The spare goes first: it is then never behind a change that was acknowledged.
    for name in (_SPARE, _RECORD):
        if content_of(path := project.session_path(session.id, name)) != content:
            replace_file(path, content)
    _write_marker(project, session)
    for event, details in session.new_events:
        journal.record(project, session.id, event, **details)
    session.new_events.clear()


def needs_repair(project: Project, session: Session) -> bool:
    """Whether the marker disagrees with the record, as it can after a kill between the two."""
    return content_of(project.marker_path(session.id)) != _marker(session)


def abandon(project: Project, session_id: str) -> None:
    """Take a session that cannot be read out of force. Its files stay."""
    remove_file(project.marker_path(session_id))


def supervisor_lock(project: Project, session_id: str) -> str:
    return project.session_path(session_id, "supervisor.lock")


def _load(project: Project, session_id: str) -> tuple[Session, bool]:
    try:
        return _read(project.session_path(session_id, _RECORD), session_id), False
    except DamagedState as damage:
        try:
            return _read(project.session_path(session_id, _SPARE), session_id), True
        except DamagedState:
            raise DamagedState(
                f"{damage} So is its spare copy. Both are kept, and the session's gate is off. "
                f"Run `agentguard session end --session {session_id}`, then start again."
            ) from None


def _read(path: str, session_id: str) -> Session:
    try:
        session = decode(Session, read_record(path))
    except TypeError as error:
        raise DamagedState(f"{path} is damaged: {error}.") from error
    # The last task closes in the same write that ends the session.
    finished = session.state == "ended" and session.outcome == "complete"
    if session.id != session_id or not session.tasks or session.all_done != finished:
        raise DamagedState(f"{path} is damaged: its tasks do not agree with its state.")
    return session


def _marker(session: Session) -> bytes | None:
    if session.state == "ended":
        return None
    fields = {name: getattr(session, name) for name in ("state", "owner", "waiting_since")}
    return encode_record(fields)


def _write_marker(project: Project, session: Session) -> None:
    path, content = project.marker_path(session.id), _marker(session)
    if content is None:
        remove_file(path)
    elif content_of(path) != content:
        try:
            read_record(path)
        except DamagedState:
            _set_aside(path, project.session_path(session.id, "marker.json"))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        replace_file(path, content)


def _set_aside(path: str, named_after: str | None = None) -> str | None:
    content = content_of(path)
    if content is None:
        return None
    kept = f"{named_after or path}.damaged-{time.time_ns()}"
    replace_file(kept, content)
    return os.path.basename(kept)
