"""The user steers: a message, an answer, a skip, a reopening. Each returns what to tell them."""

from __future__ import annotations

import time

from ...hooks.conversation.brief import note_line
from ...hooks.conversation.lanes import STOP_NOW
from ...state import git
from ...state.checkpoints import users_files
from ...state.errors import AgentguardError
from ...state.masking import without_secrets
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.tasks import Note, Task, held_ids, working_order
from ...state.text import count, listed, one_line
from ..workspace import keeping
from . import editing
from .checking import Say
from .final_pass import final_pass
from .finding import called_by, readable_sessions

LONGEST_MESSAGE = 2000
MOST_MESSAGES = 200


def say(project: Project, session_id: str, text: str) -> str:
    text = without_secrets(editing.checked(text, "The message", LONGEST_MESSAGE), project)
    with changing(project, session_id) as session:
        if session.state == "ended":
            raise AgentguardError(
                f"Session {session_id} has ended, so no agent would hear this. For the next one, "
                "write it in the task file."
            )
        if len(session.messages) >= MOST_MESSAGES:
            raise AgentguardError(f"A session takes at most {MOST_MESSAGES} messages.")
        session.messages.append(Note(text, time.time(), "user"))
        session.log("said", text=text)
        _tell(session, f"The user says: {text}")
    if session.at_work and activity.is_working(project, session):
        who = "Each worker" if session.lanes else "The agent"
        return f"{who} hears this after its next tool call. It stays in later briefs."
    return "No agent is at work now. The next one to work on the session hears this."


def answer(project: Project, session_id: str, task_id: str, text: str) -> list[str]:
    text = without_secrets(editing.checked(text, "The answer"), project)
    with changing(project, session_id) as session:
        task = _task_to_steer(project, session, task_id)
        if task.status != "blocked":
            raise AgentguardError(
                f"Task {task.id} is {task.status}, so it has no question. To add to what it says: "
                f"`agentguard task note {task.id} TEXT`."
            )
        note = Note(text, time.time(), "user", question=task.blocked_reason)
        task.notes.append(note)
        session.log("task_answered", task=task.id)
        _open_again(session, task, note)
    return [f"Task {task.id} has your answer, and is open again.", _who_takes_it(project, session)]


def reopen(project: Project, session_id: str, task_id: str) -> list[str]:
    by_user = called_by() == "user"
    with changing(project, session_id) as session:
        task = session.task(task_id)
        if task.status == "open":
            session.require_live()
        elif not by_user:
            session.require_live()
            editing.refuse_if_skipped(task)
            editing.reopen(session, task)
        else:
            if not task.skipped:
                session.require_live()
            _open_again(session, _task_to_steer(project, session, task_id))
    return [f"Task {task_id} is open.", *[_who_takes_it(project, session)] * by_user]


def skip(project: Project, session_id: str, task_id: str, reason: str | None, show: Say) -> None:
    why = reason and without_secrets(editing.checked(reason, "The reason"), project)
    with changing(project, session_id) as session:
        task = _task_to_steer(project, session, task_id)
        if task.status == "done":
            raise AgentguardError(
                f"Task {task.id} is done. To take its work out: `agentguard task undo {task.id}`."
            )
        was_held = held_ids(session.tasks)
        was_in_hand = _is_in_hand(session, task)
        _mark_skipped(project, session, task, why)
        _tell(session, _news_of_skip(session, task, was_in_hand), task)
    show(f"Task {task.id} is skipped until you run `agentguard task reopen {task.id}`.")
    if held := held_ids(session.tasks) - was_held:
        ids = [each.id for each in session.tasks if each.id in held]
        show(f"It holds {count(len(ids), 'task')} that cannot go on without it: {listed(ids)}.")
    if was_in_hand:
        for line in _set_work_aside(Project(project.root), session_id, task_id):
            show(line)
    _recheck_if_that_was_the_last(project, store.load(project, session_id), show)


def _news_of_skip(session: Session, task: Task, was_in_hand: bool) -> str:
    news = f"The user has skipped {_named(task)}. Do no more work on it, and do not close it."
    if session.lanes:
        return f"{news} {STOP_NOW}"
    if was_in_hand and session.work.commit:
        return f"{news} What you had changed for it is taken out of your files."
    return news


