"""The start of a session in a checkout: its first checkpoint, and the branch for its commits."""

from __future__ import annotations

from collections.abc import Iterator

from ...hooks.guards.queries import is_protected_branch
from ...state import git
from ...state.checkpoints import taking, users_files
from ...state.checkpoints.records import Pictures
from ...state.checkpoints.store import LARGEST_FILE, Checkpoints
from ...state.errors import GitFailed
from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.session import Session
from ...state.text import listed
from .commits import has_identity
from .questions import branch_to_take


def begin(project: Project, session: Session, last: Session | None = None) -> list[str]:
    """For a session that is about to be saved. `last` is the one that it goes on from."""
    cannot = "no checkpoints are taken and nothing can be undone"
    cannot += ", and tasks are not committed" * session.work.commit
    if not taking.can_take(project.root):
        return [f"Warning: this is not a git repository, or git is missing, so {cannot}."]
    checkpoints = Checkpoints(project, session.id)
    checkpoints.delete()  # What a start under this id left when it failed.
    earlier = None
    if last and last.pictures and last.outcome != "complete" and not session.lanes:
        earlier = Checkpoints(project, last.id), last.pictures
    try:
        head = git.head_commit(project.root)
        first, users = users_files.take_first(checkpoints, head, earlier)
    except GitFailed as failure:
        checkpoints.delete()
        return [f"Warning: {failure} So {cannot}."]
    session.pictures = Pictures(first.tree, users, head)
    remarks = list(_left_out_of(first))
    if last and (branch := branch_to_take(project, last)):
        remarks.append(
            f"Warning: the last night's work is on {branch}, which you have not merged, so this "
            "one starts without it."
        )
    if session.work.commit and not has_identity(project.root):
        remarks.append("Git has no user.name or user.email, so commits are made as agentguard.")
    if session.work.commit and not session.lanes and (moved := _switch(project, session.id)):
        session.log("branched", branch=git.current_branch(project.root))
        remarks.append(moved)
    return remarks


def await_worker(session: Session) -> None:
    """Until a conversation takes a new session, whatever changes is the user's doing."""
    if (pictures := session.pictures) and not session.lanes:
        pictures.left, pictures.left_head = pictures.start, pictures.head


def _left_out_of(checkpoint: taking.Checkpoint) -> Iterator[str]:
    kinds = {
        f"files over {LARGEST_FILE // 2**20} MB": checkpoint.too_large,
        "files that hold a secret's value": checkpoint.with_secret_values,
        "files that cannot be read": checkpoint.unreadable,
        "what is inside other repositories": checkpoint.repositories,
        "secret files": checkpoint.secret,
    }
    for kind, names in kinds.items():
        if names:
            yield f"Checkpoints leave out {kind}, so undo cannot bring back: {listed(names)}."


def leave_protected_branch(project: Project, session_id: str) -> Iterator[str]:
    if moved := _switch(project, session_id):
        journal.record(project, session_id, "branched", branch=git.current_branch(project.root))
        yield moved


def _switch(project: Project, session_id: str) -> str | None:
    """Off a detached HEAD too, where commits are easily lost. No file changes."""
    root = project.root
    branch, head = git.current_branch(root), git.head_commit(root)
    if not (is_protected_branch(project, branch) if branch else head):
        return None
    work, number = f"agentguard/{session_id}", 1
    while (tip := git.git(root, "rev-parse", "--verify", "-q", f"refs/heads/{work}")) is not None:
        if tip.strip() == head:
            break
        number += 1
        work = f"agentguard/{session_id}-{number}"
    git.run_git(root, "switch", *["-c"] * (tip is None), work)
    return f"Moved from {branch or 'a detached HEAD'} to the work branch {work}."
