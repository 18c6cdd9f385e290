"""`session say`, `task answer`, `task skip` and `session prune`: the user's own commands."""

from __future__ import annotations

from typing import Annotated

import typer

from ..sessions.finding import find_session, projects_in_reach
from .common import TAKES_TEXT, Commands, SessionOption, say, text_of
from .task import TaskId

session_commands, task_commands = Commands(""), Commands("")
Words = Annotated[list[str], typer.Argument(metavar="TEXT", show_default=False)]


@session_commands.with_example(
    "say", 'session say "Leave the public API as it is"', context_settings=TAKES_TEXT
)
def say_to_workers(text: Words, session: SessionOption = None) -> None:
    """Tell each worker something after its next tool call, and in every later brief."""
    from ..sessions import steering

    say(steering.say(*find_session(session), text_of(text)))


@task_commands.with_example("answer", 'task answer 3 "Use Postgres"', context_settings=TAKES_TEXT)
def answer(task_id: TaskId, text: Words, session: SessionOption = None) -> None:
    """Answer a blocked task's question, and open the task again. For the user."""
    from ..sessions import steering

    say(*steering.answer(*find_session(session), task_id, text_of(text)))


@task_commands.with_example("skip", 'task skip 3 --reason "After the release"')
def skip(
    task_id: TaskId,
    reason: Annotated[str | None, typer.Option(help="Why, for the report.")] = None,
    session: SessionOption = None,
) -> None:
    """Set a task aside until you reopen it, on later nights too. For the user."""
    from ..sessions import steering

    steering.skip(*find_session(session), task_id, reason, say)


@session_commands.with_example("prune", "session prune --keep 5")
def prune(
    keep: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many of the latest ended sessions stay.")
    ],
) -> None:
    """Delete ended sessions and their checkpoints. Live ones are spared."""
    from ..sessions import pruning

    say(*pruning.prune(projects_in_reach()[-1], keep))
