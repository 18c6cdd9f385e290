"""Sends a neutral event to the code that decides on it, and imports only that code."""

from __future__ import annotations

import os

from ..state.errors import AgentguardError
from ..state.project import Project, find_project
from ..state.sessions import backup, journal
from ..state.sessions.markers import Marker, live_markers, owned_by
from .protocol.events import (
    SIGNATURE,
    AfterTool,
    BeforeTool,
    Event,
    Origin,
    Prompted,
    Reply,
    Started,
)

_RESTORED = (
    f"{SIGNATURE} .agentguard/ was deleted. The live session was brought back from its copy."
)


def decide(origin: Origin, event: Event) -> Reply | None:
    """A fault of ours holds nobody. The user is told that the gate did not work."""
    try:
        project = find_project(origin.cwd, origin.project_hint)
        restored = backup.restore(project)
        markers = live_markers(project)
        if isinstance(event, BeforeTool | AfterTool):
            reply = _on_tool(event, origin, project, markers)
        else:
            reply = _on_conversation(event, origin, project, markers)
        return _joined(reply, Reply(warning=_RESTORED) if restored else None)
    except (AgentguardError, OSError) as error:
        cause = str(error)
    except Exception as error:
        cause = f"This is a bug in agentguard: {error!r}."
    return Reply(warning=f"{SIGNATURE} This hook is not working, and held nothing back. {cause}")


def _on_tool(
    event: BeforeTool | AfterTool, origin: Origin, project: Project, markers: list[Marker]
) -> Reply | None:
    owned = owned_by(markers, origin.conversation)
    running = owned if owned and owned.state == "running" else None
    if running:
        journal.beat(project, running.id)
    if isinstance(event, BeforeTool):
        from .guards.before_tool import before_tool

        return before_tool(event, origin, project, markers)
    from .after_tool.aftercare import after_tool

    if owned:
        backup.catch_up(project, owned.id)
    reply = after_tool(event, origin, project, markers)
    place = project.session_path(running.id, "transcript.json") if running else None
    if place and event.was_compacted and event.was_compacted(place):
        return _joined(reply, _on_conversation(Started("compacted"), origin, project, markers))
    return reply


def _on_conversation(
    event: Event, origin: Origin, project: Project, markers: list[Marker]
) -> Reply | None:
    if origin.subagent and isinstance(event, Started | Prompted):
        return None
    # A bystander's event ends here, before any task list is loaded or any lock is taken.
    may_claim = isinstance(event, Started | Prompted)
    concerned = [
        marker
        for marker in markers
        if marker.damaged
        or origin.conversation in marker.workers
        or (marker.has_vacancy and isinstance(event, Started))
        or (may_claim and marker.state == "waiting")
        or (isinstance(event, Started) and event.how == "cleared")
    ]
    if not concerned:
        return None
    from .conversation import lifecycle

    launched_for = os.environ.get("AGENTGUARD_SESSION")
    return lifecycle.respond(event, origin, project, concerned, launched_for)


def _joined(first: Reply | None, second: Reply | None) -> Reply | None:
    if not first or not second:
        return first or second
    first.context = "\n\n".join(filter(None, (first.context, second.context))) or None
    first.warning = "\n".join(filter(None, (first.warning, second.warning))) or None
    return first
