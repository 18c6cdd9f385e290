"""Secrets stay where they are: not shown, sourced, copied, moved, sent, staged or lost."""

from __future__ import annotations

import os

from ...state.files import real_path
from ..effects.kinds import (
    Delete,
    Discard,
    Effect,
    Read,
    ReadFolder,
    SearchFolder,
    ShowCredential,
    Write,
)
from ..effects.paths import selected_by
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_EXPOSED = "It holds secrets, which must not reach this conversation, git or any other place."
_IRREPLACEABLE = "It holds secrets that git cannot bring back."
_IS_A_MASK = "It only stands for a secret value, which the write would destroy."
_IS_A_CREDENTIAL = "It is a credential, which must not reach this conversation."
_HAND_IT_OVER = (
    "Hand it straight to the program that needs it. To see whether a variable is set, use `test -n "
    '"$NAME"`; to list names, `env | cut -d= -f1`.'
)
_USE_SAMPLE = (
    "Take the names of settings from a sample such as .env.example, and let the program load the "
    "real file itself. To see whether it exists, use `test -f`."
)
_LEAVE_IT = "Leave it as it is. Put new settings in a sample such as .env.example; tell the user."
_NARROW = "Search only the source folders, or leave that file out with `--exclude` or a glob."
_EXCLUDE = "Name the files that you need, or leave that one out with `--exclude`."
_BY_NAME = "Leave it in place, and delete the other files by name."
_IGNORE_IT = "Stage the other files by name, and add this one to .gitignore."
# Each rule: what the call does to the file, why that is refused, and what to do instead.
_RULES = {
    "read": ("reading", _EXPOSED, _USE_SAMPLE),
    "source": ("sourcing", _EXPOSED, _USE_SAMPLE),
    "copy": ("copying", _EXPOSED, _USE_SAMPLE),
    "send": ("sending", _EXPOSED, _USE_SAMPLE),
    "move": ("moving", _EXPOSED, _LEAVE_IT),
    "stage": ("staging", _EXPOSED, _IGNORE_IT),
    "folder": ("taking in a folder that holds", _EXPOSED, _EXCLUDE),
    "search": ("a search that would print a line of", _EXPOSED, _NARROW),
    "overwrite": ("changing", _IRREPLACEABLE, _LEAVE_IT),
    "delete": ("deleting", _IRREPLACEABLE, _BY_NAME),
}


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    for rule, path in _breaches(effect, context):
        doing, why, instead = _RULES[rule]
        finding = Finding(rule, f"{doing} {context.shown(path)}", why, instead)
        finding.secret_file, finding.exception = path, context.pattern_for(path)
        yield finding
    if isinstance(effect, ShowCredential) and not _may_be_printed(effect.name, context):
        finding = Finding("credential", f"printing {effect.name}", _IS_A_CREDENTIAL, _HAND_IT_OVER)
        finding.is_for_workers = True
        finding.exception = effect.name if effect.name.startswith("$") else ""
        yield finding
    if isinstance(effect, Write) and (keys := _masks_written(effect, context)):
        what = f"writing the mask of {keys[0]} into {context.shown(effect.path)}"
        yield Finding("mask", what, _IS_A_MASK, "Edit only the lines around it.")


def _may_be_printed(name: str, context: Context) -> bool:
    return name in context.policy.items("secrets", "allow")


def _masks_written(write: Write, context: Context) -> list[str]:
    added = [write.text or "", write.fragment, *(new for _, new in write.changes or ())]
    if not any("masked:" in text for text in added):
        return []
    from ...state.config.secret_files import start_of
    from ...state.masking import known_secrets

    secrets = known_secrets(context.project, context.policy)
    on_disk = secrets.masks_in(start_of(write.path).decode(errors="replace"))
    return [key for key in secrets.masks_in("\n".join(added)) if key not in on_disk]


def _breaches(effect: Effect, context: Context) -> Iterator[tuple[str, str]]:
    match effect:
        case Read() if context.is_secret(effect.path):
            if effect.certain or os.path.isfile(effect.path):
                yield effect.verb, effect.path
        case ReadFolder():
            for path in context.secrets_in(effect.path):
                if not selected_by(path, real_path(effect.path), effect.excluded):
                    yield "stage" if effect.verb == "stage" else "folder", path
        case SearchFolder():
            yield from (("search", path) for path in _shown_by(effect, context))
        case Write() if _would_be_lost(effect.path, context):
            yield "overwrite", effect.path
        case Delete() | Discard():
            for path in _removed_by(effect, context):
                if _would_be_lost(path, context) and not os.path.islink(path):
                    yield "delete", path


def _shown_by(search: SearchFolder, context: Context) -> Iterator[str]:
    is_folder = os.path.isdir(search.path)
    alone = [search.path] if not is_folder and context.is_secret(search.path) else []
    if secrets := context.secrets_in(search.path) if is_folder else alone:
        from ..effects.searching import matching

        yield from matching(search, secrets, context.world)


def _would_be_lost(path: str, context: Context) -> bool:
    """Making a new one loses nothing, nor does clearing up in the temp folder."""
    exists = context.is_secret(path) and os.path.isfile(path)
    return exists and context.place_of(real_path(path)) != "temp"


def _removed_by(effect: Delete | Discard, context: Context) -> list[str]:
    if isinstance(effect, Discard):
        return effect.paths
    if not effect.recursive or not os.path.isdir(effect.path) or os.path.islink(effect.path):
        return [effect.path]
    from .worth import is_disposable

    # Outside the project, the destructive guard refuses without a walk of the whole disk.
    is_ours = context.place_of(effect.path) == "project" or os.path.basename(effect.path)[:1] == "."
    is_walked = is_ours and not is_disposable(effect.path, context)
    inside = context.secrets_in(effect.path) if is_walked else []
    return [path for path in inside if not context.repository_of(path).is_tracked(path)]
