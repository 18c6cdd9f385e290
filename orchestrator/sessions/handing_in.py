"""`task done`, `block` and `next` under lanes. Only the merge queue makes a task done there."""

from __future__ import annotations

import time
from collections.abc import Callable

from ...hooks.conversation import lanes
from ...hooks.conversation.brief import Commands
from ...state import locks
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.changes import changing
from ...state.sessions.session import RunningCheck, Session
from ...state.sessions.tasks import CheckResult, Task
from ...state.sessions.workers import Worker
from ...state.text import one_line
from . import editing
from .checks import failure_text, run_check, timeout_of
from .closing import refuse_if_protected_changed

MOST_FAILED_CHECKS = 8


def done(
    project: Project,
    session_id: str,
    task_id: str,
    note: str | None,
    say: Callable[[str], None],
    pulse: Callable[[], None],
) -> list[str]:
    """The check runs here first, where the agent can mend a failure at once."""
    store.load(project, session_id).task(task_id)
    with locks.holding(activity.check_lock(project, session_id, task_id), patience=-1):
        with changing(project, session_id) as session:
            worker, task = _own(project, session, task_id)
            if note:
                editing.add_note(project, session, task, note)
            if lanes.is_settled(worker, session):
                return [f"Task {task.id} is closed already. {lanes.STOP_NOW}"]
            refuse_if_protected_changed(project, session, task.id)
            task.attempts += 1
            if not task.verify:
                return _hand_in(session, worker)
            session.checks.append(RunningCheck(task.id, task.verify, time.time()))
        say(f"Check: {one_line(task.verify)}")
        timeout = timeout_of(session, task.verify)
        result = run_check(task.verify, project.checkout, timeout, say=say, pulse=pulse)
        with changing(project, session_id) as session:
            worker, task = _own(project, session, task_id)
            _record(session, worker, task, result)
            if result.passed:
                return _hand_in(session, worker)
            refusal = _after_failure(project, session, worker, task, result)
    raise AgentguardError(refusal)


def block(project: Project, session_id: str, task_id: str, reason: str) -> list[str]:
    with changing(project, session_id) as session:
        session.require_live()
        worker = session.worker_in(project) and _own(project, session, task_id)[0]
        editing.block(project, session, session.task(task_id), reason, None)
        if (lane := session.worker_on(task_id)) and lane.landing:
            lane.landing.handed_in = False
    return [f"Task {task_id} is blocked." + f" {lanes.STOP_NOW}" * bool(worker)]


def next_task(project: Project, session_id: str) -> list[str]:
    session = store.load(project, session_id)
    if worker := session.worker_in(project):
        return [lanes.brief(worker, session, Commands(project, session_id))]
    return ["`agentguard run` gives out this session's tasks. `agentguard task list` shows them."]


def _own(project: Project, session: Session, task_id: str) -> tuple[Worker, Task]:
    session.require_live()
    task, worker = session.task(task_id), session.worker_in(project)
    if not worker:
        raise AgentguardError(
            f"Session {session.id} works in lanes, so a task is closed from its own worktree. "
            f"To set this one aside, run `agentguard task skip {one_line(task_id)}`."
        )
    if worker.task != task_id:
        raise AgentguardError(f"Task {task_id} is not yours. You work only on task {worker.task}.")
    return worker, task


def _record(session: Session, worker: Worker, task: Task, result: CheckResult) -> None:
    task.last_check = result
    session.checks = [check for check in session.checks if check.task != task.id]
    session.log("check", task=task.id, lane=worker.lane, **result.for_the_journal())


def _hand_in(session: Session, worker: Worker) -> list[str]:
    assert worker.landing
    worker.landing.handed_in = True
    session.log("handed_in", task=worker.task, lane=worker.lane)
    return [f"Task {worker.task} is handed in, and agentguard will merge it. {lanes.STOP_NOW}"]


def _after_failure(
    project: Project, session: Session, worker: Worker, task: Task, result: CheckResult
) -> str:
    assert worker.landing
    worker.landing.failed_checks += 1
    if worker.landing.failed_checks >= MOST_FAILED_CHECKS:
        reason = f"Its check failed {MOST_FAILED_CHECKS} times. {failure_text(result)}"
        editing.block(project, session, task, reason, None)
        return f"Task {task.id} is now blocked. {reason}\n\n{lanes.STOP_NOW}"
    block = Commands(project, session.id).task("block", task.id, '--reason "what stops you"')
    return (
        f"Task {task.id} stays open. {failure_text(result)}\n\nFix the cause and close the task "
        f"again. If you cannot:\n  {block}"
    )
