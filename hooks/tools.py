"""Before a tool call: from its effects to a refusal, or to silence."""

from __future__ import annotations

import os
import re

from ..state.errors import AgentguardError
from ..state.files import remove_file
from .actions import Action, AskUser, RunShell
from .events import SIGNATURE, BeforeTool, Origin, Reply
from .guards import findings_of
from .guards.context import Context, Finding
from .shell.scope import PastLimit, World
from .tool_effects import effects_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..state.markers import Marker
    from ..state.project import Project

MOST_CRASHES = 3
_PLAIN_TASK_COMMAND = (
    r"(?:'[^']*/|[\w./-]*/|\S+ -P -m )?agentguard'? task "
    r"""(?:[\w .,:=/-]|'[^']*'|"[^"$`\\]*")*"""
)


def before_tool(
    event: BeforeTool, origin: Origin, project: Project, markers: list[Marker]
) -> Reply | None:
    if not event.actions:
        return None
    context = Context(project, markers, origin.conversation, event.can_ask)
    try:
        findings = judge(event.actions, origin.cwd, context)
    except Exception as error:
        return _crashed(error, event, context)
    _keep_records(findings, event, context)
    warning = context.policy.warning and f"{SIGNATURE} {context.policy.warning}"
    mode = findings[0].mode if findings else "log"
    if mode == "log":
        return Reply(warning=warning) if warning else None
    reason = f"{SIGNATURE} " + "\n\n".join(
        [str(each) for each in findings if each.mode == mode][:2]
    )
    return (
        Reply(block=reason, warning=warning)
        if mode == "block"
        else Reply(ask=reason, warning=warning)
    )


def judge(actions: list[Action], cwd: str, context: Context) -> list[Finding]:
    """Strictest first."""
    try:
        context.world = World()
        return findings_of(effects_of(actions, os.path.realpath(cwd), context.world), context)
    except PastLimit as limit:
        finding = Finding(
            "limit", "this command", f"It cannot be checked: {limit}.", "Split it up."
        )
        finding.guard, finding.mode = "limits", context.mode("limits")
        return [finding] if finding.mode != "off" else []


def _keep_records(findings: list[Finding], event: BeforeTool, context: Context) -> None:
    """A record that cannot be written changes no verdict."""
    try:
        if findings:
            from .guard_log import record

            record(findings, event.tool, event.actions, context)
        if context.owned:
            remove_file(context.project.session_path(context.owned.id, "crashes"))
        if not isinstance(event.actions[0], AskUser) and not os.path.exists(
            context.project.state_path("manifests.json")
        ):
            from .manifest_watch import first_look

            first_look(context)
    except OSError:
        pass


def _crashed(error: Exception, event: BeforeTool, context: Context) -> Reply | None:
    """The call is refused, as it was not checked. The agent can always close or block a task."""
    if all(
        isinstance(each, RunShell) and re.fullmatch(_PLAIN_TASK_COMMAND, each.command.strip())
        for each in event.actions
    ):
        return None
    # Another error's text could quote the call, or a file.
    cause = (
        str(error)
        if isinstance(error, AgentguardError)
        else f"A guard crashed ({type(error).__name__})."
    )
    finding = Finding(
        "crash",
        "this call",
        f"{cause} So it was not checked.",
        "Try a simpler call, and tell the user.",
    )
    finding.guard, finding.mode = "limits", context.mode("limits")
    try:
        from .guard_log import record

        record([finding], event.tool, event.actions, context)
        if context.owned and finding.mode == "block":
            _count_crash(context, context.owned.id, cause)
    except (OSError, AgentguardError):
        pass
    refuses = finding.mode in ("block", "ask")
    return Reply(
        block=f"{SIGNATURE} {finding}" if refuses else None, warning=f"{SIGNATURE} {cause}"
    )


def _count_crash(context: Context, session_id: str, cause: str) -> None:
    from .outcomes import fail_session

    with open(context.project.session_path(session_id, "crashes"), "ab") as file:
        file.write(b".")
        crashes = file.tell()
    if crashes >= MOST_CRASHES:
        fail_session(
            context.project, session_id, f"Three calls in a row could not be checked. {cause}"
        )
