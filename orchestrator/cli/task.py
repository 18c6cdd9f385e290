"""`agentguard task`: the agent's commands. Their output is short and plain."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from ...hooks.conversation import brief
from ...state.checkpoints import protect
from ...state.errors import AgentguardError
from ...state.masking import without_secrets
from ...state.project import Project
from ...state.sessions import store
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.standing import doubts_of
from ...state.sessions.tasks import Task, held_ids, working_order
from ...state.text import count, listed, one_line
from ..sessions import editing
from ..sessions.finding import find_session
from .common import TAKES_TEXT, Commands, SessionOption, say, text_of

commands = Commands("Work on a task, or answer, skip or undo one.")
TaskId = Annotated[
    str, typer.Argument(metavar="ID", help="The task's id, as `task list` shows it.")
]
MOST_LISTED = 200
_OUR_OPTIONS = ("--note", "--reason", "--text", "--verify", "--needs", "--details", "--timeout")


class _Progress:
    """Lines, and between them a row of dots while a check is silent."""

    has_dots = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.say()

    def say(self, *lines: str) -> None:
        say(*[""] * self.has_dots, *lines)
        self.has_dots = False

    def pulse(self) -> None:
        print(".", end="", flush=True)
        self.has_dots = True


@contextmanager
def _editing(wanted: str | None) -> Iterator[tuple[Project, Session]]:
    project, session_id = find_session(wanted)
    with changing(project, session_id) as session:
        session.require_live()
        yield project, session


@commands.with_example("list", "task list")
def list_tasks(
    session: SessionOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help=f"Do not stop at {MOST_LISTED} tasks.")
    ] = False,
) -> None:
    """List the tasks: the open ones first, in working order."""
    tasks = store.load(*find_session(session)).tasks
    held = held_ids(tasks)
    rest = [task for task in tasks if task.status != "open" or task.id in held]
    ordered = [*working_order(tasks), *sorted(rest, key=lambda task: task.status == "done")]
    shown = ordered if everything else ordered[:MOST_LISTED]
    say(
        "\n".join(
            f"{'held' if task.id in held else _status(task):<8}[{task.id}] {one_line(task.title)}"
            for task in shown
        )
    )
    if len(shown) < len(ordered):
        say(f"… and {count(len(ordered) - len(shown), 'more task')}. --all lists them.")


@commands.with_example("next", "task next")
def next_task(session: SessionOption = None) -> None:
    """Show the task to work on now."""
    from ..sessions import handing_in

    project, session_id = find_session(session)
    if (loaded := store.load(project, session_id)).lanes:
        say(*handing_in.next_task(project, session_id))
    else:
        _say_next(project, loaded)


@commands.with_example("show", "task show parser")
def show(task_id: TaskId, session: SessionOption = None) -> None:
    """Show a task in full."""
    task = store.load(*find_session(session)).task(task_id)
    say(f"[{task.id}] {task.title}", f"Status: {_status(task)}{', verified' * task.verified}")
    facts = {"Blocked": task.blocked_reason, "Needs": ", ".join(task.needs), "Check": task.verify}
    say(
        *(f"{label}: {text}" for label, text in facts.items() if text),
        *filter(None, [task.details]),
    )
    say(*["The user added this task."] * (task.origin == "user"))
    for each in task.notes:
        say(*[f"Was blocked: {each.question}"] * bool(each.question), f"{each.label}: {each.text}")
    say(*(f"Doubt: {doubt}" for doubt in doubts_of(task)))
    if check := task.last_check:
        say(
            f"Its last check {'passed' if check.passed else 'failed'}.",
            *filter(None, [check.output]),
        )


@commands.with_example("done", 'task done parser --note "Uses the csv module"')
def done(
    task_id: TaskId,
    note: Annotated[
        str | None, typer.Option(help="What the user or a later task should know.")
    ] = None,
    session: SessionOption = None,
) -> None:
    """Run the task's check and, if it passes, close the task."""
    from ..sessions import handing_in
    from ..sessions.closing import Closing

    project, session_id = find_session(session)
    progress = _Progress()
    if store.load(project, session_id).lanes:
        with progress:
            said = handing_in.done(project, session_id, task_id, note, progress.say, progress.pulse)
        say(*said)
        return
    closing = Closing(project, session_id, task_id, progress.say, progress.pulse)
    with progress:
        closed = closing.close(note)
    say(*_closed(closed.task(task_id)), *closing.failures)
    _say_next(project, closed)
    raise typer.Exit(bool(closing.reopened))


