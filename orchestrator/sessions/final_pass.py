"""The final pass: every done task's check once more, on the files as they now are."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import replace

from ...hooks.conversation import wrap_up
from ...state import git
from ...state.checkpoints import protect
from ...state.project import Project
from ...state.sessions import store
from ...state.sessions.changes import changing
from ...state.sessions.final_files import Files, files_now, work_between
from ...state.sessions.proof import Doubt, FinalPass
from ...state.sessions.session import Session
from ...state.sessions.tasks import CheckResult, Task
from ...state.text import listed
from ..proof.doubts import Doubter
from ..proof.ignored import ignored_digest
from .checking import Checker, Say, Stop
from .checks import failure_text, timeouts
from .editing import reopen

# The files are looked at again only after a check that took this many times as long as a look.
_WORTH_A_LOOK = 20


def final_pass(
    project: Project,
    session_id: str,
    say: Say,
    stop: Stop | None = None,
    env: Mapping[str, str] | None = None,
) -> Session:
    """The supervisor's own. A complete session that it finds broken is live again."""
    rechecking = Pass(Checker(project, session_id, say, stop, env))
    rechecking.run()
    rechecking.look_back()
    with changing(project, session_id) as session:
        was_complete = (session.state, session.outcome) == ("ended", "complete")
        if was_complete and not rechecking.is_green(session):
            session.state, session.ended_at, session.outcome = "running", None, None
            session.outcome_detail = None
        rechecking.conclude(session)
    for line in rechecking.failures:
        say(line)
    return session


