"""Which files a recursive search would look in, and find a line in."""

from __future__ import annotations

import os

from ...state.config.secret_files import start_of
from ...state.files import real_path
from ...state.project import is_checkout
from .paths import braces, own_files, selected_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from .kinds import SearchFolder
    from .world import World

MOST_FILES_READ = 2000
# ripgrep's file types that take in a secret. Any other is taken for the file ending of its name.
_TYPES = {"sh": [".env", "*.env"], "config": ["*.conf", "*.ini"], "yaml": ["*.yml", "*.yaml"]}


def narrow(search: SearchFolder, globs: list[str], types: list[str]) -> None:
    """As ripgrep does with `--glob` and `--type`."""
    globs = [each for glob in globs for each in braces(glob)]
    search.included = [glob for glob in globs if not glob.startswith("!")]
    search.excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    search.globs_override = bool(search.included)
    if not search.included:
        search.included = [glob for name in types for glob in _TYPES.get(name, [f"*.{name}"])]


def files_found(searches: list[SearchFolder], world: World) -> Iterator[str]:
    """What `grep -l` would print. Hidden files come first, as most of what is guarded is hidden."""
    for search in searches:
        files = own_files(real_path(search.path)) if os.path.isdir(search.path) else [search.path]
        ranked = sorted(files, key=lambda path: not os.path.basename(path).startswith("."))
        yield from matching(search, ranked[:MOST_FILES_READ], world)


def matching(search: SearchFolder, paths: Iterable[str], world: World) -> Iterator[str]:
    is_folder = os.path.isdir(search.path)
    top = real_path(search.path) if is_folder else os.path.dirname(search.path)
    for path in paths:
        world.spend(0)
        wanted = not search.included or selected_by(path, top, search.included)
        if wanted and not selected_by(path, top, search.excluded):
            has_line = search.matcher.selected(start_of(path).decode(errors="replace").splitlines())
            if has_line and not (is_folder and _is_passed_over(path, top, search, world)):
                yield path


def _is_passed_over(path: str, top: str, search: SearchFolder, world: World) -> bool:
    if search.globs_override:
        return False
    if not search.hidden and f"{os.sep}." in path[len(top) :]:
        return True
    repository = world.repository_at(os.path.dirname(path))
    if search.ignored or not is_checkout(repository.checkout):
        return False
    return repository.is_ignored(path) if search.untracked else not repository.is_tracked(path)
