"""Codex CLI's dialect."""

from __future__ import annotations

from .actions import Action, ReadFile, RunShell, UnknownTool
from .common import answer, optional_text, origin_of, output_as_refusal, prompted, started, text
from .events import AfterTool, BeforeTool, Closed, Event, Origin, Prompted, Reply, Stopping
from .patches import patch_actions
from .transcripts import follows_interrupt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .transcripts import Entry, Step

EVENT_KEY, BEFORE_TOOL = "hook_event_name", "PreToolUse"


def read(payload: dict[str, Any]) -> tuple[Origin, Event] | None:
    if not (event := _event(payload)):
        return None
    origin = origin_of("codex", payload)
    transcript, is_prompt = optional_text(payload, "transcript_path"), isinstance(event, Prompted)
    origin.follows_interrupt = lambda: follows_interrupt(transcript, _step_of, is_prompt)
    return origin, event


def write(payload: dict[str, Any], reply: Reply) -> dict[str, Any]:
    return answer(payload[EVENT_KEY], reply, BEFORE_TOOL) | output_as_refusal(reply)


def _event(payload: dict[str, Any]) -> Event | None:
    match payload[EVENT_KEY]:
        case "PreToolUse":
            return BeforeTool(text(payload, "tool_name"), _actions(payload))
        case "PostToolUse":
            output = payload.get("tool_response")
            return AfterTool(text(payload, "tool_name"), _actions(payload), output=output)
        case "SessionStart":
            return started(payload)
        case "UserPromptSubmit":
            return prompted(payload)
        case "Stop":
            last_words = optional_text(payload, "last_assistant_message") or ""
            return Stopping(bool(payload.get("stop_hook_active")), last_words=last_words)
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


def _step_of(entry: Entry) -> Step | None:
    kind = entry["payload"]["type"]
    if kind == "turn_aborted":
        return "interrupt"
    if kind == "task_started":
        return "prompt"
    is_answer = kind.endswith("_call") or entry["payload"].get("role") == "assistant"
    return "answer" if is_answer else None
