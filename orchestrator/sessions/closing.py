"""`task done`: run the checks, then close the task. No lock on state is held while one runs."""

from __future__ import annotations

import time
from collections.abc import Callable

from ...hooks.conversation.brief import Commands
from ...state import git, locks
from ...state.checkpoints import protect
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.changes import changing
from ...state.sessions.proof import FinalPass
from ...state.sessions.session import RunningCheck, Session
from ...state.sessions.tasks import DEFAULT_CHECK_TIMEOUT, CheckResult, Task
from ...state.text import listed, one_line
from ...state.times import format_duration
from .checks import fingerprint, run_check
from .editing import add_note, reopen


class Closing:
    """One attempt to close one task. A refusal or a failed check is raised as an error."""

    def __init__(
        self, project: Project, session_id: str, task_id: str, say: Callable[[str], None]
    ) -> None:
        self.project, self.session_id, self.task_id, self.say = project, session_id, task_id, say
        self.commands = Commands(project, session_id)
        self.results: dict[str, CheckResult] = {}
        self.passed: set[str] = set()
        self.in_final_pass = False
        self.tracked_at_start: str | None = None
        self.regressions: list[str] = []

    def close(self, note: str | None) -> Session:
        store.load(self.project, self.session_id).task(self.task_id)
        lock = activity.check_lock(self.project, self.session_id, self.task_id)
        if locks.is_held(lock):
            self.say(f"A check of task {self.task_id} is already running. Waiting for it…")
        with locks.holding(lock, patience=-1):
            first = True
            # Each round looks at the list afresh, because others may close or reopen tasks.
            while True:
                with changing(self.project, self.session_id) as session:
                    task = session.task(self.task_id)
                    if task.status == "done":
                        self.say(f"Task {task.id} was done already.")
                        return session
                    self._refuse_if_not_ready(session, task)
                    if first:
                        task.attempts += 1
                        if note:
                            add_note(session, task, note)
                    due = self._next_check(session, task)
                    if due is None:
                        self._finish(session, task)
                        return session
                    session.checks = self._other_checks(session)
                    session.checks.append(RunningCheck(task.id, due[0], time.time()))
                first = False
                self._run(*due)

    def _refuse_if_not_ready(self, session: Session, task: Task) -> None:
        session.require_live()
        undone = {each.id for each in session.tasks if each.status != "done"}
        if needs := [need for need in task.needs if need in undone]:
            raise AgentguardError(
                "\n\n".join(
                    [*self.regressions, f"Task {task.id} stays open: close {listed(needs)} first."]
                )
            )
        if session.work.protect and (changed := protect.changed_files(self.project, session.id)):
            raise AgentguardError(
                f"Task {task.id} stays open, because protected files have changed: "
                f"{listed(changed)}. Put them back as they were, then close it again:\n"
                f"  {self.commands.task('restore')}"
            )

    def _next_check(self, session: Session, task: Task) -> tuple[str, float] | None:
        """The next command to run, with its timeout."""
        others = [each for each in session.tasks if each is not task]
        is_last = all(each.status == "done" for each in others)
        if is_last and not self.in_final_pass:
            # A pass made while others were still at work says nothing of the final files.
            self.in_final_pass, self.passed = True, self._passed_before(session)
            self.tracked_at_start = fingerprint(self.project.checkout, tracked_only=True)
        default = session.work.timeout or DEFAULT_CHECK_TIMEOUT
        checks = [(each.verify, each.timeout or default) for each in (task, *others)]
        due = [*checks, (session.work.verify, default)] if is_last else checks[:1]
        for command, _ in due:
            if command and command not in self.passed:
                return command, max(timeout for other, timeout in due if other == command)
        if is_last and self.passed and self._files_changed_meanwhile():
            self.say("Files changed while the final pass ran, so it is run once more.")
            self.passed.clear()
            return self._next_check(session, task)
        return None

    def _files_changed_meanwhile(self) -> bool:
        """Asked once, and of tracked files only: a check may write some itself, every time."""
        before, self.tracked_at_start = self.tracked_at_start, None
        return before not in (None, fingerprint(self.project.checkout, tracked_only=True))

    def _passed_before(self, session: Session) -> set[str]:
        earlier = session.final_pass
        if not earlier or earlier.fingerprint != fingerprint(self.project.checkout):
            return set()
        self.say("No file has changed, so the final pass goes on from where it stopped.")
        return set(earlier.passed)

    def _run(self, command: str, timeout: float) -> None:
        self.say(f"{'Final pass' if self.in_final_pass else 'Check'}: {one_line(command)}")
        result = self.results[command] = run_check(command, self.project.checkout, timeout)
        files = fingerprint(self.project.checkout) if self.in_final_pass and result.passed else None
        with changing(self.project, self.session_id) as session:
            session.require_live()
            session.checks = self._other_checks(session)
            session.log(
                "check",
                task=self.task_id,
                command=command,
                exit_code=result.exit_code,
                seconds=result.seconds,
                commit=result.commit,
                final=self.in_final_pass,
            )
            keeps_task_open = self._record(session, result)
            if files:
                session.final_pass = FinalPass(files, sorted(self.passed))
        if keeps_task_open:
            block = self.commands.task("block", self.task_id, '--reason "what stops you"')
            raise AgentguardError(
                f"Task {self.task_id} stays open. {_failure(result)}\n\nFix the cause and close "
                f"the task again. If you cannot:\n  {block}"
            )

    def _record(self, session: Session, result: CheckResult) -> bool:
        """Give the result to each task whose check it is. True if this task must stay open."""
        task, command = session.task(self.task_id), result.command
        rechecked = [
            each
            for each in session.tasks
            if self.in_final_pass and each.status == "done" and each.verify == command
        ]
        for each in rechecked:
            each.last_check = result
        if command == task.verify:
            task.last_check = result
        if command == session.work.verify:
            session.last_check = result
        if result.passed:
            self.passed.add(command)
            return False
        session.final_pass = None if rechecked else session.final_pass
        for each in rechecked:
            reopen(session, each, regression=True)
        if rechecked:
            ids = listed([each.id for each in rechecked])
            self.regressions.append(f"Reopened, as the check fails now: {ids}. {_failure(result)}")
        return command in (task.verify, session.work.verify) or not rechecked

    def _finish(self, session: Session, task: Task) -> None:
        task.status, task.blocked_reason, task.closed_at = "done", None, time.time()
        task.verified = task.verify is not None
        commit, branch = (
            git.head_commit(self.project.checkout),
            git.current_branch(self.project.root),
        )
        session.log("task_done", task=task.id, verified=task.verified, commit=commit, branch=branch)
        session.made_progress()
        if session.all_done:
            for each in session.tasks:
                each.verified = each.verify is not None
            session.end("complete")

    def _other_checks(self, session: Session) -> list[RunningCheck]:
        return [check for check in session.checks if check.task != self.task_id]


def _failure(result: CheckResult) -> str:
    how = (
        f"timed out after {format_duration(result.seconds)}"
        if result.exit_code is None
        else f"failed with exit code {result.exit_code}"
    )
    ending = f" Its output ends:\n{result.output}" if result.output else ""
    return f"`{one_line(result.command)}` {how}.{ending}"
