"""Nothing is lost that git cannot bring back."""

from __future__ import annotations

import os

from ...state.files import real_path
from ...state.project import is_within
from ...state.text import listed
from ..effects.kinds import (
    ChangeMode,
    Delete,
    Discard,
    DropStash,
    Effect,
    GitEffect,
    MoveBranch,
    Read,
    RewriteHistory,
    Write,
)
from ..effects.paths import is_known
from .context import Context, Finding
from .worth import data_in, is_disposable, is_history, is_users_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..effects.repository import Work

    Breaches = Iterator[tuple[str, str, str]]  # The rule, what is refused, and the path at stake.

_DISK_NAMES = "sd hd vd xvd nvme mmcblk disk rdisk md dm- mapper/ loop mem root"
_DISKS = tuple(f"/dev/{name}" for name in _DISK_NAMES.split())
_STASH = "git stash push -u"
_KEEP_FIRST = (
    f"Keep the work first, with `{_STASH}` or a commit on a work branch. A file that you "
    "made and no longer need can be deleted by name."
)
_TELL_USER = "Delete only inside the project or the temp folder. If this must go, tell the user."
_STAY_INSIDE = "Change only the project and the temp folder. If more is needed, tell the user."
_OWN_DATA = "Leave it. Point the program at new data, in the temp folder or under a test name."
_EDIT_IT = "Edit the file where it stands, or write to a new name."
_SMALLER = f"Change the files one by one, or put `{_STASH} &&` before the command."
# Each rule: why the call is refused, and what to do instead.
_RULES = {
    "device": ("It is a disk.", "Work on an image file in the temp folder."),
    "stash": ("It may be the only copy of someone's work.", "Leave it, or use `git stash pop`."),
    "history": ("It holds the repository's history.", "Use git's own commands."),
    "project": ("That is the whole project.", "Name the build output to delete."),
    "outside": ("It is outside the project, so git cannot bring it back.", _TELL_USER),
    "uncommitted": ("Git cannot bring it back.", _KEEP_FIRST),
    "unknown": ("Git did not say whether work would be lost.", _SMALLER),
}
_RULES_FOR_WORKERS = {
    "overwrite": ("It holds work of the user's that git cannot bring back.", _EDIT_IT),
    "data": ("It is data that git does not keep, so nothing can bring it back.", _OWN_DATA),
    "users-files": ("It is the user's, outside the project, and cannot be put back.", _STAY_INSIDE),
    "rewrite": ("The old commits would be lost.", "Add a commit on top, and tell the user."),
    "branch": ("Some of its commits are on no other branch.", "Leave it, and use a new name."),
}


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    for rule, what, path in _breaches(effect, context):
        if effect.is_indirect and isinstance(effect, Delete) and rule not in ("data", "project"):
            continue  # A project's own scripts know what they can make again.
        finding = Finding(rule, what, *(_RULES | _RULES_FOR_WORKERS)[rule])
        if context.lane:  # It may not use the stash.
            finding.instead = finding.instead.replace(_STASH, "git add -A && git commit -m wip")
        finding.is_for_workers = rule in _RULES_FOR_WORKERS
        finding.exception = path and context.pattern_for(path)
        yield finding


def _breaches(effect: Effect, context: Context) -> Breaches:
    match effect:
        case Write() if effect.path.startswith(_DISKS):
            yield "device", f"writing to {effect.path}", ""
        case GitEffect() if not context.is_scratch(effect.repository):
            yield from _by_git(effect, context)
        case Delete() if is_known(effect.path) and not context.allows("destructive", effect.path):
            yield from _deletion(effect, context)
        case Write() | ChangeMode() if not context.allows("destructive", effect.path):
            yield from _change(effect, context)


