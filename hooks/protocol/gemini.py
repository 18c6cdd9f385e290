"""Gemini CLI's dialect."""

from __future__ import annotations

import json

from ...state.errors import AgentguardError
from ...state.files import read_record, size_of, write_record
from .actions import Action, AskUser, EditFile, ReadFile, RunShell, Search, UnknownTool, WriteFile
from .common import answer, optional_text, origin_of, output_as_refusal, started, text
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
    Stopping,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENT_KEY, BEFORE_TOOL = "hook_event_name", "BeforeTool"
_HARMLESS_TOOLS = ("glob", "list_directory", "invoke_agent", "write_todos", "web_fetch")
_KEPT_AT_THE_START, _KEPT_AT_THE_END = 30_000, 70_000
_SUMMARY = "<state_snapshot>"


def read(payload: dict[str, Any]) -> tuple[Origin, Event] | None:
    event = _event(payload)
    return (origin_of("gemini", payload, "GEMINI_PROJECT_DIR"), event) if event else None


def write(payload: dict[str, Any], reply: Reply) -> dict[str, Any]:
    event_name = payload[EVENT_KEY]
    output = answer(event_name, reply)
    if reply.clear_context:
        output["hookSpecificOutput"] = {"hookEventName": event_name, "clearContext": True}
    if reply.output is not None:
        output |= output_as_refusal(reply)
        output["reason"] = _shortened(output["reason"])
        # Gemini shows the model nothing but the reason.
        output["reason"] += f"\n\n{reply.context}" if reply.context else ""
        output.pop("hookSpecificOutput", None)
    return output


def _shortened(output: str) -> str:
    """Gemini cuts a long output, but not a reason, which could then overflow the context."""
    left_out = len(output) - _KEPT_AT_THE_START - _KEPT_AT_THE_END
    if left_out <= 0:
        return output
    note = f"\n[{left_out:,} characters are left out.]\n"
    return output[:_KEPT_AT_THE_START] + note + output[-_KEPT_AT_THE_END:]


def _event(payload: dict[str, Any]) -> Event | None:
    match payload[EVENT_KEY]:
        case "BeforeTool":
            # `ask` is never used: it hangs a headless run.
            return BeforeTool(text(payload, "tool_name"), _actions(payload))
        case "AfterTool":
            response = payload.get("tool_response") or {}
            failed, output = bool(response.get("error")), response.get("llmContent")
            transcript = optional_text(payload, "transcript_path")
            was_compacted = (lambda place: _new_summary(transcript, place)) if transcript else None
            tool = text(payload, "tool_name")
            return AfterTool(tool, _actions(payload), failed, was_compacted, output=output)
        case "SessionStart":
            return started(payload)
        case "BeforeAgent":
            # Each block comes back as a prompt, joined to the reasons of any other hooks.
            prompt = text(payload, "prompt")
            return Prompted(by_person=SIGNATURE not in prompt, text=prompt)
        case "AfterAgent":
            response = optional_text(payload, "prompt_response") or ""
            overflowed = response.endswith("[no response text]")
            # The response is all that was said in the turn, with no mark between messages.
            last_words = "" if overflowed else "\n".join(response.splitlines()[-6:])
            already_blocked = bool(payload.get("stop_hook_active"))
            return Stopping(already_blocked, context_full=overflowed, last_words=last_words)
        case "SessionEnd":
            return Closed(payload.get("reason") == "clear")
        case "Notification" if payload.get("notification_type") == "ToolPermission":
            return HostNotice("permission_prompt", text(payload, "message"))
    return None


def _actions(payload: dict[str, Any]) -> list[Action]:
    tool, fields = payload["tool_name"], payload["tool_input"]
    match tool:
        case "run_shell_command":
            return [RunShell(text(fields, "command"), optional_text(fields, "dir_path"))]
        case "read_file":
            return [ReadFile(text(fields, "file_path"))]
        case "read_many_files":
            return [ReadFile(path) for path in fields["include"] if isinstance(path, str)]
        case "write_file":
            return [WriteFile(text(fields, "file_path"), text(fields, "content"))]
        case "replace":
            change = (text(fields, "old_string"), text(fields, "new_string"))
            return [
                EditFile(text(fields, "file_path"), [change], bool(fields.get("allow_multiple")))
            ]
        case "grep_search":
            search = Search(
                text(fields, "pattern"),
                optional_text(fields, "dir_path"),
                glob=optional_text(fields, "include_pattern"),
                ignore_case=not fields.get("case_sensitive"),
                shows_lines=not fields.get("names_only"),
                includes_ignored=bool(fields.get("no_ignore")),
            )
            return [search]
        case "ask_user":
            return [AskUser(" ".join(text(each, "question") for each in fields["questions"]))]
    return [] if tool in _HARMLESS_TOOLS else [UnknownTool(tool, dict(fields.items()))]


def _new_summary(transcript: str, place_file: str) -> bool:
    """No event follows a compaction, but its summary appears in the transcript."""
    try:
        place = read_record(place_file)
        offset, seen = (int(place["offset"]) if place["path"] == transcript else 0), place["seen"]
    except (AgentguardError, KeyError, TypeError, ValueError):
        offset, seen = 0, []
    if offset > size_of(transcript):
        offset = 0
    found: list[str] = []
    try:
        with open(transcript, "rb") as file:
            file.seek(offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break  # Still being written.
                offset += len(line)
                if _SUMMARY.encode() in line:
                    found += (each for each in _summary_ids(line) if each not in seen)
        write_record(place_file, {"path": transcript, "offset": offset, "seen": seen + found})
    except OSError:
        return False
    return bool(found)


def _summary_ids(line: bytes) -> list[str]:
    try:
        entry = json.loads(line)
        texts = [part.get("text", "") for part in entry["content"]]
        is_summary = entry["type"] == "user" and any(_SUMMARY in each for each in texts)
        return [entry["id"]] if is_summary else []
    except (ValueError, KeyError, TypeError, AttributeError):
        return []
