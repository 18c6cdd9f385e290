"""One line for a host's status line. It runs every few seconds, so it reads only the markers."""

from __future__ import annotations

import json
import os
import sys

from ...state.project import Project, find_project
from ...state.sessions.markers import Marker, live_markers, owned_by

_STOPS = {
    "complete": "complete",
    "needs_you": "needs you",
    "stalled": "stalled",
    "deadline": "out of time",
    "budget": "out of budget",
    "failed": "failed",
}


def main() -> None:
    """Prints nothing without a live session. Claude Code describes its conversation on stdin."""
    conversation, cwd, hint = _caller()
    try:
        project = find_project(cwd or os.getcwd(), hint)
        markers = [marker for marker in live_markers(project) if not marker.expired]
    except (OSError, ValueError):
        return
    if markers:
        shown = owned_by(markers, conversation) or markers[-1]
        print(f"agentguard: {_counts(shown)}{_state(project, shown, conversation)}")


def _caller() -> list[str | None]:
    try:
        given = {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(1_000_000))
        workspace = given.get("workspace") or {}
        cwd = given.get("cwd") or workspace.get("current_dir")
        values = [given.get("session_id"), cwd, workspace.get("project_dir")]
    except (ValueError, RecursionError, AttributeError, OSError):
        values = [None, None, None]
    return [each if isinstance(each, str) else None for each in values]


def _counts(marker: Marker) -> str:
    counts = {name: each for name, each in marker.statuses.items() if type(each) is int}
    if not counts:
        return ""
    set_aside = (f", {counts[name]} {name}" for name in ("blocked", "skipped") if name in counts)
    return f"{counts.get('done', 0)}/{sum(counts.values())} done{''.join(set_aside)} | "


def _state(project: Project, marker: Marker, conversation: str | None) -> str:
    if marker.damaged:
        return "damaged, see `agentguard session status`"
    if marker.state != "running":
        return "paused" if marker.state == "paused" else "waiting for a conversation"
    if not marker.is_at_work(project):
        return _STOPS.get(str(marker.outcome), "stopped")
    is_elsewhere = conversation and conversation not in marker.workers
    return "at work in another conversation" if is_elsewhere else "at work"
