"""An edit that agentguard makes for the user, while an agent may be at work."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ...state.checkpoints import differences, merging, protect, taking
from ...state.checkpoints.originals import Originals
from ...state.checkpoints.store import Checkpoints
from ...state.files import real_path
from ...state.project import Project
from ...state.sessions import turns
from ...state.sessions.session import Session


def takes_checkpoints(session: Session) -> bool:
    """Of the user's own checkout, where the task file is."""
    return session.trees is not None and session.state != "ended" and not session.lanes


@contextmanager
def as_the_users_edit(project: Project, session: Session, targets: set[str]) -> Iterator[None]:
    """It is no task's work, to be committed, shelved or undone, and no breach of `protect`."""
    with ExitStack() as stack:
        if targets and session.work.protect:
            stack.enter_context(_protected_anew(Project(project.root), session.id, targets))
        if targets and takes_checkpoints(session):
            stack.enter_context(_before_the_next_task(project, session, targets))
        yield


@contextmanager
def _protected_anew(project: Project, session_id: str, targets: set[str]) -> Iterator[None]:
    """Only if nothing else differs, since the new copies would make that pass for the original."""
    were_intact = not protect.changed_files(project, session_id)
    yield
    changed = protect.changed_files(project, session_id)
    paths = {real_path(os.path.join(project.root, name)) for name in changed}
    if were_intact and paths and paths <= targets:
        names = [name for name, _ in Originals(project, session_id).items()]
        protect.snapshot(project, session_id, names, session_id)


@contextmanager
def _before_the_next_task(project: Project, session: Session, targets: set[str]) -> Iterator[None]:
    checkpoints = Checkpoints(project, session.id)
    before = taking.take(checkpoints, project.root).tree
    yield
    now = taking.take(checkpoints, project.root).tree
    # The agent may have saved other files between the two.
    ticked = {
        each.path: each.new
        for each in differences.changed(checkpoints, before, now)
        if os.path.join(project.root, each.path) in targets
    }
    after = merging.edited(checkpoints, before, ticked)
    checkpoints.own(after)
    turns.carry(checkpoints, session, before, after)
