"""The effects of the hosts' own tools for reading, editing and searching files."""

from __future__ import annotations

import os

from ..protocol import actions
from .kinds import Delete, Effect, Read, SearchFolder, Write
from .paths import own_files, real_place, wildcard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .world import World


def follow_tool(action: actions.Action, folder: str, world: World) -> None:
    def path_of(word: str) -> str:
        return world.path(os.path.expanduser(word) if word.startswith("~/") else word, folder)

    match action:
        case actions.ReadFile():
            world.effects += map(Read, _matching(path_of(action.path)))
        case actions.WriteFile():
            world.effects.append(Write(path_of(action.path), action.content))
        case actions.EditFile():
            path = path_of(action.path)
            world.effects.append(Write(path, changes=action.changes, everywhere=action.everywhere))
        case actions.MoveFile():
            path = path_of(action.path)
            world.effects += (Read(path, "move"), Delete(real_place(path), moved=True))
            world.effects.append(Write(path_of(action.destination), replaces=True))
        case actions.DeleteFile():
            path = path_of(action.path)
            world.effects.append(Delete(real_place(path), recursive=os.path.isdir(path)))
        case actions.Search() if action.shows_lines:
            world.effects.append(_search(action, path_of(action.path or ".")))


def _matching(path: str) -> list[str]:
    if "*" not in path:
        return [path]
    files = own_files(os.path.dirname(path.partition("*")[0]))
    at_depth = (each for each in files if "**" in path or each.count("/") == path.count("/"))
    return [path, *(each for each in at_depth if wildcard(each, path.replace("**/", "*")))]


def _search(action: actions.Search, path: str) -> Effect:
    if not os.path.isdir(path):
        return Read(path)
    from .line_matcher import Matcher
    from .searching import narrow

    matcher = Matcher([action.pattern])
    matcher.ignore_case = action.ignore_case
    search = SearchFolder(path, matcher, hidden=True, ignored=action.includes_ignored)
    globs = (action.glob or "").split()
    globs = [each for glob in globs for each in ([glob] if "{" in glob else glob.split(","))]
    narrow(search, globs, [action.file_type] if action.file_type else [])
    return search
