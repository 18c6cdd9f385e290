"""What each checkout's manifests held when they were last looked at."""

from __future__ import annotations

import os

from ...state.errors import AgentguardError
from ...state.files import content_of, read_record, write_record
from ...state.project import git_folder, is_checkout
from ..effects.paths import DEPENDENCY_FOLDERS, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...state.project import Project
    from .context import Context

    Seen = dict[str, list[Any]]  # For each path, its stamp and the packages that it declares.

_DEEPEST, _MOST_ENTRIES = 5, 10_000
_NOT_OURS = DEPENDENCY_FOLDERS | {"vendor", "target", "build", "dist"}


def first_look(context: Context) -> None:
    """What the manifests hold before any tool has run in this checkout was there before."""
    project = context.project
    if not os.path.exists(_record_path(project, project.checkout)) and is_watching(context):
        remember({path: entry(path, stamp) for path, stamp in stamps(project).items()}, project)


def is_watching(context: Context) -> bool:
    from ...state.config.bans import may_have_bans

    return context.mode("packages") != "off" and may_have_bans(context.project, context.policy)


def last_seen(project: Project) -> Seen:
    """A worktree that the call itself made is taken to have started like the main checkout."""
    for checkout in (project.checkout, project.root):
        try:
            seen = read_record(_record_path(project, checkout))["manifests"]
            return {project.checkout + path[len(checkout) :]: seen[path] for path in seen}
        except (AgentguardError, KeyError, TypeError):
            continue
    return {}


def remember(seen: Seen, project: Project) -> None:
    try:
        project.make_state_folder()
        write_record(_record_path(project, project.checkout), {"manifests": seen})
    except OSError:
        pass


def stamps(project: Project) -> dict[str, list[int]]:
    from ..effects.manifests import ecosystem_of

    def enter(found: os.DirEntry[str], depth: int) -> bool:
        is_ours = found.name not in _NOT_OURS and found.name[0] != "."
        return depth < _DEEPEST and is_ours and not is_checkout(found.path)

    return {
        found.path: [found.stat().st_mtime_ns, found.stat().st_size]
        for found, _ in walk(project.checkout, enter, _MOST_ENTRIES)
        if found.name.endswith((".json", ".toml", ".txt", ".in", ".mod", "Pipfile"))
        and ecosystem_of(found.path)
        and os.path.isfile(found.path)
    }


def entry(path: str, stamp: list[int]) -> list[Any]:
    from ..effects.manifests import declared

    text = (content_of(path) or b"").decode("utf-8-sig", "replace")
    return [stamp, sorted(declared(path, text))]


def _record_path(project: Project, checkout: str) -> str:
    worktree = "" if checkout == project.root else f"-{os.path.basename(git_folder(checkout))}"
    return project.state_path(f"declared{worktree}.json")
