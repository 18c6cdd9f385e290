"""`task done` and `task block`: checks, checkpoint, doubts, and the task's new status."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...hooks.conversation.brief import Commands
from ...state import git, locks
from ...state.checkpoints import protect
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.changes import changing
from ...state.sessions.final_files import files_now
from ...state.sessions.proof import Doubt
from ...state.sessions.session import Session
from ...state.sessions.tasks import CheckResult, Task, working_order
from ...state.text import listed
from ..proof.doubts import NO_CHANGE, Doubter
from ..workspace import keeping
from . import editing
from .baseline import is_before_work
from .checking import Checker, Say
from .checks import failure_text, timeouts
from .final_pass import Pass, elsewhere


def mark_done(
    project: Project,
    session: Session,
    task: Task,
    result: CheckResult | None,
    doubts: list[Doubt] | None = None,
) -> None:
    """Inside a transaction, once the task has its changes."""
    _set_done(task, Doubter(project, session).of_task(task) if doubts is None else doubts)
    task.last_check = result or task.last_check
    session.final_pass = None
    commit = git.head_commit(project.checkout)
    branch = session.branch or git.current_branch(project.root)
    session.log("task_done", task=task.id, verified=task.verified, commit=commit, branch=branch)
    session.made_progress()


def _set_done(task: Task, doubts: list[Doubt]) -> None:
    task.status, task.blocked_reason, task.closed_at = "done", None, time.time()
    task.verified = task.verify is not None
    if task.changes or not task.awaits_final_pass:
        task.doubts = doubts
    task.awaits_final_pass = False


def refuse_if_protected_changed(project: Project, session: Session, task_id: str) -> None:
    if session.work.protect and (changed := protect.changed_files(project, session.id)):
        raise AgentguardError(
            f"Task {task_id} stays open, because protected files have changed: {listed(changed)}. "
            "Put them back as they were, then close it again:\n"
            f"  {Commands(project, session.id).task('restore')}"
        )


class Closing:
    """One attempt to close one task. A refusal or a failed check is raised as an error."""

    def __init__(
        self,
        project: Project,
        session_id: str,
        task_id: str,
        say: Say,
        pulse: Callable[[], None] | None = None,
    ) -> None:
        self.project, self.session_id, self.task_id, self.say = project, session_id, task_id, say
        self.commands = Commands(project, session_id)
        self.checker = Checker(project, session_id, say, task_id=task_id, pulse=pulse)
        self.final: Pass | None = None
        self.result: CheckResult | None = None
        self.is_idle = False

    @property
    def failures(self) -> list[str]:
        """What the final pass found, besides anything that keeps this task open."""
        return self.final.failures if self.final else []

    @property
    def reopened(self) -> list[str]:
        return self.final.reopened if self.final else []

    def close(self, note: str | None) -> Session:
        with self._alone():
            session = store.load(self.project, self.session_id)
            task = session.task(self.task_id)
            if task.status == "done":
                self.say(f"Task {task.id} was done already.")
                return self._finish_list(session)
            self._refuse_if_not_ready(session)
            refuse_if_protected_changed(self.project, session, self.task_id)
            with changing(self.project, self.session_id) as session:
                task = session.task(self.task_id)
                task.attempts += 1
                if note:
                    editing.add_note(self.project, session, task, note)
            if task.verify and session.pictures and not task.changes:
                self.is_idle = is_before_work(self.project, session)
            # Others may close tasks meanwhile, and so make this one the last.
            while not (closed := self._try_to_close(session)):
                session = store.load(self.project, self.session_id)
            return closed

    def block(self, reason: str) -> Session:
        with changing(self.project, self.session_id) as session:
            session.require_live()
            task = session.task(self.task_id)
            was_open = task.status == "open"
            editing.block(
                self.project, session, task, reason, git.head_commit(self.project.checkout)
            )
        self.say(f"Task {self.task_id} is blocked.")
        for line in (
            keeping.set_aside(self.project, self.session_id, self.task_id) if was_open else ()
        ):
            self.say(line)
        session = store.load(self.project, self.session_id)
        has_checks = session.work.verify or any(
            each.verify for each in session.tasks if each.status == "done"
        )
        if working_order(session.tasks) or not has_checks:
            return session
        with self._alone():
            return self._pass_over_done_tasks()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        store.load(self.project, self.session_id).task(self.task_id)
        lock = activity.check_lock(self.project, self.session_id, self.task_id)
        if locks.is_held(lock):
            self.say(f"A check of task {self.task_id} is already running. Waiting for it…")
        with locks.holding(lock, patience=-1):
            yield

    def _try_to_close(self, session: Session) -> Session | None:
        self._check(session)
        if self.result or self.final:
            refuse_if_protected_changed(self.project, session, self.task_id)
        kept = keeping.keep(self.project, self.session_id, self.task_id)
        for line in kept:
            self.say(line)
        if self.final and session.work.commit:
            self.final.follow_commit()
            self._refuse_after(self.final)
        doubts = self._doubts()
        with changing(self.project, self.session_id) as session:
            self._refuse_if_not_ready(session)
            if self._is_last(session) and (self.final is None or self.final.due(session)):
                return None
            mark_done(self.project, session, session.task(self.task_id), self.result, doubts)
            if self.final:
                self.final.conclude(session)
        return session

    def _check(self, session: Session) -> None:
        command = session.task(self.task_id).verify
        if self._is_last(session):
            # A check that ran while others were still at work says nothing of the final files.
            self.final = Pass(self.checker, closing=self.task_id)
            self.final.run()
            self._refuse_after(self.final)
        elif command:
            self.result = self.checker.run(command, timeouts(session)[command])
            with changing(self.project, self.session_id) as saved:
                saved.require_live()
                self.checker.log(saved, self.result, final=False)
                saved.task(self.task_id).last_check = self.result
            if not self.result.passed:
                self._stays_open(self.result)
        if self.result and self.result.passed:
            self.checker.try_without_ignored(self.result, session.started_at)

    def _refuse_after(self, final: Pass) -> None:
        """Beside blocked tasks, the list's own check may well fail, and holds nothing."""
        session = store.load(self.project, self.session_id)
        own, of_list = session.task(self.task_id).verify, session.work.verify
        self.result = final.results.get(own or "")
        others = (task for task in session.tasks if task.id != self.task_id)
        is_beside_blocked = any(task.status == "blocked" for task in others)
        holds = [own, None if is_beside_blocked else of_list]
        for command in filter(None, holds):
            if (result := final.results.get(command)) and not result.passed:
                self._stays_open(result)
        self._refuse_if_not_ready(session)

    def _stays_open(self, result: CheckResult) -> None:
        if self.is_idle and result is self.result:
            with changing(self.project, self.session_id) as session:
                task = session.task(self.task_id)
                task.baseline = task.baseline or "failed"
        block = self.commands.task("block", self.task_id, '--reason "what stops you"')
        also = (
            f" Reopened, as their checks fail now: {listed(self.reopened)}."
            if self.reopened
            else ""
        )
        raise AgentguardError(
            f"Task {self.task_id} stays open.{also} {failure_text(result)}\n\nFix the cause and "
            f"close the task again. If you cannot:\n  {block}"
        )

    def _doubts(self) -> list[Doubt]:
        session = store.load(self.project, self.session_id)
        task = session.task(self.task_id)
        self.checker.try_new_tests(task, self.result)
        # What the check itself wrote is not the task's work.
        doubts = [NO_CHANGE] if self.is_idle else Doubter(self.project, session).of_task(task)
        for command in dict.fromkeys(filter(None, (task.verify, session.work.verify))):
            doubts += self.checker.doubts.get(command, [])
        if self.project.checkout != self.project.root:
            files = files_now(self.project, self.session_id)
            doubts += filter(None, [elsewhere(self.project, session, files)])
        if self.final:
            _set_done(task, doubts)
            self.final.look_back(task)
        return doubts

    def _finish_list(self, session: Session) -> Session:
        """Every task can be done with the final pass still to make, as after an undo's redo."""
        if session.state == "ended" or not session.all_done:
            return session
        refuse_if_protected_changed(self.project, session, self.task_id)
        session = self._pass_over_done_tasks()
        if session.state != "ended" and session.all_done:
            raise AgentguardError(
                "\n\n".join([*self.failures, "Fix the cause, and run this again."])
            )
        return session

    def _pass_over_done_tasks(self) -> Session:
        self.final = Pass(self.checker)
        self.final.run()
        self.final.look_back()
        with changing(self.project, self.session_id) as session:
            self.final.conclude(session)
        return session

    def _is_last(self, session: Session) -> bool:
        tasks = [
            replace(task, status="done") if task.id == self.task_id else task
            for task in session.tasks
        ]
        return not working_order(tasks)

    def _refuse_if_not_ready(self, session: Session) -> None:
        session.require_live()
        editing.refuse_if_skipped(session.task(self.task_id))
        undone = {each.id for each in session.tasks if each.status != "done"}
        if needs := [need for need in session.task(self.task_id).needs if need in undone]:
            first = f"Task {self.task_id} stays open: close {listed(needs)} first."
            raise AgentguardError("\n\n".join([*self.failures, first]))