class Pass:
    """First `run`, then `look_back`, and then `conclude` in the caller's transaction."""

    def __init__(self, checker: Checker, closing: str | None = None) -> None:
        """`closing` is a task that is not done yet, but will be if its check passes."""
        self.checker, self.closing = checker, closing
        self.project, self.session_id = checker.project, checker.session_id
        self.results: dict[str, CheckResult] = {}
        self.passed: set[str] = set()
        self.reopened: list[str] = []
        self.failures: list[str] = []
        self.doubts: dict[str, list[Doubt]] = {}
        self._look()

    def run(self, known: Mapping[str, CheckResult] | None = None) -> None:
        """`known` has the results that were just had on these files."""
        self.passed = self._passed_before_the_cut() if self.checker.task_id else set()
        before = self.files
        self._run_due(known or {})
        if self._look_again(before) and not self.failures:
            self.run_once_more()

    def run_once_more(self) -> None:
        self.checker.say("Files changed while the final pass ran, so it is run once more.")
        self.passed, self.results = set(), {}
        self._run_due({})
        self._look()

    def follow_commit(self) -> None:
        """A git hook may have rewritten files as they were committed."""
        if self._look_again(self.files):
            self.run_once_more()

    def due(self, session: Session) -> list[str]:
        own = session.task(self.closing).verify if self.closing else None
        done = (task.verify for task in session.tasks if task.status == "done")
        # A worker that has a task to mend comes by here again.
        is_early = self.closing and self.reopened
        commands = dict.fromkeys((own, *done, None if is_early else session.work.verify))
        return [
            each
            for each in commands
            if each and each not in self.passed and each not in self.results
        ]

    def is_green(self, session: Session) -> bool:
        return session.all_done and session.work.verify in (None, *self.passed)

    def look_back(self, closed: Task | None = None) -> None:
        """Finds the doubts that only the final files show. `closed` is about to be recorded."""
        session = store.load(self.project, self.session_id)
        if closed:
            session.work.tasks = [
                closed if task.id == closed.id else task for task in session.tasks
            ]
        tree = self.files.tree
        self.doubts = Doubter(self.project, session).of_night(tree) if tree else {}
        of_all = [
            *self._of_protected(session),
            *filter(None, [elsewhere(self.project, session, self.files)]),
        ]
        for task in session.tasks:
            if task.status == "done" and task.verify:
                found = (
                    *self.doubts.get(task.id, []),
                    *self.checker.doubts.get(task.verify, []),
                    *of_all,
                )
                self.doubts[task.id] = [replace(each, from_final_pass=True) for each in found]

    def conclude(self, session: Session) -> None:
        for task in session.tasks:
            if task.status == "done" and task.verify in self.passed:
                task.verified = True
                task.doubts = _renewed(task.doubts, self.doubts.get(task.id, []))
        in_root = self.project.checkout == self.project.root or session.lanes
        session.final_pass = FinalPass(
            self.files.fingerprint,
            sorted(self.passed),
            finished=True,
            tree=self.files.tree,
            checkout=None if in_root else self.project.checkout,
        )
        if session.state != "ended" and self.is_green(session) and not self.due(session):
            session.end("complete")
        session.restate_outcome()
        if not session.lanes:
            may_go_on = self.checker.task_id or session.state != "ended"
            (wrap_up.watch if may_go_on else wrap_up.forget)(self.project, session)

    def _run_due(self, known: Mapping[str, CheckResult]) -> None:
        session = store.load(self.project, self.session_id)
        limits = timeouts(session)
        own = session.task(self.closing).verify if self.closing else None
        # The list is looked at afresh each time, because others may close or reopen tasks.
        while due := self.due(session):
            command = due[0]
            limit = limits.get(command) or timeouts(session)[command]
            result = known.get(command) or self.checker.run(command, limit, final=True)
            if (
                result.passed
                and self.checker.task_id
                and result.seconds > _WORTH_A_LOOK * self.look_seconds
            ):
                self._look()
            with changing(self.project, self.session_id) as session:
                self.checker.log(session, result, final=True)
                self._record(session, result)
            if command == own and not result.passed:
                return

    def _record(self, session: Session, result: CheckResult) -> None:
        command = result.command
        self.results[command] = result
        done = [task for task in session.tasks if task.status == "done" and task.verify == command]
        closing = [
            task for task in session.tasks if task.id == self.closing and task.verify == command
        ]
        for task in (*done, *closing):
            task.last_check = result
        if command == session.work.verify:
            session.last_check = result
        if result.passed:
            self.passed.add(command)
        elif done:
            self.reopened += (task.id for task in done)
            self.failures.append(reopen_broken(session, done, result))
        elif not closing:
            self.failures.append(f"The list's own check fails. {failure_text(result)}")
        # Only a pass that was cut off goes on later. One that has failed starts over.
        if not all(each.passed for each in self.results.values()):
            session.final_pass = None
        elif self.checker.task_id:
            plainly = sorted(each for each in self.passed if not self.checker.doubts.get(each))
            session.final_pass = FinalPass(self.files.fingerprint, plainly, ignored=self.ignored)

    def _look(self) -> None:
        started = time.monotonic()
        self.files = files_now(self.project, self.session_id)
        self.ignored = ignored_digest(self.project.checkout) if self.checker.task_id else None
        self.look_seconds = time.monotonic() - started

    def _look_again(self, before: Files) -> bool:
        """Whether a tracked file has changed. A check may write other files, every time."""
        self._look()
        if not (self.results and before.tree and self.files.tree):
            return False
        changed = work_between(self.project, self.session_id, before.tree, self.files.tree)
        return bool(changed) and not set(changed).isdisjoint(
            git.tracked_files(self.project.checkout)
        )

    def _passed_before_the_cut(self) -> set[str]:
        earlier = store.load(self.project, self.session_id).final_pass
        if not earlier or earlier.finished:
            return set()
        if (earlier.fingerprint, earlier.ignored) != (self.files.fingerprint, self.ignored):
            return set()
        self.checker.say("No file has changed, so the final pass goes on from where it stopped.")
        return set(earlier.passed)

    def _of_protected(self, session: Session) -> list[Doubt]:
        """A worker cannot close a task over a changed protected file, but it can leave one."""
        if not session.work.protect or self.closing:
            return []
        detail = "This protected file was not as at the start when the check was run again."
        changed = protect.changed_if_known(self.project, session.id)
        return [Doubt("check_changed", detail, name) for name in changed[:3]]


def _renewed(doubts: list[Doubt], found: list[Doubt]) -> list[Doubt]:
    """What an earlier pass found, and where the work lies, this pass knows better."""
    own = [each for each in doubts if not each.from_final_pass and each.kind != "other_worktree"]
    known = {(each.kind, each.file) for each in own}
    return own + [each for each in found if (each.kind, each.file) not in known]


def reopen_broken(session: Session, tasks: list[Task], result: CheckResult) -> str:
    for task in tasks:
        task.baseline = "failed" if task.done_before else task.baseline
        reopen(session, task, regression=True)
    ids = listed([task.id for task in tasks])
    return f"Reopened, as the check fails now: {ids}. {failure_text(result)}"


def elsewhere(project: Project, session: Session, files: Files) -> Doubt | None:
    """If the caller's files are those of another worktree, and not the ones the user will find."""
    if session.lanes or project.checkout == project.root:
        return None
    in_root = files_now(Project(project.root), session.id).tree
    if in_root and files.tree and not work_between(project, session.id, in_root, files.tree):
        return None
    place = os.path.relpath(project.checkout, project.root)
    return Doubt(
        "other_worktree",
        f"It was checked in the worktree {place}, whose files differ from this checkout's. "
        "Merge that work, then run `agentguard session check`.",
    )
