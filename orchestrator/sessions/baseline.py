"""`session check`: the open tasks' checks before the work, and the done tasks' again."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import inf

from ...state.checkpoints import merging
from ...state.checkpoints.store import Checkpoints
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.changes import changing
from ...state.sessions.final_files import files_now, work_between
from ...state.sessions.session import Session
from ...state.sessions.tasks import CheckResult, Task, working_order
from ...state.text import count, listed, one_line
from ...state.times import format_duration
from ..workspace.questions import branch_to_take
from .checking import Checker, Say, Stop
from .checks import CheckStopped, timeouts
from .final_pass import Pass, reopen_broken

_CANNOT_START = (126, 127)


def baseline(
    project: Project,
    session_id: str,
    say: Say,
    seconds: float | None = None,
    stop: Stop | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """At a start, within `seconds`. What has been tried before is not tried again."""
    session = store.load(project, session_id)
    untried = [task for task in session.tasks if task.status == "open" and task.baseline is None]
    carried = [task for task in session.tasks if task.done_before]
    is_new = not any(task.attempts for task in session.tasks)
    trial = _Trial(Checker(project, session_id, say, stop, env), session, is_start=is_new)
    trial.run([*untried, *(carried if is_new else [])], seconds or inf, with_list=is_new)


def check(project: Project, session_id: str, say: Say) -> bool:
    """Whether every done task's check still passes."""
    session = store.load(project, session_id)
    _refuse_without_the_work(project, session)
    checker = Checker(project, session_id, say)
    trial = _Trial(checker, session, is_start=False)
    done = [task for task in session.tasks if task.status == "done"]
    still_open = [
        task for task in session.tasks if task.status == "open" and session.state != "ended"
    ]
    if not session.work.has_checks:
        say("No task has a check.")
    # While an agent is at work, these are not the final files.
    is_going_on = (
        session.state != "ended" and working_order(session.tasks) and session.stopped_at is None
    )
    if is_going_on or not done:
        trial.run([*still_open, *done], inf, with_list=not done)
        return not trial.reopened
    trial.run(still_open, inf, with_list=False)
    final = Pass(checker)
    final.run(trial.results)
    final.look_back()
    with changing(project, session_id) as session:
        final.conclude(session)
        was_complete = (session.state, session.outcome) == ("ended", "complete")
        if was_complete and not final.is_green(session):
            session.outcome, session.outcome_detail = (
                "needs_you",
                "A check that had passed fails now.",
            )
    for line in final.failures or ["The check of every done task passes."]:
        say(line)
    return not final.reopened and not (session.all_done and final.failures)


def is_before_work(project: Project, session: Session) -> bool:
    """Whether no file has changed since the start, or since the last task was closed."""
    if session.pictures is None or session.lanes:
        return True
    now = _checkpoint(project, session)
    # A second night begins its first task's change before the start, with work left half done.
    is_new = not any(task.changes for task in session.tasks)
    with suppress(AgentguardError, OSError):
        for then in {session.pictures.latest, *[session.pictures.start] * is_new} if now else ():
            if set(work_between(project, session.id, then, now or then)) <= {session.source.path}:
                return True
    return False


def _checkpoint(project: Project, session: Session) -> str | None:
    with suppress(AgentguardError, OSError):
        return files_now(project, session.id).tree
    return None


