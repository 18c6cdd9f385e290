"""The command line. Errors meant for the user stop here, and are shown without a traceback."""

from __future__ import annotations

import io
import sys
from typing import Annotated

import typer

from ... import __version__
from ...state.errors import AgentguardError
from ...state.text import plain
from . import guard, night, session, setup, task, ticking, undo
from .common import Commands

app = Commands("Keeps a coding agent on its task list overnight, and stops the irreversible.")
task.commands.add_typer(undo.task_commands)
session.commands.add_typer(undo.session_commands)
session.commands.add_typer(ticking.session_commands)
app.add_typer(session.commands, name="session")
app.add_typer(task.commands, name="task")
app.add_typer(guard.commands, name="guard")
app.add_typer(night.commands)
app.add_typer(setup.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"agentguard {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="agentguard")
    except AgentguardError as error:
        sys.exit(plain(str(error)))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(plain(f"{place}{error.strerror or error}. Mend that, and run the command again."))