@commands.with_example("block", 'task block 3 --reason "Needs the staging password"')
def block(
    task_id: TaskId,
    reason: Annotated[str, typer.Option(help="What stops you. The user reads it in the morning.")],
    session: SessionOption = None,
) -> None:
    """Set aside a task that cannot be finished."""
    from ..sessions import handing_in
    from ..sessions.closing import Closing

    project, session_id = find_session(session)
    if store.load(project, session_id).lanes:
        say(*handing_in.block(project, session_id, task_id, reason))
        return
    progress = _Progress()
    closing = Closing(project, session_id, task_id, progress.say, progress.pulse)
    with progress:
        closed = closing.block(reason)
    say(*closing.failures)
    _say_next(project, closed)


@commands.with_example(
    "note", 'task note parser "The fixtures are in tests/data"', context_settings=TAKES_TEXT
)
def note(task_id: TaskId, text: list[str], session: SessionOption = None) -> None:
    """Keep a note on a task. It outlasts a compaction."""
    # A note may well speak of another program's options. One of our own words is a mistake.
    is_astray = any(word.partition("=")[0] in _OUR_OPTIONS for word in text)
    said = text_of(text) if is_astray else " ".join(text)
    with _editing(session) as (project, changed):
        editing.add_note(project, changed, changed.task(task_id), said)
    say(f"Noted on task {task_id}.")


@commands.with_example("add", 'task add "Handle empty files"', context_settings=TAKES_TEXT)
def add(title: list[str], session: SessionOption = None) -> None:
    """Add a task that turned out to be needed."""
    with _editing(session) as (project, changed):
        task = editing.add_task(changed, without_secrets(text_of(title), project))
    say(f"Added task {task.id}.")


@commands.with_example("reopen", "task reopen 3")
def reopen(task_id: TaskId, session: SessionOption = None) -> None:
    """Open a done or blocked task again. A skipped one, only the user can."""
    from ..sessions import steering

    say(*steering.reopen(*find_session(session), task_id))


@commands.with_example("restore", "task restore")
def restore(session: SessionOption = None) -> None:
    """Put the protected files back as they were at the start."""
    project, session_id = find_session(session)
    if store.load(project, session_id).state == "ended":
        raise AgentguardError(f"Session {session_id} has ended, so it protects no file.")
    restored = protect.restore(project, session_id)
    say(f"Put back: {listed(restored)}." if restored else "No protected file has changed.")


def _status(task: Task) -> str:
    return "skipped" if task.skipped else task.status


def _closed(task: Task) -> Iterator[str]:
    if task.status == "done":
        how = "verified" if task.verified else "claimed, as it has no check"
        yield f"Task {task.id} is done: {how}."
    for doubt in task.doubts:
        yield f"The user will be asked to look at this. {doubt}"


def _say_next(project: Project, session: Session) -> None:
    order = working_order(session.tasks)
    if session.state == "ended":
        say(
            "Every task is done. The session is complete."
            if session.all_done
            else "The session has ended."
        )
    elif session.all_done:
        finish = brief.Commands(project, session.id).task("done", session.tasks[-1].id)
        say(f"Only the final pass is left. This runs it:\n  {finish}")
    elif not order:
        say(
            "No task is left to work on: the others are blocked, or need one that is. You may stop."
        )
    elif session.past_deadline:
        say("The session's time is up. Leave the work in good order, and stop.")
    else:
        say(f"{len(order)} open. Next: [{order[0].id}] {one_line(order[0].title, 400)}")
        say(
            *brief.particulars(order[0], 3000),
            brief.Commands(project, session.id).to_close(order[0]),
        )
