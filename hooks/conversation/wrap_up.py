"""Notices what a worker changes after the final pass, and leaves the user's own edits alone.

A complete session has no marker, so the pass leaves a small file for each conversation to watch.
"""

from __future__ import annotations

import os
import zlib

from ...state.files import make_private_folder, read_record, remove_file, write_record
from ...state.project import Project
from ..protocol.events import SIGNATURE, Closed, Event, Origin, Prompted, Reply, Stopping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...state.sessions.proof import FinalPass
    from ...state.sessions.session import Session


def watch(project: Project, session: Session) -> None:
    make_private_folder(project.state_path("wrap-up"))
    for worker in session.workers:
        for conversation in worker.conversations:
            write_record(_path(project, conversation), {"session": session.id})


def forget(project: Project, session: Session) -> None:
    for worker in session.workers:
        for conversation in worker.conversations:
            remove_file(_path(project, conversation))


def respond(event: Event, origin: Origin, project: Project) -> Reply | None:
    """Comes before the event is recorded in the session."""
    path = _path(project, origin.conversation)
    if origin.subagent or not isinstance(event, Stopping | Closed | Prompted):
        return None
    if not os.path.exists(path):
        return None
    from ...state.sessions import store

    session_id = read_record(path).get("session")
    session = store.load(project, session_id) if session_id in project.session_ids() else None
    # A host's own prompt, such as the news of a background command, is a part of the worker's turn.
    goes_on = isinstance(event, Prompted) and not event.by_person
    if session is None or (session.state == "ended" and not goes_on):
        remove_file(path)
    final = session.final_pass if session else None
    if session is None or final is None or not final.finished or final.changed_since:
        remove_file(path)
        return None
    is_live = session.state == "running"
    has_stopped = is_live and session.stopped_at is not None
    if isinstance(event, Prompted):
        if has_stopped:
            _compare(project, session, final, by_worker=False)
        return None
    if session.state == "paused" or (has_stopped and isinstance(event, Closed)):
        return None
    if (changed := _compare(project, session, final, by_worker=True)) and not is_live:
        return Reply(
            warning=f"{SIGNATURE} Files changed after the final pass ({changed}), so no task "
            "counts as rechecked. `agentguard session check` runs the checks again."
        )
    return None


def _compare(project: Project, session: Session, final: FinalPass, by_worker: bool) -> str:
    from ...state.sessions.changes import HOOK_PATIENCE, changing
    from ...state.sessions.final_files import files_now, work_between
    from ...state.text import listed

    checked = Project(project.root, final.checkout)
    if not os.path.isdir(checked.checkout):
        return ""
    now = files_now(checked, session.id)
    if now.fingerprint == final.fingerprint:
        return ""
    if by_worker and now.tree and final.tree and now.tree != final.tree:
        changed = work_between(checked, session.id, final.tree, now.tree)
    else:
        changed = ["files that no checkpoint holds"] * by_worker
    with changing(project, session.id, HOOK_PATIENCE) as saved:
        if saved.final_pass and saved.final_pass.fingerprint == final.fingerprint:
            saved.final_pass.fingerprint, saved.final_pass.tree = now
            saved.final_pass.changed_since = changed[:100]
    return listed(changed, 3)


def _path(project: Project, conversation: str) -> str:
    name = zlib.crc32(conversation.encode(errors="replace"))
    return project.state_path("wrap-up", f"{name:08x}.json")
