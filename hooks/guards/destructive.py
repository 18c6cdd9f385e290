"""Nothing is lost that git cannot bring back."""

from __future__ import annotations

import os

from ...state.project import is_within
from ...state.text import listed
from ..effects.kinds import Delete, Discard, DropStash, Effect, Write
from ..effects.paths import is_known
from .context import Context, Finding
from .disposable import is_disposable, is_history

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_DISK_NAMES = "sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ loop mem root"
_DISKS = tuple(f"/dev/{name}" for name in _DISK_NAMES.split())
_KEEP_FIRST = (
    "Keep the work first, with `git stash push -u` or a commit on a work branch. A file that you "
    "made and no longer need can be deleted by name."
)
_TELL_USER = "Delete only inside the project or the temp folder. If this must go, tell the user."
# Each rule: why the call is refused, and what to do instead.
_RULES = {
    "device": ("It is a disk.", "Work on an image file in the temp folder."),
    "stash": ("It may be the only copy of someone's work.", "Leave it, or use `git stash pop`."),
    "history": ("It holds the repository's history.", "Use git's own commands."),
    "project": ("That is the whole project.", "Name the build output to delete."),
    "outside": ("It is outside the project, so git cannot bring it back.", _TELL_USER),
    "uncommitted": ("Git cannot bring it back.", _KEEP_FIRST),
}


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    return (Finding(rule, what, *_RULES[rule]) for rule, what in _breaches(effect, context))


def _breaches(effect: Effect, context: Context) -> Iterator[tuple[str, str]]:
    match effect:
        case Write() if effect.path.startswith(_DISKS):
            yield "device", f"writing to {effect.path}"
        case DropStash() if not context.is_scratch(effect.repository):
            yield "stash", "dropping a stash"
        case Discard() if not context.is_scratch(effect.repository):
            yield from _lost_work(effect.paths, context)
        case Delete() if is_known(effect.path) and not context.allows("destructive", effect.path):
            yield from _deletion(effect, context)


def _deletion(effect: Delete, context: Context) -> Iterator[tuple[str, str]]:
    path, place = effect.path, context.place_of(effect.path)
    is_folder = os.path.isdir(path) and not os.path.islink(path)
    is_named_file = (
        effect.by_name and not is_folder and (os.path.lexists(path) or not effect.recursive)
    )
    what = f"{'moving' if effect.moved else 'deleting'} {context.shown(path)}"
    if place == "temp" or (is_folder and not effect.recursive):
        return
    if is_history(path, is_named_file):
        yield "history", what
    elif is_within(context.project.root, path) or is_within(context.project.checkout, path):
        yield "project", what
    elif is_named_file or effect.moved:
        return
    elif place == "outside":
        yield "outside", what
    elif os.path.lexists(path):
        yield from _lost_work(context.repository_of(path).unsaved_in(path, effect.saved), context)


def _lost_work(paths: list[str], context: Context) -> Iterator[tuple[str, str]]:
    protected = context.protected_files()
    lost = [
        context.shown(path)
        for path in paths
        if not (is_disposable(path, context) and context.repository_of(path).is_new(path))
        and not context.allows("destructive", path)
        # Putting a protected file back as it was is always allowed.
        and not (path in protected and protected[path].blob == protected[path].committed)
    ]
    if lost:
        yield "uncommitted", f"discarding uncommitted work in {listed(lost, 5)}"
