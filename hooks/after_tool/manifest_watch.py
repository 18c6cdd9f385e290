"""Notices a banned package that a script put into a manifest, unseen by any guard."""

from __future__ import annotations

import os

from ...state.config.bans import may_have_bans
from ...state.errors import AgentguardError
from ...state.files import read_record, write_record
from ..effects.manifests import declared, ecosystem_of
from ..effects.paths import DEPENDENCY_FOLDERS, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..guards.context import Context, Finding

_FILE = "manifests.json"
_DEEPEST, _MOST_ENTRIES = 5, 10_000
_NOT_OURS = DEPENDENCY_FOLDERS | {"vendor", "target", "build", "dist"}


def first_look(context: Context) -> None:
    """What the manifests hold before any tool has run was there before."""
    if _is_watching(context):
        _remember({path: _entry(path, stamp) for path, stamp in _stamps(context).items()}, context)


def banned_additions(context: Context, made_commits: bool) -> list[Finding]:
    """Each is reported once."""
    if not _is_watching(context):
        return []
    try:
        known = dict(read_record(context.project.state_path(_FILE))["manifests"])
    except (AgentguardError, KeyError, TypeError, ValueError):
        known = {}
    changed = {
        path: stamp
        for path, stamp in _stamps(context).items()
        if known.get(path, [None])[0] != stamp
    }
    if not changed:
        return []
    from ..guards.packages import banned_among, committed_text, finding

    findings: list[Finding] = []
    for path, stamp in changed.items():
        before, known[path] = set(known.get(path, [None, []])[1]), _entry(path, stamp)
        for name, ban in banned_among(
            set(known[path][1]) - before, ecosystem_of(path) or "", context
        ):
            # One that is committed came with a branch, unless this very call committed it.
            if made_commits or name not in declared(path, committed_text(path)):
                findings.append(finding(f"{name} was added to {context.shown(path)}", ban))
    _remember({path: entry for path, entry in known.items() if os.path.exists(path)}, context)
    return findings


def _is_watching(context: Context) -> bool:
    return context.mode("packages") != "off" and may_have_bans(context.project, context.policy)


def _stamps(context: Context) -> dict[str, list[int]]:
    def enter(entry: os.DirEntry[str], depth: int) -> bool:
        return depth < _DEEPEST and entry.name not in _NOT_OURS and entry.name[0] != "."

    entries = walk(context.project.checkout, enter, _MOST_ENTRIES)
    return {
        entry.path: [entry.stat().st_mtime_ns, entry.stat().st_size]
        for entry, _ in entries
        if entry.name.endswith((".json", ".toml", ".txt", ".in", ".mod", "Pipfile"))
        and ecosystem_of(entry.path)
        and os.path.isfile(entry.path)
    }


def _entry(path: str, stamp: list[int]) -> list[Any]:
    from ..guards.packages import text_of

    return [stamp, sorted(declared(path, text_of(path)))]


def _remember(manifests: dict[str, Any], context: Context) -> None:
    try:
        context.project.make_state_folder()
        write_record(context.project.state_path(_FILE), {"manifests": manifests})
    except OSError:
        pass
