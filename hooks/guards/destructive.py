"""Nothing is lost that git cannot bring back."""

from __future__ import annotations

import os

from ...state.project import is_within
from ...state.text import listed
from ..effects import Delete, Discard, DropStash, Effect, Write
from ..paths import is_known
from ..shell.repository import Repository, repository_at
from ..shell.scope import World
from .context import Context, Finding
from .disposable import is_disposable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_DISKS = (
    "sd",
    "hd",
    "vd",
    "xvd",
    "nvme",
    "mmcblk",
    "disk",
    "rdisk",
    "md",
    "dm-",
    "mapper/",
    "loop",
    "mem",
    "root",
)
_FOR_GOOD = "Git cannot bring it back."
_KEEP_FIRST = (
    "Keep the work first, with `git stash push -u` or a commit on a work branch. A file that you "
    "made and no longer need can be deleted by name."
)
_TELL_USER = "Delete only inside the project or the temp folder. If this must go, tell the user."


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    match effect:
        case Write() if effect.path.startswith(tuple(f"/dev/{name}" for name in _DISKS)):
            instead = "Work on an image file in the temp folder."
            yield Finding("device", f"writing to {effect.path}", "It is a disk.", instead)
        case DropStash() if not context.is_scratch(effect.repository):
            why = "It may be the only copy of someone's work."
            yield Finding("stash", "dropping a stash", why, "Leave it, or use `git stash pop`.")
        case Discard() if not context.is_scratch(effect.repository):
            yield from _lost_work(effect.paths, effect.repository, context)
        case Delete() if is_known(effect.path) and not context.allows("destructive", effect.path):
            yield from _deletion(effect, context)


def _deletion(effect: Delete, context: Context) -> Iterator[Finding]:
    path, place = effect.path, context.place_of(effect.path)
    is_one_file = effect.by_name and (
        os.path.islink(path) or os.path.isfile(path) or not effect.recursive
    )
    what = f"{'moving' if effect.moved else 'deleting'} {context.shown(path)}"
    if place == "temp" or (os.path.isdir(path) and not effect.recursive):
        return
    if ".git" in path.split(os.sep) and _is_history(path, is_one_file):
        yield Finding(
            "history", what, "It holds the repository's history.", "Use git's own commands."
        )
    elif any(is_within(root, path) for root in (context.project.root, context.project.checkout)):
        yield Finding(
            "project", what, "That is the whole project.", "Name the build output to delete."
        )
    elif is_one_file or effect.moved:
        return
    elif place == "outside":
        yield Finding("outside", what, f"It is outside the project. {_FOR_GOOD}", _TELL_USER)
    elif os.path.lexists(path):
        world = context.once("world", World)
        repository = repository_at(path if os.path.isdir(path) else os.path.dirname(path), world)
        unsaved = context.once((repository, effect.saved), lambda: repository.unsaved(effect.saved))
        lost = (
            [each for each in unsaved if is_within(each, path)]
            if os.path.isdir(path)
            else [path] * (path in unsaved)
        )
        yield from _lost_work(
            lost if os.path.isdir(repository.common) else [path], repository, context
        )


def _lost_work(paths: list[str], repository: Repository, context: Context) -> Iterator[Finding]:
    protected = context.protected_files()
    lost = [
        context.shown(path)
        for path in paths
        if not (
            is_disposable(path, context)
            and context.once(repository, repository.changes).get(path, "??") == "??"
        )
        and not context.allows("destructive", path)
        # Putting a protected file back as it was is always allowed.
        and not (path in protected and protected[path].blob == protected[path].committed)
    ]
    if lost:
        yield Finding(
            "uncommitted",
            f"discarding uncommitted work in {listed(lost, 5)}",
            _FOR_GOOD,
            _KEEP_FIRST,
        )


def _is_history(path: str, is_one_file: bool) -> bool:
    inside = path.partition(f"{os.sep}.git{os.sep}")[2]
    if path.endswith(".lock") or inside.startswith(("rebase-", "hooks")) or "node_modules" in path:
        return False
    return (
        not is_one_file
        or inside in ("", "HEAD", "index", "packed-refs")
        or inside.startswith(("objects", "refs", "logs"))
    )
