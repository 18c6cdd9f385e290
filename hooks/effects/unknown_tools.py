"""What a tool that no dialect knows is likely to do, such as an MCP server's."""

from __future__ import annotations

import re
import shlex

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
_REMOTE_FIELDS = {"owner", "repo", "repository", "project_id", "bucket", "repo_slug"}
_SQL_TOOLS = ("sql", "postgres", "supabase", "neon", "database", "duckdb", "snowflake", "bigquery")
# Tools that do what a command does, by how their names end.
_AS_COMMANDS = {
    "merge_pull_request": "gh pr merge",
    "close_pull_request": "gh pr close",
    "merge_merge_request": "glab mr merge",
    "delete_repository": "gh repo delete",
    "delete_release": "gh release delete",
    "create_release": "gh release create",
}
# PowerShell is read as if it were Bash, with the commonest of its own commands put in Bash's words.
_POWERSHELL = {
    r"\b(?:Get-Content|gc)\b": "cat",
    r"\bRemove-Item\b": "rm",
    r"\bCopy-Item\b": "cp",
    r"\bMove-Item\b": "mv",
    r"\bSet-Location\b": "cd",
    r"\bWrite-(?:Output|Host)\b": "echo",
    r" -Recurse\b": " -r",
    r" -(?:Force|Path|LiteralPath|Destination|Raw)\b": "",
    r"\$env:": "$",
    r"\\": "/",
}


def guessed_actions(tool: actions.UnknownTool) -> list[actions.Action]:
    """The words of its name tell what a tool does with the paths in its fields."""
    name = tool.name.lower().rpartition("__")[2]
    guessed = _commands(tool)
    if not _REMOTE_FIELDS.isdisjoint(tool.fields):
        return guessed  # Its paths are in a repository or a bucket somewhere else.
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


def _commands(tool: actions.UnknownTool) -> list[actions.Action]:
    name, fields = tool.name.lower(), tool.fields
    commands = [text for ending, text in _AS_COMMANDS.items() if name.endswith(ending)]
    if name == "exitworktree" and fields.get("discard_changes") and fields.get("action") != "keep":
        commands.append('git worktree remove --force "$(git rev-parse --show-toplevel)"')
    command = fields.get("command") or fields.get("cmd")
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    if isinstance(command, str):
        for pattern, plain in _POWERSHELL.items() if "powershell" in name else ():
            command = re.sub(pattern, plain, command, flags=re.IGNORECASE)
        words = fields.get("args")
        commands.append(
            f"{command} {shlex.join(map(str, words))}" if isinstance(words, list) else command
        )
    sql = fields.get("sql") or (any(word in name for word in _SQL_TOOLS) and fields.get("query"))
    if isinstance(sql, str):
        commands.append(shlex.join(("psql", "-d", str(fields.get("database", "")), "-c", sql)))
    folder = fields.get("cwd") or fields.get("workdir")
    return [
        actions.RunShell(each, folder if isinstance(folder, str) else None) for each in commands
    ]
