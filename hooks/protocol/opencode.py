"""OpenCode's dialect, as our plugin speaks it.

A payload has the name of a plugin `hook`, its `input` and `output`, and what the plugin knows of
the `conversation`. An answer may have `block`, `context`, `warning`, and fields for `output`.
"""

from __future__ import annotations

import os
import time

from .actions import Action, AskUser, EditFile, ReadFile, RunShell, Search, UnknownTool, WriteFile
from .common import optional_text, prompted, text
from .events import (
    AfterTool,
    BeforeTool,
    Closed,
    Event,
    HostNotice,
    Origin,
    Reply,
    Started,
    Stopping,
)
from .patches import patch_actions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENT_KEY, BEFORE_TOOL = "hook", "tool.execute.before"
AFTER_TOOL = "tool.execute.after"
# The host waits out any `retry-after`. One that is longer than this is a usage limit.
LONGEST_RETRY = 120
# They name files without opening them, or their input is prose.
_HARMLESS_TOOLS = ("glob", "list", "task", "skill", "todowrite", "webfetch", "websearch", "invalid")


def read(payload: dict[str, Any]) -> tuple[Origin, Event] | None:
    known = payload.get("conversation", {})
    name, fields = payload[EVENT_KEY], payload["input"]
    if name == "event":
        name, fields = fields["event"]["type"], fields["event"]["properties"]
    own_id = text(fields, "sessionID")
    conversation = optional_text(known, "root") or own_id
    cwd = optional_text(payload, "directory") or os.getcwd()
    origin = Origin("opencode", conversation, cwd, subagent=conversation != own_id)
    origin.planning, origin.attended = known.get("agent") == "plan", payload.get("attended")
    origin.follows_interrupt = lambda: bool(known.get("interrupted"))
    event = _tool_event(name, fields, payload.get("output", {}))
    if not event and not origin.subagent:
        event = _conversation_event(name, fields, payload)
    return (origin, event) if event else None


def write(payload: dict[str, Any], reply: Reply) -> dict[str, Any]:
    answer: dict[str, Any] = {"block": reply.block, "warning": reply.warning}
    if payload[EVENT_KEY] != AFTER_TOOL:
        answer["context"] = reply.context
    elif reply.context or reply.output is not None:
        shown = _shown(payload["output"]) if reply.output is None else reply.output
        answer["output"] = _with_context(shown, reply.context)
    return {key: value for key, value in answer.items() if value}


def _tool_event(name: str, fields: dict[str, Any], output: dict[str, Any]) -> Event | None:
    if name not in (BEFORE_TOOL, AFTER_TOOL):
        return None
    tool = text(fields, "tool")
    if name == BEFORE_TOOL:
        return BeforeTool(tool, _actions(tool, output["args"]))
    return AfterTool(tool, _actions(tool, fields["args"]), output=_shown(output))


def _conversation_event(name: str, fields: dict[str, Any], payload: dict[str, Any]) -> Event | None:
    known = payload.get("conversation", {})
    match name:
        case "session.created" if "parentID" not in fields.get("info", {}):
            return Started("new")
        case "session.resumed":
            return Started("resumed")
        case "session.compacted":
            return Started("compacted")
        case "chat.message":
            said = (optional_text(part, "text") for part in payload["output"]["parts"])
            return prompted({"prompt": "\n".join(filter(None, said))})
        case "message.part.updated" if _ends_turn(fields["part"]):
            last_words = optional_text(known, "lastWords") or ""
            return Stopping(bool(known.get("sentBack")), last_words=last_words)
        case "session.closed":
            return Closed(False)
        case "session.status" if fields["status"]["next"] / 1000 > time.time() + LONGEST_RETRY:
            return HostNotice("limit", text(fields["status"], "message"))
        case "session.error" if fields["error"]["name"] in ("APIError", "ProviderAuthError"):
            error = fields["error"]["data"]
            kind = "limit" if error.get("statusCode") == 429 else "failed"
            return HostNotice(kind, text(error, "message"))
        case "permission.asked" if payload.get("attended"):
            asked = f"{fields['permission']}: {' '.join(fields['patterns'])}"
            return HostNotice("permission_prompt", asked)
    return None


def _ends_turn(part: dict[str, Any]) -> bool:
    return part["type"] == "step-finish" and part["reason"] != "tool-calls"


def _actions(tool: str, fields: dict[str, Any]) -> list[Action]:
    match tool:
        case "bash":
            return [RunShell(text(fields, "command"), optional_text(fields, "workdir"))]
        case "read":
            return [ReadFile(text(fields, "filePath"))]
        case "write":
            return [WriteFile(text(fields, "filePath"), text(fields, "content"))]
        case "edit" if not fields["oldString"]:
            return [WriteFile(text(fields, "filePath"), text(fields, "newString"))]
        case "edit":
            change = (text(fields, "oldString"), text(fields, "newString"))
            return [EditFile(text(fields, "filePath"), [change], bool(fields.get("replaceAll")))]
        case "apply_patch":
            return patch_actions(text(fields, "patchText"))
        case "grep":
            path, glob = optional_text(fields, "path"), optional_text(fields, "include")
            return [Search(text(fields, "pattern"), path, glob=glob)]
        case "question":
            return [AskUser(" ".join(text(each, "question") for each in fields["questions"]))]
    return [] if tool in _HARMLESS_TOOLS else [UnknownTool(tool, dict(fields.items()))]


def _shown(output: dict[str, Any]) -> dict[str, Any]:
    """What the model reads: `output` from the host's own tools, `content` from an MCP server's."""
    return {key: output[key] for key in ("output", "content") if key in output}


def _with_context(shown: dict[str, Any], context: str | None) -> dict[str, Any]:
    if not context:
        return shown
    if isinstance(shown.get("content"), list) and "output" not in shown:
        return shown | {"content": [*shown["content"], {"type": "text", "text": context}]}
    return {"output": f"{shown.get('output', '')}\n\n{context}"}
