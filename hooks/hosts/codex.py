"""Codex CLI's dialect."""

from __future__ import annotations

from ..actions import Action, DeleteFile, EditFile, MoveFile, ReadFile, RunShell, UnknownTool, WriteFile
from ..events import AfterTool, BeforeTool, Closed, Event, Origin, Reply, Stopping
from .common import answer, origin_of, prompted, started, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BEFORE_TOOL = "PreToolUse"
_FILE_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:")


def read(payload: dict[str, Any]) -> tuple[Origin, Event] | None:
    event = _event(payload)
    return (origin_of("codex", payload), event) if event else None


def write(event_name: str, reply: Reply) -> dict[str, Any]:
    return answer(event_name, reply, BEFORE_TOOL)


def _event(payload: dict[str, Any]) -> Event | None:
    match payload["hook_event_name"]:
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
            return _patch_actions(text(fields, "command"))
        case "view_image":
            return [ReadFile(text(fields, "path"))]
    return [UnknownTool(tool, dict(fields.items()))]


def _patch_actions(patch: str) -> list[Action]:
    sections: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.strip().startswith(_FILE_HEADERS):
            sections.append((line.strip(), []))
        elif sections:
            sections[-1][1].append(line)
    return [action for header, body in sections for action in _file_actions(header, body)]


def _file_actions(header: str, body: list[str]) -> list[Action]:
    verb, path = (part.strip() for part in header.split(":", 1))
    if verb == "*** Delete File":
        return [DeleteFile(path)]
    if verb == "*** Add File":
        return [WriteFile(path, _side(body, "+"))]
    hunks: list[list[str]] = [[]]
    moves: list[Action] = []
    for line in body:
        if line.startswith("*** End Patch"):
            break
        if line.startswith("*** Move to:"):
            moves.append(MoveFile(path, line.split(":", 1)[1].strip()))
        elif line.startswith("@@"):
            hunks.append([])
        else:
            hunks[-1].append(line or " ")
    changes = [(_side(hunk, " -"), _side(hunk, " +")) for hunk in hunks if hunk]
    return [EditFile(path, changes), *moves]


def _side(lines: list[str], marks: str) -> str:
    return "".join(f"{line[1:]}\n" for line in lines if line and line[0] in marks)
