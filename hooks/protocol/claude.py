"""Claude Code's dialect."""

from __future__ import annotations

import os
import re

from .actions import Action, AskUser, EditFile, ReadFile, RunShell, Search, UnknownTool, WriteFile
from .common import answer, optional_text, origin_of, prompted, started, text
from .events import (
    SIGNATURE,
    AfterTool,
    BeforeTool,
    Closed,
    Event,
    HostNotice,
    Origin,
    Prompted,
    Reply,
    SettingsChanged,
    Stopping,
)
from .transcripts import follows_interrupt, last_entries

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .transcripts import Entry, Step

EVENT_KEY, BEFORE_TOOL = "hook_event_name", "PreToolUse"
_ATTENDED = "CLAUDE_CODE_SESSION_ATTENDED"
_KNOWN_TO_GO_ON = (2, 1, 358)  # After a stop that is answered with context alone.
# They name files without opening them, or their input is prose.
_HARMLESS_TOOLS = ("Glob", "Agent", "Task", "TodoWrite", "ToolSearch", "WebSearch")


def read(payload: dict[str, Any]) -> tuple[Origin, Event] | None:
    if _from_another_host(payload) or not (event := _event(payload)):
        return None
    origin = origin_of("claude", payload, "CLAUDE_PROJECT_DIR")
    origin.attended = {"1": True, "0": False}.get(os.environ.get(_ATTENDED, ""))
    transcript, is_prompt = optional_text(payload, "transcript_path"), isinstance(event, Prompted)
    origin.follows_interrupt = lambda: follows_interrupt(transcript, _step_of, is_prompt)
    return origin, event


def write(payload: dict[str, Any], reply: Reply) -> dict[str, Any]:
    if payload[EVENT_KEY] == "Stop" and reply.block and _is_sent_back_by_context():
        reply = Reply(context=reply.block, warning=reply.warning)
    output = answer(payload[EVENT_KEY], reply, BEFORE_TOOL)
    if reply.output is not None:
        specific = output.setdefault("hookSpecificOutput", {"hookEventName": payload[EVENT_KEY]})
        specific["updatedToolOutput"] = reply.output
    return output


def _is_sent_back_by_context() -> bool:
    """On the user's screen a block reads "Stop hook reported a problem", and context does not.

    An older host might take context for no verdict, and let the agent stop.
    """
    if os.environ.get(_ATTENDED) != "1":
        return False
    version = re.match(r"claude-code_(\d+)-(\d+)-(\d+)", os.environ.get("AI_AGENT", ""))
    return version is not None and tuple(map(int, version.groups())) >= _KNOWN_TO_GO_ON


def actions_of(tool: str, fields: dict[str, Any]) -> list[Action]:
    match tool:
        case "Bash" | "Monitor":
            return [RunShell(text(fields, "command"))]
        case "Read":
            return [ReadFile(text(fields, "file_path"))]
        case "Write":
            return [WriteFile(text(fields, "file_path"), optional_text(fields, "content") or "")]
        case "Edit" | "MultiEdit":
            changes = [
                (optional_text(edit, "old_string") or "", optional_text(edit, "new_string") or "")
                for edit in fields.get("edits", [fields])
            ]
            return [EditFile(text(fields, "file_path"), changes, bool(fields.get("replace_all")))]
        case "NotebookEdit":
            return [WriteFile(text(fields, "notebook_path"), None)]
        case "Grep":
            search = Search(
                text(fields, "pattern"),
                optional_text(fields, "path"),
                glob=optional_text(fields, "glob"),
                file_type=optional_text(fields, "type"),
                ignore_case=bool(fields.get("-i")),
                shows_lines=fields.get("output_mode") == "content",
            )
            return [search]
        case "AskUserQuestion":
            return [AskUser(" ".join(text(each, "question") for each in fields["questions"]))]
    return [] if tool in _HARMLESS_TOOLS else [UnknownTool(tool, dict(fields.items()))]


def _from_another_host(payload: dict[str, Any]) -> bool:
    """Cursor and Copilot CLI load Claude Code's settings, and call us with their own payloads."""
    if os.environ.get("CLAUDE_CODE_SESSION_ID", "") == payload.get("session_id"):
        return False
    return "cursor_version" in payload or "timestamp" in payload


def _event(payload: dict[str, Any]) -> Event | None:
    match name := payload[EVENT_KEY]:
        case "PreToolUse":
            tool = text(payload, "tool_name")
            return BeforeTool(tool, actions_of(tool, payload["tool_input"]), can_ask=True)
        case "PostToolUse" | "PostToolUseFailure":
            tool, failed = text(payload, "tool_name"), name != "PostToolUse"
            output = payload.get("error" if failed else "tool_response")
            actions = actions_of(tool, payload["tool_input"])
            return AfterTool(tool, actions, failed, output=output, can_replace_output=not failed)
        case "SessionStart":
            return started(payload)
        case "UserPromptSubmit":
            return prompted(payload, "<task-notification>")
        case "Stop":
            return _stopping(payload)
        case "SessionEnd":
            transcript = optional_text(payload, "transcript_path")
            return Closed(payload.get("reason") == "clear", lambda: _final_error(transcript))
        case "ConfigChange":
            return SettingsChanged()
        case "StopFailure":
            return _api_error(payload, optional_text(payload, "last_assistant_message"))
        case "PermissionRequest" if os.environ.get(_ATTENDED) == "0":
            # With nobody to ask, the host denies the call.
            return HostNotice("permission_denied", summary_of(payload))
        case "Notification" if payload.get("notification_type") == "permission_prompt":
            return HostNotice("permission_prompt", text(payload, "message"))
    return None


def summary_of(call: dict[str, Any]) -> str:
    fields = call.get("tool_input") or {}
    subject = optional_text(fields, "command") or optional_text(fields, "file_path")
    return f"{call['tool_name']}: {subject}" if subject else text(call, "tool_name")


def _api_error(fields: dict[str, Any], message: str | None) -> HostNotice:
    kind = "limit" if fields.get("error") == "rate_limit" else "failed"
    return HostNotice(kind, message or "The model's API answered with an error.")


def _final_error(transcript: str | None) -> HostNotice | None:
    """A headless host exits without waiting for StopFailure, but it does wait for SessionEnd."""
    entries = last_entries(transcript, 200_000)
    turns = [entry for entry in entries if entry.get("type") in ("user", "assistant")]
    if not turns or not turns[-1].get("isApiErrorMessage"):
        return None
    return _api_error(turns[-1], optional_text(turns[-1]["message"]["content"][0], "text"))


def _step_of(entry: Entry) -> Step | None:
    if entry.get("isSidechain") or entry["type"] not in ("user", "assistant"):
        return None
    if entry["type"] == "assistant":
        return None if entry["message"].get("model") == "<synthetic>" else "answer"
    content = entry["message"]["content"]
    said = content if isinstance(content, str) else content[-1].get("text")
    if said is None or (entry.get("isMeta") and SIGNATURE not in said):
        return None  # A tool's result, or text that the host adds.
    return "interrupt" if said.startswith("[Request interrupted by user") else "prompt"


def _stopping(payload: dict[str, Any]) -> Stopping:
    running = [
        task for task in payload.get("background_tasks") or [] if task["status"] == "running"
    ]
    return Stopping(
        bool(payload.get("stop_hook_active")),
        subagent_running=any(task["type"] in ("subagent", "workflow") for task in running),
        background_commands=tuple(optional_text(task, "command") or "" for task in running),
        last_words=optional_text(payload, "last_assistant_message") or "",
    )
