"""The files that a final pass ran on, and whether they are still the same."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from typing import NamedTuple

from .. import git
from ..checkpoints import differences, taking
from ..checkpoints.store import Checkpoints
from ..project import Project

# What merely running a project's tools leaves behind, ignored or not. It is nobody's work.
TOOL_OUTPUT = (
    r"(?:^|/)(?:__pycache__|\.\w+_cache|\.hypothesis|\.nyc_output|\.coverage(?:\.[^/]*\d)?"
    r"|\.DS_Store|\.eslintcache|[^/]*\.(?:pyc|tsbuildinfo))(?:/|$)"
)


class Files(NamedTuple):
    fingerprint: str  # Changes with any file that git does not ignore.
    tree: str | None  # Their checkpoint. None without git.


def files_now(project: Project, session_id: str) -> Files:
    if taking.can_take(project.checkout):
        checkpoint = taking.take(Checkpoints(project, session_id))
        return Files(taking.fingerprint(checkpoint, project.checkout), checkpoint.tree)
    digest = hashlib.sha256()
    for name in git.unignored_files(project.checkout):
        with suppress(OSError):
            if not re.search(TOOL_OUTPUT, name):
                found = os.lstat(os.path.join(project.checkout, name))
                digest.update(repr((name, found.st_size, found.st_mtime_ns)).encode())
    return Files(digest.hexdigest(), None)


def work_between(project: Project, session_id: str, before: str, after: str) -> list[str]:
    """The paths that differ between two checkpoints."""
    if before == after:
        return []
    changes = differences.changed(Checkpoints(project, session_id), before, after)
    return [each.path for each in changes if not re.search(TOOL_OUTPUT, each.path)]
