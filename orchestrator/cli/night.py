"""`agentguard run`."""

from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...state.errors import AgentguardError
from ...state.sessions.changes import outcome_words
from ...state.sessions.tasks import count_tasks
from ...state.times import parse_duration
from .common import (
    Commands,
    HostName,
    NameOption,
    RestartOption,
    SessionOption,
    TagOption,
    UntilOption,
    deadline_of,
)

commands = Commands("")
_EXIT_CODES = {"complete": 0, "failed": 1}
_WORK_LEFT = 3


@commands.with_example(
    "run",
    "run tasks.yaml --until 07:00 --max-cost 20",
    'run tasks.yaml -- --allowedTools "Bash(git *),Bash(pytest *)"',
)
def run(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE] [-- HOST ARGS]", help="Without a file, the live session is continued."
        ),
    ] = None,
    host: Annotated[
        HostName | None, typer.Option(help="Default: the session's, else claude.")
    ] = None,
    until: UntilOption = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", help="End at this cost. Claude Code only.")
    ] = None,
    max_launches: Annotated[int, typer.Option(min=1, help="End after this many launches.")] = 100,
    idle_timeout: Annotated[
        str, typer.Option(metavar="TIME", help="Restart a host that is silent for this long.")
    ] = "30m",
    name: NameOption = None,
    tag: TagOption = None,
    restart: RestartOption = False,
    session: SessionOption = None,
) -> None:
    """Launch an agent headless, and resume it until the list is finished.

    Exits 0 when complete, 3 when work is left, and 1 on failure.
    """
    from ..supervisor.loop import Limits
    from ..supervisor.night import Request, run_night
    from ..supervisor.progress import Display

    # The parser drops the `--`, which is all that tells a file from the host's first argument.
    theirs = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    files = (words or [])[: len(words or []) - len(theirs)]
    if len(files) > 1:
        raise AgentguardError("Give one task file. Arguments for the host go after `--`.")
    if max_cost is not None and not 0 < max_cost < math.inf:
        raise AgentguardError("--max-cost must be a number of US dollars, more than zero.")
    limits = Limits(max_launches, parse_duration(idle_timeout))
    file = Path(files[0]) if files else None
    request = Request(
        file, session, host, name, tag, restart, deadline_of(until), max_cost, theirs, limits
    )
    display = Display()
    ended = run_night(request, display)
    if ended is None:
        display.say("Every task is done already, so nothing was launched.")
        return
    counts = count_tasks(ended.tasks)
    display.say(f"Outcome `{ended.outcome}`: {outcome_words(ended)}")
    display.say(
        f"{counts['done']} of {counts['total']} done, {counts['verified']} verified. "
        f"See `agentguard session report --session {ended.id}`."
    )
    raise typer.Exit(_EXIT_CODES.get(ended.outcome or "", _WORK_LEFT))
