"""The files that must stay as they are in a session, and whether an effect changes one."""

from __future__ import annotations

import os

from ...state.checkpoints.protect import Original, blob_id
from ...state.config.policy import user_config_path
from ...state.files import content_of, real_path
from ...state.project import (
    CONFIG_FILE,
    Project,
    ancestors,
    common_git_folder,
    git_folder,
    is_within,
)
from ..effects.kinds import ChangeMode, Delete, Discard, Effect, Restore, Write
from ..protocol import HOSTS, MOVED_FOLDERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator


def own_paths(project: Project) -> set[str]:
    """The state and its copy in git's folder, the configs, and each host's hook settings."""
    settings = [name for files in HOSTS.values() for name in files]
    paths = {project.state_path(), user_config_path()}
    for folder in (git_folder(project.root), common_git_folder(project.root)):
        paths.add(os.path.join(folder, "agentguard"))
    for root in (project.root, project.checkout):
        paths.update(os.path.join(root, name) for name in (CONFIG_FILE, *settings))
    for variable, replaced in (("HOME", ""), *MOVED_FOLDERS.items()):
        if folder := os.environ.get(variable):
            moved = (name.removeprefix(replaced) for name in settings if name.startswith(replaced))
            paths.update(os.path.join(folder, name) for name in moved)
    return paths | set(map(real_path, paths))


def touched(effect: Effect, kept: Collection[str]) -> Iterator[str]:
    if isinstance(effect, Discard):
        lost, removed = set(effect.paths), effect.removed or ()
        yield from (p for p in kept if p in lost or (p in removed and os.path.isfile(p)))
    elif kept and isinstance(effect, Write | Delete | ChangeMode | Restore):
        # Deleting a link leaves its target alone.
        target = effect.path if isinstance(effect, Delete) else real_path(effect.path)
        for path in dict.fromkeys((effect.path, target)):
            if any(each in kept for each in (*ancestors(path), *_in_small_letters(path))):
                yield path
        if isinstance(effect, Delete | ChangeMode) and effect.recursive and os.path.isdir(target):
            yield from (p for p in kept if is_within(p, target) and os.path.lexists(p))


def _in_small_letters(path: str) -> list[str]:
    """A `.Claude/` that is made here would be `.claude/` on a Mac."""
    folder, dot, rest = path.rpartition(f"{os.sep}.")
    return ancestors(folder + dot + rest.lower()) if dot else []


def puts_back(effect: Effect, path: str, original: Original) -> bool:
    """Whether the file's content ends up as it was at the start."""
    match effect:
        case Write():
            after = effect.result((content_of(path) or b"").decode(errors="replace"))
            return after is not None and blob_id(after.encode(errors="replace")) == original.blob
        case Restore():
            name = f"{effect.revision}:{os.path.relpath(path, effect.repository.checkout)}"
            return effect.repository.ask("rev-parse", name).strip() == original.blob
        case Discard():
            return effect.removed is None and original.committed == original.blob
    return isinstance(effect, ChangeMode)