def _mark_skipped(project: Project, session: Session, task: Task, why: str | None) -> None:
    if task.status == "open":
        task.closed_at, session.final_pass = time.time(), None
        session.most_closed += 1  # It is not the agent's progress.
    elif not task.skipped:
        task.notes.append(Note(f"Was blocked: {task.blocked_reason}", session.started_at))
    task.status, task.skipped = "blocked", True
    task.blocked_reason = why or "Skipped by the user."
    if (worker := session.worker_on(task.id)) and worker.landing:
        worker.landing.handed_in = False
    session.log("task_skipped", task=task.id, commit=git.head_commit(project.root))
    session.restate_outcome()


def _is_in_hand(session: Session, task: Task) -> bool:
    """Whether what has changed in the user's checkout since the last close is this task's work."""
    if session.state == "ended" or session.lanes:
        return False
    has_begun = any(not worker.provisional for worker in session.workers)
    return has_begun and working_order(session.tasks)[:1] == [task]


def _set_work_aside(project: Project, session_id: str, task_id: str) -> list[str]:
    """What the user has changed since the agent stopped is not the task's work."""
    with changing(project, session_id) as session:
        agent_has_left = bool(session.pictures and session.pictures.left)
        users_files.worker_back(project, session_id, session.pictures)
    try:
        return keeping.set_aside(project, session_id, task_id)
    finally:
        if agent_has_left:
            with changing(project, session_id) as session:
                users_files.worker_left(project, session_id, session.pictures)


def _recheck_if_that_was_the_last(project: Project, session: Session, show: Say) -> None:
    """No `task done` is to come that would make the final pass. `run` makes its own."""
    is_due = session.state != "ended" and not (session.final_pass or working_order(session.tasks))
    has_checks = session.work.verify or any(task.verified for task in session.tasks)
    if is_due and has_checks and not (session.lanes or activity.is_supervised(project, session.id)):
        show("No task is left to work on, so the done tasks are checked once more.")
        final_pass(Project(project.root), session.id, show)
        with changing(project, session.id) as session:
            session.restate_outcome()


def _task_to_steer(project: Project, session: Session, task_id: str) -> Task:
    """In an ended session a change counts for the next, so only if none has followed it."""
    task = session.task(task_id)
    if session.state == "ended":
        later = [each for each in project.session_ids() if each > session.id]
        for other in readable_sessions(project, [], later):
            if (other.source.path, other.source.tag) == (session.source.path, session.source.tag):
                raise AgentguardError(
                    f"Session {session.id} has ended, and session {other.id} has taken over its "
                    f"task file. Use --session {other.id}."
                )
    return task


def _open_again(session: Session, task: Task, answer: Note | None = None) -> None:
    if task.skipped or answer:  # The agent has something new to do, so closing it is progress.
        session.most_closed = min(session.most_closed, session.closed - 1)
    editing.reopen(session, task)
    if session.state == "ended":
        return
    session.active_at = time.time()  # The next prompt is then no idle chat after a long silence.
    session.alerted.clear()
    session.restate_outcome()
    when = "Go on with it." if session.lanes else "Take it up after the task that you are on."
    news = f"The user has reopened {_named(task)}. {when}"
    _tell(session, f"{news}\n{note_line(answer, 4000)}" if answer else news, task)


def _tell(session: Session, text: str, about: Task | None = None) -> None:
    """In lanes, news of a task is only for its own worker."""
    for worker in session.at_work:
        if about is None or worker.task in (None, about.id):
            worker.unheard.append(text)


def _named(task: Task) -> str:
    return f"task [{task.id}] {one_line(task.title)}"


def _who_takes_it(project: Project, session: Session) -> str:
    if session.state == "ended":
        return f"This session has ended. The next one of {session.source.path} takes it up."
    if session.state == "paused":
        return "The session is paused: `agentguard session resume` or `agentguard run` goes on."
    if activity.is_supervised(project, session.id):
        return "The run picks it up."
    if session.state == "waiting":
        return "The conversation that takes the session works on it."
    if activity.is_working(project, session):
        return "The agent hears of it after its next tool call."
    how = "run" if session.headless else "prompt its conversation, or run"
    return f"No agent is at work. To go on, {how} `agentguard run`."
