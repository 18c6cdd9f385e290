"""From what a tool call asks for to its effects, so that one policy covers every tool."""

from __future__ import annotations

import os

from ..effects.kinds import Delete, Effect, Question, Read, SearchFolder, Write
from ..effects.paths import real_place
from ..protocol import actions
from .scope import PastLimit, Scope, World

LONGEST_COMMAND = 1024 * 1024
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


def effects_of(asked: list[actions.Action], cwd: str, world: World) -> list[Effect]:
    """Raises PastLimit."""
    scope = Scope(world, cwd)
    for action in asked:
        apply(action, scope)
    return scope.world.effects


def apply(action: actions.Action, scope: Scope) -> None:
    def path_of(word: str) -> str:
        return scope.path(os.path.expanduser(word) if word.startswith("~/") else word)

    world = scope.world
    match action:
        case actions.RunShell():
            if len(action.command.encode(errors="replace")) > LONGEST_COMMAND:
                raise PastLimit("it is longer than the limit of 1 MiB for a command")
            from .walker import Walker

            scope.folder = path_of(action.folder or ".")
            Walker().script(action.command, scope)
        case actions.ReadFile():
            world.effects += map(Read, _matching(path_of(action.path), scope))
        case actions.WriteFile():
            world.effects.append(Write(path_of(action.path), action.content))
        case actions.EditFile():
            path = path_of(action.path)
            world.effects.append(Write(path, changes=action.changes, everywhere=action.everywhere))
        case actions.MoveFile():
            path, destination = path_of(action.path), path_of(action.destination)
            world.effects += (
                Read(path, "move"),
                Delete(real_place(path), moved=True),
                Write(destination),
            )
        case actions.DeleteFile():
            world.effects.append(
                Delete(
                    real_place(path_of(action.path)), recursive=os.path.isdir(path_of(action.path))
                )
            )
        case actions.Search() if action.shows_lines:
            world.effects.append(_search(action, path_of(action.path or ".")))
        case actions.AskUser():
            world.effects.append(Question(action.question))
        case actions.UnknownTool():
            for each in _guessed_actions(action):
                apply(each, scope)


def _matching(path: str, scope: Scope) -> list[str]:
    if "*" not in path:
        return [path]
    from .expansion import glob

    scope.globs_hidden = True
    return [path, *glob(path, scope)]


def _search(action: actions.Search, path: str) -> Effect:
    if not os.path.isdir(path):
        return Read(path)
    from .patterns import Matcher
    from .programs.search import narrow

    matcher = Matcher([action.pattern])
    matcher.ignore_case = action.ignore_case
    search = SearchFolder(path, matcher, hidden=True, ignored=action.includes_ignored)
    globs = (action.glob or "").split()
    globs = [each for glob in globs for each in ([glob] if "{" in glob else glob.split(","))]
    narrow(search, globs, [action.file_type] if action.file_type else [])
    return search


def _guessed_actions(tool: actions.UnknownTool) -> list[actions.Action]:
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
