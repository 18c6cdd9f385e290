"""Git's history, read with one process for each question however many commits it names."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

MOST_COMMITS = 50_000
_PATIENCE = 60
_LOG = ("log", "--no-show-signature", "--no-color", "--encoding=UTF-8", "--ignore-missing")


class Logged(NamedTuple):
    parents: list[str]
    authored: int
    committed: int
    subject: str


def is_commit_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) is not None


def graph(checkout: str, revisions: Iterable[str]) -> dict[str, Logged]:
    """Oldest first. Revisions that no longer exist are passed over."""
    options = (
        f"--max-count={MOST_COMMITS}",
        "--date-order",
        "--format=%H%x00%P%x00%at%x00%ct%x00%s",
    )
    commits: dict[str, Logged] = {}
    for line in reversed(_ask(checkout, revisions, *_LOG, *options, "--stdin").split("\n")):
        if match := re.fullmatch(r"(\w+)\0(.*?)\0(\d+)\0(\d+)\0(.*)", line):
            commit, parents, authored, committed, subject = match.groups()
            commits[commit] = Logged(parents.split(), int(authored), int(committed), subject)
    return commits


def off_branch(checkout: str, commits: Iterable[str]) -> set[str]:
    """Those that a rebase, an amend or a reset has left behind."""
    return set(_ask(checkout, commits, "rev-list", "--stdin", "--not", "--all").split())


def lines_changed(checkout: str, commits: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Lines added and removed. Merges and binary files have none."""
    options = ("--no-walk", "--root", "--numstat", "--find-renames", "--no-textconv")
    listing = _ask(checkout, commits, *_LOG, *options, "--format=%x00%H", "--stdin")
    changed: dict[str, tuple[int, int]] = {}
    for entry in listing.split("\0")[1:]:
        files = re.findall(r"^(\d+)\t(\d+)\t", entry, re.MULTILINE)
        added, removed = (sum(int(file[side]) for file in files) for side in (0, 1))
        changed[entry.split("\n", 1)[0]] = added, removed
    return changed


def _ask(checkout: str, revisions: Iterable[str], *arguments: str) -> str:
    """Revisions go in on stdin: those of 10,000 tasks do not fit on every command line."""
    asked = "".join(f"{revision}\n" for revision in revisions)
    if not asked:
        return ""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "-C", checkout, *arguments],
            input=asked.encode(errors="replace"),
            capture_output=True,
            timeout=_PATIENCE,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")
