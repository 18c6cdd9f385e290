"""The changes that an agent or the user may make to a task list, apart from closing a task."""

from __future__ import annotations

import os
import time

from ...state.errors import AgentguardError
from ...state.masking import without_secrets
from ...state.project import Project
from ...state.sessions.activity import RUN_VARIABLE
from ...state.sessions.session import Session
from ...state.sessions.tasks import Note, Task
from .finding import called_by

MOST_ADDED_TASKS = 50
LONGEST_TEXT = 10_000


def block(project: Project, session: Session, task: Task, reason: str, commit: str | None) -> None:
    if task.status == "done":
        raise AgentguardError(f"Task {task.id} is done. Reopen it first, if it is not.")
    refuse_if_skipped(task)
    was_open = task.status == "open"
    task.status, task.closed_at = "blocked", time.time()
    task.blocked_reason = without_secrets(checked(reason, "The reason"), project)
    session.log("task_blocked", task=task.id, reason=task.blocked_reason, commit=commit)
    if was_open:
        session.final_pass = None
        session.made_progress()
        (session.untold if _is_cut_off(session) else session.new_questions).append(task.id)


def refuse_if_skipped(task: Task) -> None:
    if task.skipped:
        raise AgentguardError(
            f"The user has skipped task {task.id}, and only they can reopen it, from a terminal. "
            "Go on with the other tasks."
        )


def add_note(project: Project, session: Session, task: Task, text: str) -> None:
    text = without_secrets(checked(text, "The note"), project)
    task.notes.append(Note(text, time.time(), called_by()))
    session.log("task_noted", task=task.id)


def add_task(session: Session, title: str) -> Task:
    if session.tasks_added >= MOST_ADDED_TASKS:
        raise AgentguardError(
            f"A session takes at most {MOST_ADDED_TASKS} added tasks. "
            "Write further ideas in a note on the current task."
        )
    task = Task(session.new_id(), checked(title, "The title"), origin=called_by())
    session.tasks.append(task)
    session.tasks_added += 1
    session.log("task_added", task=task.id)
    session.restate_outcome()
    return task


def reopen(session: Session, task: Task, regression: bool = False) -> None:
    task.reopen()
    session.log("task_reopened", task=task.id, regression=regression)


def _is_cut_off(session: Session) -> bool:
    """Inside a host's sandbox `notify` has no network. The hook after this command is outside."""
    in_runs_sandbox = session.sandbox and RUN_VARIABLE in os.environ
    return in_runs_sandbox or "CODEX_SANDBOX_NETWORK_DISABLED" in os.environ


def checked(text: str, what: str, longest: int = LONGEST_TEXT) -> str:
    if not text.strip():
        raise AgentguardError(f"{what} is empty.")
    if len(text) > longest:
        raise AgentguardError(f"{what} is longer than the limit of {longest:,} characters.")
    return text.strip()
