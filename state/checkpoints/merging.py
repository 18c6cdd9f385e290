"""New trees from old ones. Nothing here touches a checkout.

Files are merged one by one. Git's own merge would obey the project's merge drivers, with which an
undo can succeed and leave the work in place.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .. import git
from .differences import (
    LINK,
    SUBMODULE,
    Entry,
    FileChange,
    changed,
    entries,
    index_info,
    parsed,
    read_blobs,
)
from .lines import merge_neighbours
from .store import Checkpoints

Files = dict[str, Entry | None]  # None for a file that goes.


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
    clean, _, conflicts = _merge(checkpoints, before, onto, after)
    return Replayed(edited(checkpoints, onto, clean), conflicts)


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
    clean, marked, conflicts = _merge(checkpoints, base, ours, theirs)
    return edited(checkpoints, ours, clean | marked), conflicts


def edited(checkpoints: Checkpoints, tree: str, files: Files) -> str:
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
    asked = ("rev-parse", "--verify", f"{commit}^{{tree}}")
    return checkpoints.about((commit,), *asked).decode().strip()


def folders_of(path: str) -> list[str]:
    """The folders that a path lies in, the nearest first."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]


def _merge(
    checkpoints: Checkpoints, base: str, ours: str, theirs: str
) -> tuple[Files, Files, list[str]]:
    """What to change in `ours` without conflict, what with, and the names in conflict."""
    our_changes = {each.old_path: each for each in _with_renames(checkpoints, base, ours)}
    present = entries(checkpoints, ours)
    steps: list[Files] = []  # A renamed file's two names change together, or not at all.
    conflicts: set[str] = set()
    for change in _with_renames(checkpoints, base, theirs):
        old = change.old_path
        now = our_changes[old].path if old in our_changes else old
        path = change.path if now == old else now
        entry, is_clean = _merge_file(checkpoints, path, change.old, present.get(now), change.new)
        renamed_twice = len({old, now, change.path}) == 3
        is_taken = path != now and present.get(path, entry) != entry
        if not is_clean or renamed_twice or is_taken or (path != old and not entry):
            conflicts.update({now, change.path})
        steps.append({path: entry} if is_taken else {now: None} | {path: entry})
    gone = {name for step in steps if conflicts.isdisjoint(step) for name in step if not step[name]}
    staying = present.keys() - gone
    folders = {folder for name in staying for folder in folders_of(name)}
    clean: Files = {}
    marked: Files = {}
    for step in steps:
        for name in [name for name in step if step[name] and name not in present]:
            clashes = staying.intersection(folders_of(name)) or folders.intersection([name])
            for clash in clashes:  # One side has a file where the other has a folder.
                aside = f"{clash}~theirs{name[len(clash) :]}"
                conflicts.update({name, clash, *step})
                marked[aside], step[name] = step[name], None
        (clean if conflicts.isdisjoint(step) else marked).update(step)
    return clean, marked, sorted(conflicts)


def _with_renames(checkpoints: Checkpoints, before: str, after: str) -> list[FileChange]:
    options = ("-r", "-z", "-M", "-l7000", "--no-rename-empty", "--ignore-submodules=none")
    return parsed(checkpoints.git("diff-tree", *options, before, after))


def _merge_file(
    checkpoints: Checkpoints, path: str, base: Entry | None, ours: Entry | None, new: Entry | None
) -> tuple[Entry | None, bool]:
    """The file, and whether it is free of conflicts."""
    if ours in (base, new) or new == base:
        return (ours if new == base else new), True
    if not ours or not new or any(e and e.mode in (LINK, SUBMODULE) for e in (base, ours, new)):
        return ours or new, False

    def stored(content: bytes) -> str:
        return checkpoints.word("hash-object", "-w", "--stdin", stdin=content, write=True)

    mode = new.mode if base and ours.mode == base.mode else ours.mode
    blobs = [base.blob if base else stored(b""), ours.blob, new.blob]
    if len(set(blobs)) < 3:
        return Entry(mode, new.blob if ours.blob == blobs[0] else ours.blob), True
    contents = read_blobs(checkpoints, blobs)
    texts = [contents.get(blob, b"\0") for blob in blobs]
    if any(b"\0" in text[:8000] for text in texts):
        return ours, False
    with checkpoints.scratch() as scratch:
        files = [os.path.join(scratch, name) for name in ("base", "ours", "theirs")]
        for name, text in zip(files, texts, strict=True):
            with open(name, "wb") as file:
                file.write(text)
        # The ids tell our markers from any that a file rightly holds.
        labels = ("-L", ours.blob, "-L", blobs[0], "-L", new.blob)
        merging = ("merge-file", "-p", *labels, files[1], files[0], files[2])
        by_git = git.run_git(checkpoints.project.root, *merging, no=range(128))
    text = merge_neighbours(checkpoints, path, blobs, texts) if by_git.returncode else by_git.stdout
    return Entry(mode, stored(by_git.stdout if text is None else text)), text is not None


def _are_apart(some: set[str], others: set[str]) -> bool:
    def with_folders(paths: set[str]) -> set[str]:
        return paths.union(*map(folders_of, paths))

    return some.isdisjoint(with_folders(others)) and others.isdisjoint(with_folders(some))
