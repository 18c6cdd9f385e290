"""The merge queue lands one task at a time, so that the night's branch is always green.

It has a worktree of its own, in which nothing that an agent left lying about can help a check.
"""

from __future__ import annotations

import os
import shlex
import threading
from dataclasses import dataclass
from typing import Literal

from ...state import git
from ...state.checkpoints import merging, protect, taking
from ...state.checkpoints.records import Change
from ...state.checkpoints.store import Checkpoints
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.tasks import DEFAULT_CHECK_TIMEOUT, CheckResult, Task
from ...state.text import listed
from ..sessions.checking import Checker
from ..sessions.checks import failure_text, run_check, timeout_of
from ..sessions.closing import mark_done
from ..workspace import commits, questions, worktrees
from .lane_setup import SetupFailed, environment, run_setup
from .night import Night

# The markers that our own merges leave. A file may rightly hold others, as a test's sample.
_OUR_MARKERS = "^(<{7}|>{7}) [0-9a-f]{40}"
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


@dataclass
class Setback:
    """Why a task goes back to its agent."""

    cause: Literal["conflict", "check", "hook", "review", "protected", "secret"]
    text: str


class MergeQueue:
    def __init__(self, night: Night) -> None:
        self.night, self.project = night, night.project
        self.checkpoints = Checkpoints(night.project, night.id)
        self.worktree = os.path.join(worktrees.folder_of(night.project, night.id), "merged")
        self._turn = threading.Lock()
        self._pictures: dict[str, str] = {}
        self._at: str | None = None  # The commit whose files the worktree holds.
        self._is_set_up = False  # On those files. What it left in ignored folders lasts anyway.
        self._has_hooks = False

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.night.session.branch}"

    def open(self) -> None:
        """Make the night's branch, or finish a landing in which a supervisor was killed."""
        session = self.night.session
        if not session.branch:
            with changing(self.project, session.id) as session:
                session.branch = f"agentguard/{session.id}"
                session.log("branched", branch=session.branch)
        self._refuse_if_checked_out()
        if not self._tip() and not questions.in_order(session):
            commits.move_ref(self.project.root, self.ref, None, session.start_commit or "HEAD")
        self._catch_up(session)
        self._refuse_if_undone_elsewhere(session)
        for worker in session.at_work:
            commit, task = worker.landing and worker.landing.commit, session.find(worker.task)
            if commit and task and commits.is_ancestor(self.project.root, commit, self.tip()):
                parent = git.git(self.project.root, "rev-parse", f"{commit}^") or ""
                self._record_landing(task.id, parent.strip(), commit, task.last_check)

    def _catch_up(self, session: Session) -> None:
        """Once the user has merged the branch, it goes on from their HEAD, with their undos."""
        root, tip, head = self.project.root, self._tip(), git.head_commit(self.project.root)
        work = questions.in_order(session)
        reached = [tip] if tip else [each.head_after for each in work if each.head_after]
        is_merged = head and all(commits.is_ancestor(root, each, head) for each in reached)
        # A lane would be told to put back a protected file that the user has changed.
        if head and head != tip and is_merged and not self._protected_files_differ(session):
            with changing(self.project, session.id) as record:
                record.branch_is_green = None  # The user's commits did not come through the queue.
            commits.move_ref(root, self.ref, tip, head)
            self.night.display.say(f"The branch {session.branch} goes on from your HEAD.")

    def _refuse_if_undone_elsewhere(self, session: Session) -> None:
        """After a squash, the user's history and the night's branch never meet."""
        for undo in questions.undos_in_force(session):
            commit = undo.move.checkout and undo.move.new_commit
            if commit and not commits.is_ancestor(self.project.root, commit, self.tip()):
                raise AgentguardError(
                    f"You undid work in your checkout, and {session.branch} still has it. To go "
                    f"on from your checkout: agentguard run {shlex.quote(session.source.path)} "
                    f"--session {session.id}"
                )

    def _protected_files_differ(self, session: Session) -> bool:
        return bool(session.work.protect and protect.changed_if_known(self.project, session.id))

    def tip(self) -> str:
        if tip := self._tip():
            return tip
        raise AgentguardError(
            f"The night's branch {self.night.session.branch} is gone, with the work on it. Put it "
            "back, or start the task file again."
        )

    def picture_of(self, commit: str) -> str:
        """The commit's files, as a checkpoint."""
        if commit not in self._pictures:
            self._pictures[commit] = taking.of_commit(self.checkpoints, commit)
        return self._pictures[commit]

    def at_tip(self) -> Project:
        """The branch's files, set up and ready for checks."""
        self._check_out(self.tip())
        self._set_up()
        return Project(self.project.root, self.worktree)

    def land(self, task_id: str, lane: int) -> Setback | None:
        self.night.display.doing(lane, "waiting to merge")
        with self._turn:
            self.night.display.doing(lane, "merging")
            task, tip = self.night.session.task(task_id), self.tip()
            commit = self._candidate(task, tip)
            if isinstance(commit, Setback):
                return commit
            result = task.verify and self._check(task.verify, commit, task, lane)
            if result and not result.passed:
                return Setback("check", _fails_merged("Its check", result))
            if setback := self._keep_green(task, tip, commit, result or None, lane):
                return setback
            self._advance(task, tip, commit, result or None)
            self._try_new_tests(task_id, commit, lane)
        return None

    def _candidate(self, task: Task, tip: str) -> str | Setback:
        """A commit of the task's work on top of the branch. Without any work, the tip itself."""
        work = next((each for each in task.changes if each.state == "shelved"), None)
        if not work:
            return tip
        searching = ("diff-tree", "-r", "-z", "--name-only", f"-G{_OUR_MARKERS}")
        if marked := os.fsdecode(self.checkpoints.git(*searching, work.before, work.after)):
            names = listed(marked.split("\0")[:-1])
            return Setback("conflict", f"There are still conflict markers in {names}.")
        onto = merging.tree_of(self.checkpoints, tip)
        merged = merging.replay(self.checkpoints, work.before, work.after, onto)
        if merged.conflicts:
            names = listed(merged.conflicts)
            return Setback(
                "conflict", f"It has a merge conflict with other tasks' work in {names}."
            )
        return tip if merged.tree == onto else self._commit(task, tip, merged.tree)

    def _commit(self, task: Task, tip: str, tree: str) -> str | Setback:
        text = commits.message(self.project, task.title, commits.TASK_TRAILER, task.id)
        commit = commits.loose_commit(self.checkpoints, tree, tip, text)
        if not self._has_hooks:
            return commit
        self._check_out(commit)
        self._at = None  # A hook may change the files.
        git.run_git(self.worktree, "update-ref", "--no-deref", "HEAD", tip)
        timeout = self.night.session.work.timeout or DEFAULT_CHECK_TIMEOUT
        try:
            commits.commit_with_hooks(self.checkpoints, tree, text, timeout, self.worktree)
        except commits.HookRefused as refusal:
            return Setback("hook", f"The project's git hooks refuse its commit:\n{refusal}")
        return git.head_commit(self.worktree) or commit

    def _keep_green(
        self, task: Task, tip: str, commit: str, own: CheckResult | None, lane: int
    ) -> Setback | None:
        """The list's `verify` binds from the moment that it has passed once."""
        session = self.night.session
        if not (command := session.work.verify) or commit == tip:
            return None
        result = own if own and own.command == command else self._check(command, commit, task, lane)
        was_green = session.branch_is_green
        if not result.passed and was_green is None:
            was_green = self._check(command, tip, None, lane).passed
        with changing(self.project, session.id) as session:
            session.branch_is_green = bool(result.passed or was_green)
            if result.passed or not was_green:
                session.last_check = result
        if was_green and not result.passed:
            return Setback("check", _fails_merged("The task list's own check", result))
        return None

    def _check(self, command: str, commit: str, task: Task | None, lane: int) -> CheckResult:
        night = self.night
        night.display.doing(lane, "checking the merged files")
        timeout, env = timeout_of(night.session, command), environment(night, lane)
        if self._at != commit:
            self._check_out(commit)
        result = run_check(command, self.worktree, timeout, stopped=night.must_end, env=env)
        if not result.passed and night.session.work.setup and not self._is_set_up:
            try:  # The task may have added a dependency.
                self._set_up()
            except SetupFailed as failure:
                result.output = failure.output
            else:
                result = run_check(command, self.worktree, timeout, stopped=night.must_end, env=env)
        journal.record(
            self.project,
            night.id,
            "check",
            task=task and task.id,
            lane=lane,
            **result.for_the_journal(),
        )
        return result

    def _try_new_tests(self, task_id: str, commit: str, lane: int) -> None:
        night, task = self.night, self.night.session.task(task_id)
        if (task.status, task.baseline) != ("done", "passed"):
            return
        if self._at != commit:
            self._check_out(commit)
        merged, env = Project(self.project.root, self.worktree), environment(night, lane)
        checker = Checker(merged, night.id, night.display.say, night.must_end, env)
        checker.try_new_tests(task, task.last_check)

    def _check_out(self, commit: str) -> None:
        worktrees.check_out(self.project, self.worktree, commit)
        self._at, self._is_set_up = commit, False

    def _set_up(self) -> None:
        run_setup(self.night, self.worktree, 0)
        self._is_set_up = True
        folder = (git.git(self.worktree, "rev-parse", "--git-path", "hooks") or "").strip()
        hooks = (os.path.join(self.worktree, folder, name) for name in _COMMIT_HOOKS)
        self._has_hooks = any(os.access(hook, os.X_OK) for hook in hooks)

    def _advance(self, checked: Task, tip: str, commit: str, result: CheckResult | None) -> None:
        with changing(self.project, self.night.id) as session:
            worker, task = session.worker_on(checked.id), session.task(checked.id)
            if task.verify != checked.verify:
                return  # A reload has changed its check, so it goes through the queue again.
            if not (worker and worker.landing) or task.status != "open" or session.state == "ended":
                return  # The user has set it aside meanwhile.
            task.last_check = result
            worker.landing.commit = commit if commit != tip else None
        if commit != tip:
            self._refuse_if_checked_out()
            commits.move_ref(self.project.root, self.ref, tip, commit)
        self._record_landing(task.id, tip, commit, result)

    def _record_landing(
        self, task_id: str, parent: str, commit: str, result: CheckResult | None
    ) -> None:
        change = Change(self.picture_of(parent), self.picture_of(commit), "kept", parent, commit)
        with changing(self.project, self.night.id) as session:
            task, worker = session.task(task_id), session.worker_on(task_id)
            assert worker and worker.landing
            task.changes = [each for each in task.changes if each.state != "shelved"]
            if commit != parent:
                task.changes.append(change)
                session.log("merged", task=task_id, lane=worker.lane, commit=commit)
            mark_done(Project(self.project.root, self.worktree), session, task, result)
            worker.landing.before, worker.landing.over = None, True

    def _tip(self) -> str | None:
        tip = git.git(self.project.root, "rev-parse", "--verify", "-q", self.ref)
        return tip and tip.strip()

    def _refuse_if_checked_out(self) -> None:
        """Moving it would make the user's files look as if they undid each task."""
        branch = self.night.session.branch
        if git.current_branch(self.project.root) == branch:
            raise AgentguardError(
                f"Your checkout is on the night's branch {branch}, which lanes must be free to "
                "move. Switch to another branch, then go on with `agentguard run`."
            )


def _fails_merged(what: str, result: CheckResult) -> str:
    return (
        f"{what} fails once your work is merged with the other tasks'. It ran in a clean checkout, "
        f"without your ignored files. {failure_text(result)}"
    )
