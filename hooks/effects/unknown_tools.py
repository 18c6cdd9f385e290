"""What a tool that no dialect knows is likely to do, such as an MCP server's."""

from __future__ import annotations

from ..protocol import actions

_PATH_FIELDS = ("path", "paths", "file", "files", "filename", "source", "destination", "uri")
_WRITING_TOOLS = (
    "write",
    "edit",
    "create",
    "replace",
    "insert",
    "update",
    "append",
    "save",
    "patch",
)
_NAMING_TOOLS = ("list", "stat", "info", "exists", "tree", "glob")


def guessed_actions(tool: actions.UnknownTool) -> list[actions.Action]:
    """The words of its name tell what a tool does with the paths in its fields."""
    name = tool.name.lower().rpartition("__")[2]
    guessed: list[actions.Action] = []
    pending = list(tool.fields.items())
    while pending:
        key, value = pending.pop()
        key = key.lower()
        if isinstance(value, dict | list):
            pending += value.items() if isinstance(value, dict) else [(key, each) for each in value]
        elif isinstance(value, str) and key.endswith(_PATH_FIELDS) and len(value) < 4096:
            path = value.removeprefix("file://")
            if "destination" in key or any(word in name for word in _WRITING_TOOLS):
                content = tool.fields.get("content")
                guessed.append(
                    actions.WriteFile(path, content if isinstance(content, str) else None)
                )
            elif any(word in name for word in ("delete", "move", "rename")):
                guessed.append(actions.DeleteFile(path))
            elif not any(word in name for word in _NAMING_TOOLS):
                guessed.append(actions.ReadFile(path))
    return guessed
