"""After a tool call: mask its output, format what it edited, and look at the manifests again."""

from __future__ import annotations

import os

from ...state.files import real_path
from ..guards.context import Context
from ..protocol.actions import EditFile, MoveFile, RunShell, UnknownTool, WriteFile
from ..protocol.events import SIGNATURE, AfterTool, Origin, Reply, joined
from .secret_output import mask_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...state.project import Project
    from ...state.sessions.markers import Marker


def after_tool(
    event: AfterTool, origin: Origin, project: Project, markers: list[Marker]
) -> Reply | None:
    context = Context(project, markers, origin.conversation)
    masking = mask_output(event, project, context.policy, context.owned and context.owned.id)
    try:
        return joined(masking, _after_a_change(event, origin, context))
    except Exception:
        if masking:  # No other fault may show the model a secret.
            return masking
        raise


def _after_a_change(event: AfterTool, origin: Origin, context: Context) -> Reply | None:
    may_change = (EditFile, MoveFile, RunShell, UnknownTool, WriteFile)
    if not any(isinstance(action, may_change) for action in event.actions):
        return None
    from .manifest_watch import banned_additions

    edited = [
        action.destination if isinstance(action, MoveFile) else action.path
        for action in event.actions
        if isinstance(action, EditFile | WriteFile | MoveFile) and not event.failed
    ]
    if edited and context.mode("format") != "off":
        from .formatter import format_files

        format_files([real_path(os.path.join(origin.cwd, path)) for path in edited], context)
    commits = any(isinstance(each, RunShell) and "commit" in each.command for each in event.actions)
    if not (findings := banned_additions(context, commits)):
        return None
    from ..guards.log import record

    for finding in findings:
        finding.guard, finding.rule, finding.mode = "packages", "added", context.mode("packages")
    try:
        record(findings, event.tool, event.actions, context)
    except OSError:
        pass
    told = [f"{each.what}. {each.why} Undo that now. {each.instead}" for each in findings[:5]]
    return Reply(context=f"{SIGNATURE} " + "\n".join(told)) if findings[0].mode != "log" else None
