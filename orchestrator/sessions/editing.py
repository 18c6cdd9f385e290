"""The changes that an agent may make to its task list, apart from closing a task."""

from __future__ import annotations

import time

from ...state.errors import AgentguardError
from ...state.masking import without_secrets
from ...state.project import Project
from ...state.sessions.session import Session
from ...state.sessions.tasks import Note, Task

MOST_ADDED_TASKS = 50
LONGEST_TEXT = 10_000


def block(project: Project, session: Session, task: Task, reason: str, commit: str | None) -> None:
    if task.status == "done":
        raise AgentguardError(f"Task {task.id} is done. Reopen it first, if it is not.")
    was_open = task.status == "open"
    task.status, task.closed_at = "blocked", time.time()
    task.blocked_reason = without_secrets(_checked(reason, "The reason"), project)
    session.log("task_blocked", task=task.id, reason=task.blocked_reason, commit=commit)
    if was_open:
        session.final_pass = None
        session.made_progress()


def add_note(project: Project, session: Session, task: Task, text: str) -> None:
    task.notes.append(Note(without_secrets(_checked(text, "The note"), project), time.time()))
    session.log("task_noted", task=task.id)


def add_task(session: Session, title: str) -> Task:
    if session.tasks_added >= MOST_ADDED_TASKS:
        raise AgentguardError(
            f"A session takes at most {MOST_ADDED_TASKS} added tasks. "
            "Write further ideas in a note on the current task."
        )
    task = Task(session.new_id(), _checked(title, "The title"), origin="agent")
    session.tasks.append(task)
    session.tasks_added += 1
    session.log("task_added", task=task.id)
    return task


def reopen(session: Session, task: Task, regression: bool = False) -> None:
    task.reopen()
    session.log("task_reopened", task=task.id, regression=regression)


def _checked(text: str, what: str) -> str:
    if not text.strip():
        raise AgentguardError(f"{what} is empty.")
    if len(text) > LONGEST_TEXT:
        raise AgentguardError(f"{what} is longer than the limit of {LONGEST_TEXT:,} characters.")
    return text.strip()
