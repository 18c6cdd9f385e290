"""A task's work when the task is closed: its checkpoint, and its commit or its shelving."""

from __future__ import annotations

import os
import time

from ...hooks.conversation.brief import Commands
from ...state import git
from ...state.checkpoints import differences, merging, taking
from ...state.checkpoints.differences import Entry
from ...state.checkpoints.records import Change
from ...state.errors import AgentguardError, GitFailed
from ...state.project import Project
from ...state.sessions import store
from ...state.sessions.session import Session
from ...state.sessions.tasks import DEFAULT_CHECK_TIMEOUT
from ...state.text import count, listed
from . import commits
from .beginning import leave_protected_branch
from .moving import Conflict, Workspace, pictures_of, working_on


def keep(project: Project, session_id: str, task_id: str) -> list[str]:
    """For a task whose checks have passed. Raises if a git hook refuses its commit."""
    return _closing(project, session_id, task_id, is_done=True)


def set_aside(project: Project, session_id: str, task_id: str) -> list[str]:
    """For a task that has been blocked."""
    return _closing(project, session_id, task_id, is_done=False)


def _closing(project: Project, session_id: str, task_id: str, is_done: bool) -> list[str]:
    if store.load(project, session_id).pictures is None:
        return []
    try:
        with working_on(project, session_id) as workspace:
            work = Work(workspace, task_id)
            if project.checkout != project.root:
                work.note_elsewhere()
            elif not workspace.session.work.commit:
                work.note()
            elif is_done:
                work.commit()
            else:
                work.shelve()
            return workspace.remarks
    except (GitFailed, OSError) as failure:
        # The agent cannot mend this, so it must not keep the task open.
        return [f"Warning: the task's work was not recorded. {str(failure).rstrip('.')}."]


