"""New trees from old ones. Nothing here touches a checkout."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from ..errors import GitFailed
from .differences import Entry, changed, index_info
from .store import Checkpoints, nul_split


@dataclass
class Replayed:
    """A file in conflict stays in `tree` as it was."""

    tree: str
    conflicts: list[str] = field(default_factory=list)


def replay(checkpoints: Checkpoints, before: str, after: str, onto: str) -> Replayed:
    """Make the change from `before` to `after` once more, on a third tree."""
    if before == after or after == onto:
        return Replayed(onto)
    if before == onto:
        return Replayed(after)
    wanted = {each.path: each.new for each in changed(checkpoints, before, after)}
    since = {each.path for each in changed(checkpoints, before, onto)}
    if _are_apart(set(wanted), since):
        return Replayed(edited(checkpoints, onto, wanted))
    tree, conflicts = merged(checkpoints, before, onto, after)
    if not conflicts:
        return Replayed(tree)
    # A file that is in the way of a folder is set aside under its name and a commit's id.
    aside = {name for name in conflicts if len(name.rpartition("~")[2]) >= len(tree)}
    names = {name.rpartition("~")[0] if name in aside else name for name in conflicts}
    clean = {
        each.path: each.new
        for each in changed(checkpoints, onto, tree)
        if each.path not in aside and names.isdisjoint([each.path, *folders_of(each.path)])
    }
    return Replayed(edited(checkpoints, onto, clean), sorted(names))


def carry(checkpoints: Checkpoints, before: str, after: str, onto: str) -> str:
    """Like `replay`, but a file in conflict is taken as it is in `after`."""
    replayed = replay(checkpoints, before, after, onto)
    conflicts = set(replayed.conflicts)
    differing = changed(checkpoints, replayed.tree, after) if conflicts else []
    taken = {each.path: each.new for each in differing if each.path in conflicts}
    tree = edited(checkpoints, replayed.tree, taken)
    if tree not in (after, onto):
        checkpoints.own(tree)
    return tree


def merged(checkpoints: Checkpoints, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The tree, with conflict markers in it, and the files in conflict."""

    def commit(tree: str, *parents: str) -> str:
        making = ("commit-tree", "--no-gpg-sign", "-m", "checkpoint", tree, *parents)
        return checkpoints.word(*making, write=True)

    parent = commit(base)  # Git merges only commits.
    sides = [commit(tree, "-p", parent) for tree in (ours, theirs)]
    merging = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages")
    output = checkpoints.git(
        "-c", "merge.directoryRenames=false", *merging, *sides, no=(1, 129), write=True
    )
    if not output:
        raise GitFailed("Telling two changes to one file apart needs git 2.38 or later.")
    tree, *conflicts = nul_split(output)
    return tree, conflicts


def edited(checkpoints: Checkpoints, tree: str, files: dict[str, Entry | None]) -> str:
    """The tree with these files in it, and without those that are None."""
    if not files:
        return tree
    with checkpoints.scratch() as scratch:
        index = os.path.join(scratch, "index")
        checkpoints.git("read-tree", "--no-sparse-checkout", tree, index=index, write=True)
        listing = index_info(files, len(tree))
        checkpoints.git(
            "update-index", "-z", "--index-info", stdin=listing, index=index, write=True
        )
        return checkpoints.word("write-tree", "--missing-ok", index=index, write=True)


def tree_of(checkpoints: Checkpoints, commit: str | None) -> str:
    """No commit has the empty tree."""
    if commit is None:
        return checkpoints.word("hash-object", "-t", "tree", "--stdin")
    return checkpoints.word("rev-parse", "--verify", f"{commit}^{{tree}}")


def folders_of(path: str) -> list[str]:
    """The folders that a path lies in, the nearest first."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


def _are_apart(some: set[str], others: set[str]) -> bool:
    def with_folders(paths: set[str]) -> set[str]:
        return paths.union(*map(folders_of, paths))

    return some.isdisjoint(with_folders(others)) and others.isdisjoint(with_folders(some))
