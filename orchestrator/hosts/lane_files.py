"""A host's settings in a lane's worktree, which holds only what is committed."""

from __future__ import annotations

import os
from pathlib import Path

from ...state import git
from ...state.files import content_of, replace_file


def carry_over(root: Path, lane: Path, name: str) -> None:
    """Make the user's own version of this file, committed or not, the one in force in the lane."""
    if lane != root and (content := content_of(str(root / name))) is not None:
        write_unseen(lane, name, content)


def write_unseen(lane: Path, name: str, content: bytes) -> None:
    """Write a file in a host's folder so that git sees no change. Only this worktree is touched."""
    path = lane / name
    if content_of(str(path)) == content:
        return
    path.parent.mkdir(exist_ok=True)
    if path.parent.is_symlink():
        return  # It leads to a folder of the user's own.
    replace_file(str(path), content, 0o600)
    if git.git(str(lane), "ls-files", "--", name):
        git.run_git(str(lane), "update-index", "--skip-worktree", "--", name)
        return
    ignore_file = os.path.join(os.path.dirname(name), ".gitignore")
    rules = (content_of(str(lane / ignore_file)) or b"").splitlines()
    wanted = dict.fromkeys([*rules, b"/.gitignore", b"/" + os.fsencode(path.name)])
    write_unseen(lane, ignore_file, b"".join(rule + b"\n" for rule in wanted))