class Work:
    """What has changed since the last checkpoint, with what `task redo` returned to the task."""

    def __init__(self, workspace: Workspace, task_id: str) -> None:
        self.workspace, self.checkpoints = workspace, workspace.checkpoints
        self.project, self.root = workspace.project, workspace.project.root
        self.task = workspace.session.task(task_id)
        self.now = taking.take(self.checkpoints)
        self.head = git.head_commit(self.project.checkout)
        self.before, self.head_before = workspace.pictures.latest, workspace.pictures.head
        if self.head_before and not self.checkpoints.holds(self.head_before):
            self.head_before = self.head
        self.taken_in: list[Change] = []
        for change in reversed(self.task.changes):
            if change.state == "returned" and self.project.checkout == self.root:
                without = merging.replay(self.checkpoints, change.after, change.before, self.before)
                if not without.conflicts:
                    self.before = without.tree
                    self.taken_in.append(change)

    def note(self, uncommitted: list[str] | None = None) -> None:
        with self.workspace.changing() as session:
            self._record(session, self._change(uncommitted or []))

    def note_elsewhere(self) -> None:
        """In a worktree that the agent made. It is not the session's, so nothing is done to it."""
        name = os.path.relpath(self.project.checkout, self.root)
        tasks = sorted(self.workspace.session.tasks, key=lambda task: task.closed_at or time.time())
        earlier = [each.after for task in tasks for each in task.changes if each.worktree == name]
        if earlier:
            before = earlier[-1]
        else:
            asked = ("merge-base", "HEAD", self.head_before or "HEAD")
            base = git.git(self.project.checkout, *asked, no=(1, 128))
            before = taking.of_commit(self.checkpoints, base.strip()) if base else self.before
        if before == self.now.tree:
            return
        with self.workspace.changing() as session:
            session.task(self.task.id).changes.append(Change(before, self.now.tree, worktree=name))
        if session.work.commit:
            self.workspace.remarks.append("Nothing is committed for you in another worktree.")

    def commit(self) -> None:
        if operation := git.operation_under_way(self.root):
            raise AgentguardError(
                f"Task {self.task.id} stays open, because it cannot be committed in the middle of "
                f"a {operation}. Finish or abort that, then close the task again."
            )
        paths = self._paths()
        if not commits.can_commit(self.checkpoints):
            return self._leave_uncommitted(paths, "git's folder is read-only here")
        users = self._users_paths()
        tree, left = self._tasks_part(paths, users)
        old = self.head
        if tree != merging.tree_of(self.checkpoints, old):
            try:
                self._commit(tree)
            except GitFailed as failure:
                if git.head_commit(self.root) == old:
                    return self._leave_uncommitted(paths, str(failure).rstrip("."))
            self.head, self.now = git.head_commit(self.root), taking.take(self.checkpoints)
            self.workspace.remarks.append(f"Committed as {(self.head or '')[:10]}.")
        self._follow_in_index(old, set(paths) - set(left), users)
        if left:
            self.workspace.remarks.append(
                f"Left uncommitted, as they had changes from before the task: {listed(left)}."
            )
        if unseen := self._newly_left_out():
            self.workspace.remarks.append(
                f"Left uncommitted, being too large or holding a secret's value: {listed(unseen)}."
            )
        with self.workspace.changing() as session:
            self._record(session, self._change([*left, *unseen]))
            if self.head != old:
                session.log("committed", task=self.task.id, commit=self.head)
        return None

    def shelve(self) -> None:
        workspace, change = self.workspace, self._change([])
        if change is None:
            return self.note()
        try:
            if operation := git.operation_under_way(self.root):
                raise AgentguardError(f"A {operation} is under way.")
            move = workspace.plan(self.root, self.now, self.before)
            move.old_commit = self.head
            if commits.can_commit(self.checkpoints):
                move.new_commit = self._reverting_commit()
                move.unstage = sorted(set(self._paths()) - self._users_paths())
        except AgentguardError as obstacle:
            workspace.remarks.append(f"Its work could not be shelved, and stays. {obstacle}")
            return self.note()

        def record(session: Session) -> None:
            change.state, change.taken_out_at = "shelved", time.time()
            self._record(session, change)
            pictures = pictures_of(session)
            pictures.latest, pictures.head = move.after, move.new_commit or self.head
            session.log("shelved", task=self.task.id, commit=move.new_commit)

        try:
            workspace.carry_out(move, record)
        except Conflict as conflict:
            workspace.remarks.append(f"Its work could not be shelved, and stays. {conflict}")
            return self.note()
        redo = Commands(self.project, workspace.session_id).task("redo", self.task.id)
        workspace.remarks.append(
            f"Its work on {count(len(self._paths()), 'file')} is shelved, so that the next task "
            f"starts clean. To bring it back: {redo}"
        )
        return None

    def _change(self, uncommitted: list[str]) -> Change | None:
        change = Change(self.before, self.now.tree, uncommitted=uncommitted)
        if self.head != self.head_before:
            change.head_before, change.head_after = self.head_before, self.head
        return change if change.before != change.after or change.head_after or uncommitted else None

    def _record(self, session: Session, change: Change | None) -> None:
        task, pictures = session.task(self.task.id), pictures_of(session)
        task.changes = [each for each in task.changes if each not in self.taken_in]
        task.changes += [change] if change else []
        pictures.latest, pictures.head, pictures.left = self.now.tree, self.head, None

    def _paths(self) -> list[str]:
        """With those that the agent committed, and has changed back since."""
        trees = (merging.tree_of(self.checkpoints, each) for each in (self.head_before, self.head))
        committed = differences.paths_of(differences.changed(self.checkpoints, *trees))
        worked = differences.changed(self.checkpoints, self.before, self.now.tree)
        unseen = {*self.now.secret, *self.now.with_secret_values, *self.now.too_large}
        return sorted({*committed, *differences.paths_of(worked)} - unseen)

    def _users_paths(self) -> set[str]:
        """Those that had uncommitted changes before the task."""
        head_before = merging.tree_of(self.checkpoints, self.head_before)
        dirty = differences.changed(self.checkpoints, head_before, self.before)
        return {each.path for each in dirty}

    def _tasks_part(self, paths: list[str], users: set[str]) -> tuple[str, list[str]]:
        """The tree to commit, and the files in which the task's part does not separate."""
        checkpoints, head = self.checkpoints, merging.tree_of(self.checkpoints, self.head)
        worked = differences.changed(checkpoints, self.before, self.now.tree, renames=True)
        shared = {
            path for each in worked if each.old_path in users for path in (each.path, each.old_path)
        }
        shared |= users.intersection(paths)
        now = differences.entries(checkpoints, self.now.tree, paths)
        before = differences.entries(checkpoints, self.before, paths)
        at_head = differences.entries(checkpoints, head, paths)
        left = {
            path
            for path in paths
            if path not in before
            and path not in at_head
            and self.workspace.at_start.was_left_out(path)
        }
        files: dict[str, Entry | None] = {path: now.get(path) for path in paths}
        if shared:
            after = merging.edited(
                checkpoints, self.before, {path: now.get(path) for path in shared}
            )
            merged = merging.replay(checkpoints, self.before, after, head)
            parts = differences.entries(checkpoints, merged.tree, shared)
            files |= {path: parts.get(path) for path in shared}
            # What the merge could not place, or placed under the name that a file had before.
            stray = {each.path for each in differences.changed(checkpoints, head, merged.tree)}
            unplaced = shared if stray - shared else shared.intersection(merged.conflicts)
            left |= {path for path in unplaced if now.get(path) != at_head.get(path)}
        files = {path: entry for path, entry in files.items() if path not in left}
        return merging.edited(checkpoints, head, files), sorted(left)

    def _commit(self, tree: str) -> None:
        workspace, task = self.workspace, self.task
        workspace.remarks += leave_protected_branch(self.project, workspace.session_id)
        text = commits.message(self.project, task.title, commits.TASK_TRAILER, task.id)
        timeout = task.timeout or workspace.session.work.timeout or DEFAULT_CHECK_TIMEOUT
        try:
            commits.commit_with_hooks(self.checkpoints, tree, text, timeout)
        except commits.HookRefused as refusal:
            said = f" Its output ends:\n{refusal}" if str(refusal) else ""
            raise AgentguardError(
                f"Task {task.id} stays open, because a git hook of the project refused its "
                f"commit.{said}\n\nFix the cause and close the task again. If it is the message "
                "that the hook objects to, first commit the task's files yourself, with the "
                f"trailer `{commits.TASK_TRAILER}: {task.id}`."
            ) from None

    def _follow_in_index(self, old: str | None, paths: set[str], users: set[str]) -> None:
        """A hook can add files to the commit. A kill can have come between it and this."""
        trees = (merging.tree_of(self.checkpoints, each) for each in (old, self.head))
        paths.update(each.path for each in differences.changed(self.checkpoints, *trees))
        own = paths - users - self.workspace.at_start.uncommitted
        try:
            commits.follow_in_index(
                self.checkpoints, self.root, self.head_before, self.head, paths, own
            )
        except GitFailed as failure:
            raise AgentguardError(
                f"Task {self.task.id} is committed but stays open, because git's index could not "
                f"be brought up to date. {failure} Close the task again."
            ) from None

    def _leave_uncommitted(self, paths: list[str], why: str) -> None:
        if paths:
            self.workspace.remarks.append(f"The task's work is left uncommitted: {why}.")
        self.note(paths)

    def _newly_left_out(self) -> list[str]:
        tasks = self.workspace.session.tasks
        named = {path for task in tasks for each in task.changes for path in each.uncommitted}
        unseen = {*self.now.with_secret_values, *self.now.too_large} - named
        return sorted(path for path in unseen if not self.workspace.at_start.was_left_out(path))

    def _reverting_commit(self) -> str | None:
        """Back to the files that the branch had, by one more commit."""
        if not self.head or self.head == self.head_before:
            return None
        if self.head_before and not commits.is_ancestor(self.root, self.head_before, self.head):
            return None
        tree = merging.tree_of(self.checkpoints, self.head_before)
        if tree == merging.tree_of(self.checkpoints, self.head):
            return None
        subject = f"Shelve: {self.task.title}"
        text = commits.message(self.project, subject, "Agentguard-Shelve", self.task.id)
        return commits.loose_commit(self.checkpoints, tree, self.head, text)