class _Trial:
    def __init__(self, checker: Checker, session: Session, is_start: bool) -> None:
        self.checker, self.session, self.is_start = checker, session, is_start
        self.project, self.say = checker.project, checker.say
        self.results: dict[str, CheckResult] = {}
        self.reopened: list[str] = []

    def run(self, tasks: list[Task], seconds: float, with_list: bool) -> None:
        wanted = (*(task.verify for task in tasks), self.session.work.verify if with_list else None)
        commands = list(dict.fromkeys(filter(None, wanted)))
        if not commands:
            return
        is_untouched = is_before_work(self.project, self.session)
        # What the checks write is not the first task's work. An agent's edits meanwhile would be.
        is_alone = self.is_start or not self.session.workers
        in_root = self.project.checkout == self.project.root and not self.session.lanes
        settles = is_alone and in_root and self.session.pictures
        before = _checkpoint(self.project, self.session) if settles else None
        self._run_within(commands, seconds)
        after = _checkpoint(self.project, self.session) if before else None
        with changing(self.project, self.session.id) as session:
            lines = list(self._record(session, {task.id for task in tasks}, is_untouched))
            if before and after and before != after and (pictures := session.pictures):
                checkpoints = Checkpoints(self.project, session.id)
                pictures.latest = merging.carry(checkpoints, before, after, pictures.latest)
                pictures.left = pictures.left and merging.carry(
                    checkpoints, before, after, pictures.left
                )
        for line in lines:
            self.say(line)
        if untried := [
            task.id for task in tasks if task.verify and task.verify not in self.results
        ]:
            self.say(
                f"Not tried in the time there was: the check of {listed(untried)}. "
                "`agentguard session check` has no such limit."
            )

    def _run_within(self, commands: list[str], seconds: float) -> None:
        deadline, limits = time.monotonic() + seconds, timeouts(self.session)
        if seconds < inf:
            self.say(f"Trying the checks first, for at most {format_duration(seconds)}.")
        for command in commands:
            if (left := deadline - time.monotonic()) <= 0:
                return
            try:
                result = self.checker.run(command, min(left, limits[command]))
            except CheckStopped:
                if self.checker.stop is None:
                    raise
                return
            if result.exit_code is not None or limits[command] <= left:
                self.results[command] = result

    def _record(self, session: Session, ids: set[str], is_untouched: bool) -> Iterator[str]:
        by_check: dict[str | None, list[Task]] = {}
        for task in session.tasks:
            by_check.setdefault(task.verify if task.id in ids else None, []).append(task)
        failing = 0
        for command, result in self.results.items():
            self.checker.log(session, result, final=False, baseline=True)
            done = [task for task in by_check.get(command, []) if task.status == "done"]
            to_do = [task for task in by_check.get(command, []) if task.status == "open"]
            for task in to_do:
                # Once there is work, a pass may be its doing.
                if task.baseline is None and (is_untouched or not result.passed):
                    task.baseline = "passed" if result.passed else "failed"
            for task in done:
                task.last_check = result
            if done and not result.passed:
                self.reopened += (task.id for task in done)
                yield reopen_broken(session, done, result)
            if command == session.work.verify and session.lanes and result.passed:
                session.branch_is_green = True
            failing += len(to_do) * (not result.passed)
            yield from _warnings(result, to_do)
        if failing:
            yield f"Not passing yet, as expected before the work: {count(failing, 'open task')}."


def _warnings(result: CheckResult, tasks: list[Task]) -> Iterator[str]:
    ids = listed([f"[{task.id}] {one_line(task.title, 40)}" for task in tasks], 5)
    check = f"`{one_line(result.command, 80)}`" + (f", the check of {ids}," if ids else "")
    if result.exit_code in _CANNOT_START:
        yield f"Warning: {check} cannot start: {one_line(result.output[-300:])}"
    elif result.exit_code is None:
        yield f"Warning: {check} timed out after {format_duration(result.seconds)}."
    elif result.passed and any(task.baseline == "passed" for task in tasks):
        yield (
            f"Warning: {check} already passes. Unless the work brings a test of its own, "
            "it will show only that nothing broke."
        )
    elif result.passed and tasks:
        yield f"{check} passes now."


def _refuse_without_the_work(project: Project, session: Session) -> None:
    """A night of lanes leaves its work on a branch, and the checkout as it was."""
    if not session.lanes:
        return
    if activity.is_supervised(project, session.id):
        raise AgentguardError("`agentguard run` is at work, and checks each task as it lands.")
    if branch_to_take(project, session):
        raise AgentguardError(
            f"The session's work is on the branch {session.branch}, and not in this checkout. "
            "Merge it or switch to it, then run this again."
        )
