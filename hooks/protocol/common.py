"""What the hosts' protocols have in common."""

from __future__ import annotations

import json
import os

from ...state.text import usable
from .events import SIGNATURE, Origin, Prompted, Reply, Started

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

_STARTS: dict[str, Literal["resumed", "cleared", "compacted"]] = {
    "resume": "resumed",
    "clear": "cleared",
    "compact": "compacted",
}


def text(fields: dict[str, Any], key: str) -> str:
    value = fields[key]
    if not isinstance(value, str):
        raise TypeError(key)
    return usable(value)


def optional_text(fields: dict[str, Any], key: str) -> str | None:
    value = fields.get(key)
    return usable(value) if isinstance(value, str) and value else None


def origin_of(host: str, payload: dict[str, Any], project_variable: str | None = None) -> Origin:
    hint = os.environ.get(project_variable) if project_variable else None
    cwd = optional_text(payload, "cwd") or hint or os.getcwd()
    origin = Origin(host, text(payload, "session_id"), cwd, hint, bool(payload.get("agent_id")))
    origin.planning = payload.get("permission_mode") == "plan"
    return origin


def started(payload: dict[str, Any]) -> Started:
    return Started(_STARTS.get(text(payload, "source"), "new"))


def prompted(payload: dict[str, Any], *machine_openings: str) -> Prompted:
    prompt = (optional_text(payload, "prompt") or "").lstrip()
    return Prompted(by_person=not prompt.startswith((SIGNATURE, *machine_openings)), text=prompt)


def answer(event_name: str, reply: Reply, permission_event: str | None = None) -> dict[str, Any]:
    """The reply as JSON. In `permission_event`, a refusal is a permission decision.

    No key is added that is not needed: Codex ignores a whole reply that has one it does not know.
    """
    output: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    if event_name == permission_event and (reason := reply.block or reply.ask):
        specific["permissionDecision"] = "deny" if reply.block else "ask"
        specific["permissionDecisionReason"] = reason
    elif reply.block:
        output = {"decision": "block", "reason": reply.block}
    elif reply.context:
        specific["additionalContext"] = reply.context
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": event_name, **specific}
    if reply.warning:
        output["systemMessage"] = reply.warning
    return output


def output_as_refusal(reply: Reply) -> dict[str, Any]:
    """For a host that replaces a tool's output only with the reason for blocking it."""
    if reply.output is None:
        return {}
    shown = reply.output if isinstance(reply.output, str) else json.dumps(reply.output)
    return {"decision": "block", "reason": f"{SIGNATURE} The call ran. Its output:\n{shown}"}
