"""Secrets stay where they are: not shown, sourced, copied, moved, sent, staged or lost."""

from __future__ import annotations

import os

from ..effects import Delete, Discard, Effect, Read, ReadFolder, SearchFolder, Write
from ..paths import matches
from .context import Context, Finding
from .secret_files import is_secret, secrets_in, shown_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_DOING = {
    "read": "reading",
    "source": "sourcing",
    "copy": "copying",
    "move": "moving",
    "send": "sending",
    "stage": "staging",
}
_EXPOSED = "It holds secrets, which must not reach this conversation, git or any other place."
_IRREPLACEABLE = "It holds secrets that git cannot bring back."
_USE_SAMPLE = (
    "Take the names of settings from a sample such as .env.example, and let the program load the "
    "real file itself. To see whether it exists, use `test -f`."
)
_LEAVE_IT = (
    "Leave it as it is. Put new settings in a sample such as .env.example, and tell the user."
)
_INSTEAD = {
    "stage": "Stage the other files by name, and add this one to .gitignore.",
    "move": _LEAVE_IT,
}


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    match effect:
        case Read() if is_secret(effect.path, context) and (
            effect.certain or os.path.isfile(effect.path)
        ):
            what = f"{_DOING[effect.verb]} {context.shown(effect.path)}"
            finding = Finding(effect.verb, what, _EXPOSED, _INSTEAD.get(effect.verb, _USE_SAMPLE))
            finding.secret_file = effect.path
            yield finding
        case ReadFolder():
            for path in secrets_in(effect.path, context):
                if not matches(path, os.path.realpath(effect.path), effect.excluded):
                    what = f"{_DOING[effect.verb]} a folder that holds {context.shown(path)}"
                    instead = (
                        "Name the files that you need, or leave that one out with `--exclude`."
                    )
                    yield Finding(effect.verb, what, _EXPOSED, instead)
        case SearchFolder() if path := shown_by(effect, context):
            what = f"a search that would print a line of {context.shown(path)}"
            instead = (
                "Search only the source folders, or use `git grep`, or list the files with `-l`."
            )
            yield Finding("search", what, _EXPOSED, instead)
        case Write() if _would_be_lost(effect.path, context):
            yield Finding(
                "overwrite", f"changing {context.shown(effect.path)}", _IRREPLACEABLE, _LEAVE_IT
            )
        case Delete() | Discard():
            for path in _removed_by(effect, context):
                if _would_be_lost(path, context) and not os.path.islink(path):
                    instead = "Leave it in place, and delete the other files by name."
                    yield Finding(
                        "delete", f"deleting {context.shown(path)}", _IRREPLACEABLE, instead
                    )


def _would_be_lost(path: str, context: Context) -> bool:
    """Making a new one loses nothing, nor does clearing up in the temp folder."""
    return (
        is_secret(path, context)
        and os.path.isfile(path)
        and context.place_of(os.path.realpath(path)) != "temp"
    )


def _removed_by(effect: Delete | Discard, context: Context) -> list[str]:
    if isinstance(effect, Discard):
        return effect.paths
    if not effect.recursive or not os.path.isdir(effect.path) or os.path.islink(effect.path):
        return [effect.path]
    from .disposable import is_disposable

    # Outside the project, the destructive guard refuses without a walk of the whole disk.
    is_ours = context.place_of(effect.path) == "project" or os.path.basename(effect.path)[:1] == "."
    return (
        secrets_in(effect.path, context)
        if is_ours and not is_disposable(effect.path, context)
        else []
    )
