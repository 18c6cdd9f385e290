"""Codex CLI's dialect."""

from __future__ import annotations

from .actions import Action, ReadFile, RunShell, UnknownTool
from .common import answer, origin_of, prompted, started, text
from .events import AfterTool, BeforeTool, Closed, Event, Origin, Reply, Stopping
from .patches import patch_actions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENT_KEY, BEFORE_TOOL = "hook_event_name", "PreToolUse"


def read(payload: dict[str, Any]) -> tuple[Origin, Event] | None:
    event = _event(payload)
    return (origin_of("codex", payload), event) if event else None


def write(payload: dict[str, Any], reply: Reply) -> dict[str, Any]:
    return answer(payload[EVENT_KEY], reply, BEFORE_TOOL)


def _event(payload: dict[str, Any]) -> Event | None:
    match payload[EVENT_KEY]:
        case "PreToolUse":
            return BeforeTool(text(payload, "tool_name"), _actions(payload))
        case "PostToolUse":
            return AfterTool(text(payload, "tool_name"), _actions(payload))
        case "SessionStart":
            return started(payload)
        case "UserPromptSubmit":
            return prompted(payload)
        case "Stop":
            return Stopping(bool(payload.get("stop_hook_active")))
        case "SessionEnd":
            return Closed(payload.get("reason") == "clear")
    return None


def _actions(payload: dict[str, Any]) -> list[Action]:
    tool, fields = payload["tool_name"], payload["tool_input"]
    match tool:
        case "Bash":
            return [RunShell(text(fields, "command"))]
        case "apply_patch":
            return patch_actions(text(fields, "command"))
        case "view_image":
            return [ReadFile(text(fields, "path"))]
    return [UnknownTool(tool, dict(fields.items()))]
