"""A call that crashed a guard was not checked, so it is refused. That must not last all night."""

from __future__ import annotations

import re
from contextlib import suppress

from ...state.errors import AgentguardError
from ...state.sessions.changes import fail_session
from ..protocol.actions import Action, RunShell
from ..protocol.events import SIGNATURE, BeforeTool, Reply
from .context import Context, Finding
from .log import record

MOST_CRASHES = 3
_PLAIN_TASK_COMMAND = (
    r"(?:'[^']*/|[\w./-]*/|\S+ -P -m )?agentguard'? task (?! *(?:undo|answer|skip))"
    r"""(?:[\w .,:=/-]|'[^']*'|"[^"$`\\]*")*"""
)
_INSTEAD = "Try a simpler call, and tell the user."


def after_crash(error: Exception, event: BeforeTool, context: Context) -> Reply | None:
    if all(map(_is_task_command, event.actions)):
        return None  # The agent can always close or block a task.
    # Another error's text could quote the call, or a file.
    is_ours = isinstance(error, AgentguardError)
    cause = str(error) if is_ours else f"A guard crashed ({type(error).__name__})."
    finding = Finding("crash", "this call", f"{cause} So it was not checked.", _INSTEAD)
    finding.guard, finding.mode = "limits", context.mode("limits")
    refuses = finding.mode in ("block", "ask")
    with suppress(Exception):
        record([finding], event.tool, event.actions, context)
    with suppress(OSError, AgentguardError):
        if context.owned and refuses:
            _count(context, context.owned.id, cause)
    refusal = f"{SIGNATURE} {finding}" if refuses else None
    return Reply(block=refusal, warning=f"{SIGNATURE} {cause}")


def _is_task_command(action: Action) -> bool:
    command = action.command.strip() if isinstance(action, RunShell) else ""
    return re.fullmatch(_PLAIN_TASK_COMMAND, command) is not None


def _count(context: Context, session_id: str, cause: str) -> None:
    with open(context.project.session_path(session_id, "crashes"), "ab") as file:
        file.write(b".")
        crashes = file.tell()
    if crashes >= MOST_CRASHES:
        reason = f"Three calls in a row could not be checked. {cause}"
        fail_session(context.project, session_id, reason)