def _by_git(effect: GitEffect, context: Context) -> Breaches:
    repository = effect.repository
    match effect:
        case DropStash():
            yield "stash", "dropping a stash", ""
        case RewriteHistory():
            yield "rewrite", "rewriting the repository's history", ""
        case MoveBranch(forced=True) if repository.has_own_commits(effect.branch, effect.target):
            yield "branch", f"{'moving' if effect.target else 'deleting'} {effect.branch}", ""
        case Discard(is_unseen=True):
            yield "unknown", f"discarding changes unseen ({repository.failure})", ""
        case Discard():
            kept = context.once(
                ("put back", context.world), lambda: _put_back(context.world.effects)
            )
            yield from _lost_work([path for path in effect.paths if path not in kept], context)


def _put_back(effects: list[Effect]) -> set[str]:
    """The files that a call copies aside, has git reset, and then writes again."""
    copied, reset, written = set[str](), set[str](), set[str]()
    for effect in effects:
        match effect:
            case Read(verb="copy"):
                copied.add(effect.path)
            case Discard():
                reset.update(copied.intersection(effect.paths))
                written.difference_update(effect.paths)
            case Write() if effect.path in reset:
                written.add(effect.path)
    return written


def _deletion(effect: Delete, context: Context) -> Breaches:
    path, place = effect.path, context.place_of(effect.path)
    is_folder = os.path.isdir(path) and not os.path.islink(path)
    is_named_file = (
        effect.by_name and not is_folder and (os.path.lexists(path) or not effect.recursive)
    )
    what = f"{'moving' if effect.moved else 'deleting'} {context.shown(path)}"
    if place == "temp" or (is_folder and not effect.recursive):
        return
    if is_history(path, is_named_file):
        yield "history", what, path
    elif is_within(context.project.root, path) or is_within(context.project.checkout, path):
        yield "project", what, ""
    elif place == "outside" and not (is_named_file or effect.moved):
        yield "outside", what, path
    elif place == "outside" and is_users_file(path, context):
        yield "users-files", what, path
    elif place == "project" and os.path.lexists(path) and not effect.moved:
        if not is_named_file:
            yield from _unsaved(path, effect.saved, what, context)
        if data := data_in(path, context):
            yield "data", what if data == path else f"{what}, with {context.shown(data)}", path


def _change(effect: Write | ChangeMode, context: Context) -> Breaches:
    path = real_path(effect.path)
    if effect.path.startswith(("/dev/", "/proc/")) or not is_known(path):
        return
    place, what = context.place_of(path), f"overwriting {context.shown(path)}"
    if place == "outside" and is_users_file(path, context):
        yield "users-files", f"changing {context.shown(path)}", path
    elif place == "project" and isinstance(effect, Write) and _drops_content(effect, path, context):
        if data_in(path, context):
            yield "data", what, path
        elif not is_disposable(path, context) and _holds_users_work(effect, path, context):
            yield "overwrite", what, path


def _holds_users_work(write: Write, path: str, context: Context) -> bool:
    return any(_unsaved(path, write.saved, "", context)) and context.may_hold_users_work(path)


def _drops_content(write: Write, path: str, context: Context) -> bool:
    has_content = write.replaces and os.path.isfile(path) and os.path.getsize(path) > 0
    return has_content and not context.is_workers_own(path)


def _unsaved(path: str, saved: tuple[Work, ...], what: str, context: Context) -> Breaches:
    repository = context.repository_of(path)
    unsaved = repository.unsaved_in(path, saved)
    if not repository.failure:
        yield from _lost_work(unsaved, context)
    elif not is_disposable(path, context):
        yield "unknown", f"{what} unseen ({repository.failure})", path


def _lost_work(paths: list[str], context: Context) -> Breaches:
    lost = [
        path
        for path in paths
        if not (is_disposable(path, context) and context.repository_of(path).is_new(path))
        and not context.allows("destructive", path)
        # Putting a protected file back as it was is always allowed.
        and not ((original := context.original_of(path)) and original.blob == original.committed)
    ]
    if lost:
        shown = listed([context.shown(path) for path in lost], 5)
        only = lost[0] if len(lost) == 1 else ""
        yield "uncommitted", f"discarding uncommitted work in {shown}", only
