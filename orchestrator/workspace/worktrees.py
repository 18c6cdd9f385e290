"""The git worktrees of a night with lanes, and the work that they hold."""

from __future__ import annotations

import os
import shutil
import threading
import zlib
from contextlib import suppress
from pathlib import Path

from ...state import git
from ...state.checkpoints import differences, merging, taking
from ...state.checkpoints.records import Change
from ...state.checkpoints.store import Checkpoints
from ...state.errors import AgentguardError
from ...state.files import make_private_folder, real_path
from ...state.project import ROOT_POINTER, Project, common_git_folder, git_folder, is_within
from ...state.sessions import store
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.workers import Worker

# Git lists every worktree whenever it adds one, and trips over one that is half made.
_registering = threading.Lock()


def folder_of(project: Project, session_id: str) -> str:
    """Apart from the project, since hosts and test runners read the folders above their own."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    name = f"{session_id}-{zlib.crc32(os.fsencode(project.root)):08x}"
    return real_path(os.path.join(home, "agentguard", "worktrees", name))


def path_of(project: Project, worker: Worker) -> str:
    return os.path.normpath(os.path.join(project.root, worker.checkout or ""))


def check_out(project: Project, path: str, commit: str) -> None:
    """Make the worktree, or bring it to this commit. Only its ignored files stay."""
    is_new = not os.path.isfile(os.path.join(git_folder(path), ROOT_POINTER))
    if is_new:
        remove(project, path)  # What a kill has left of it.
        make_private_folder(os.path.dirname(path))
        with _registering:
            git.run_git(project.root, "worktree", "add", "--no-checkout", "--detach", path, commit)
        Path(git_folder(path), ROOT_POINTER).write_bytes(os.fsencode(project.root) + b"\n")
    else:  # The agent may have put it on a branch, which must not move.
        git.run_git(path, "update-ref", "--no-deref", "HEAD", commit)
    git.run_git(path, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    if not is_new:
        git.run_git(path, "clean", "--quiet", "-ffd")


def remove(project: Project, path: str) -> None:
    """All worktrees in that folder. `git worktree prune` would also forget some of the user's."""
    _delete(path)
    registry = Path(common_git_folder(project.root), "worktrees")
    with _registering:
        for pointer in registry.glob("*/gitdir"):
            with suppress(FileNotFoundError):
                named = pointer.parent / os.fsdecode(pointer.read_bytes()).rstrip("\n")
                if is_within(os.path.normpath(named), path):
                    shutil.rmtree(pointer.parent)


def save_work(project: Project, session_id: str, worker: Worker) -> taking.Checkpoint | None:
    """Record what is in the worker's worktree as its task's shelved change."""
    path, landing = path_of(project, worker), worker.landing
    if not (landing and landing.pristine and landing.before and taking.can_take(path)):
        return None
    checkpoints = Checkpoints(project, session_id)
    now = taking.take(checkpoints, path)
    after = now.tree
    if landing.before != landing.pristine:  # What `setup` did is not the task's.
        changed = differences.changed(checkpoints, landing.before, now.tree)
        files = {each.path: each.new for each in changed}
        after = merging.edited(checkpoints, landing.pristine, files)
    with changing(project, session_id) as session:
        if task := session.find(worker.task):
            task.changes = [each for each in task.changes if each.state != "shelved"]
            if after != landing.pristine:
                task.changes.append(Change(landing.pristine, after, "shelved"))
    return now


def put_away(project: Project, session_id: str, task_id: str) -> None:
    """Save the task's work and remove its worktree. If it cannot be saved, the worktree stays."""
    if not (worker := store.latest(project, session_id).worker_on(task_id)):
        return
    save_work(project, session_id, worker)
    with changing(project, session_id) as session:
        if (current := session.worker_on(task_id)) and current.landing:
            task = session.find(task_id)
            current.landing.before = None
            current.landing.over = session.state == "ended" or not task or task.status != "open"
    remove(project, path_of(project, worker))


def put_all_away(project: Project, session: Session) -> list[str]:
    """At the end of a night, and after a supervisor that was killed. Returns warnings."""
    warnings: list[str] = []
    for worker in session.at_work if session.lanes else ():
        try:
            put_away(project, session.id, worker.task or "")
        except (AgentguardError, OSError) as error:
            warnings.append(
                f"Warning: the work on task {worker.task} could not be saved ({error}). "
                f"It stays in {path_of(project, worker)}, where `agentguard run` picks it up."
            )
    if session.lanes and not warnings:
        remove(project, folder_of(project, session.id))
    return warnings


def _delete(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # Some package caches make their folders read-only.
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
        shutil.rmtree(folder)
