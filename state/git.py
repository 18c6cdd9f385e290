"""Questions put to git. Each has the answer None where there is no git, or no repository."""

from __future__ import annotations

import os
import subprocess


def git(folder: str, *arguments: str, timeout: float | None = None) -> str | None:
    """The output of a git command that succeeded."""
    # Without optional locks, `git status` cannot collide with the agent's own git commands.
    command = ["git", "--no-optional-locks", "-C", folder, *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


def head_commit(checkout: str) -> str | None:
    return (git(checkout, "rev-parse", "--verify", "-q", "HEAD") or "").strip() or None


def current_branch(checkout: str) -> str | None:
    """None also on a detached HEAD."""
    return (git(checkout, "symbolic-ref", "--short", "-q", "HEAD") or "").strip() or None


def tracked_files(checkout: str) -> list[str]:
    return (git(checkout, "ls-files", "-z") or "").split("\0")[:-1]


def unignored_files(checkout: str) -> list[str]:
    """The files that git does not ignore, tracked or not. Without git, every file."""
    listed = git(checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed is not None:
        return sorted(set(listed.split("\0")) - {""})
    names: list[str] = []
    for folder, subfolders, files in os.walk(checkout):
        subfolders[:] = set(subfolders) - {".git", ".agentguard", "__pycache__"}
        names += (os.path.relpath(os.path.join(folder, name), checkout) for name in files)
    return sorted(name.replace(os.sep, "/") for name in names)


def uncommitted(checkout: str) -> list[tuple[str, str]] | None:
    """The two-letter status and the path of each changed or untracked file."""
    status = git(checkout, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    if status is None:
        return None
    return [(entry[:2], entry[3:]) for entry in status.split("\0") if entry]
