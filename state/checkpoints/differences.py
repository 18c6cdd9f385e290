"""Reading checkpoints: what changed between two, as paths or as a patch, and the files in one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .store import Checkpoints, nul_joined, nul_split

SUBMODULE, LINK, EXECUTABLE = "160000", "120000", "100755"


class Entry(NamedTuple):
    mode: str
    blob: str


@dataclass
class FileChange:
    status: str  # A, M, D, R for a rename, or T for a change between file, link and submodule.
    path: str
    old_path: str  # The same as `path`, unless it was renamed.
    old: Entry | None
    new: Entry | None
    added: int | None = None  # Lines. None for a binary file, or if they were not asked for.
    removed: int | None = None


def changed(
    checkpoints: Checkpoints, before: str, after: str, *, renames: bool = False
) -> list[FileChange]:
    """`before` and `after` are checkpoints or commits."""
    if before == after:
        return []
    asked = ("diff-tree", *_options(renames, lines=False), before, after)
    return parsed(checkpoints.about((before, after), *asked))


def changed_in_each(
    checkpoints: Checkpoints,
    pairs: Iterable[tuple[str, str]],
    *,
    renames: bool = False,
    lines: bool = False,
) -> dict[tuple[str, str], list[FileChange]]:
    """One git process for any number of pairs. A pair whose checkpoint is gone is left out."""
    pairs = list(dict.fromkeys(pairs))
    trees = list({tree for pair in pairs for tree in pair})
    found = checkpoints.git("cat-file", "--batch-check", stdin=_lines(trees)).splitlines()
    held = {tree for tree, line in zip(trees, found, strict=True) if b" tree " in line}
    pairs = [pair for pair in pairs if held.issuperset(pair)]
    headers = [f"{before} {after}\n".encode() for before, after in pairs]
    options = _options(renames, lines)
    output = checkpoints.git("diff-tree", "--stdin", *options, stdin=b"".join(headers))
    result: dict[tuple[str, str], list[FileChange]] = {}
    start = 0
    for pair, header, following in zip(pairs, headers, [*headers[1:], None], strict=False):
        start += len(header)
        end = output.index(following, start) if following else len(output)
        result[pair], start = parsed(output[start:end]), end
    return result


def paths_of(changes: Iterable[FileChange]) -> list[str]:
    return sorted({path for change in changes for path in (change.old_path, change.path)})


def patch(
    checkpoints: Checkpoints, before: str, after: str, *options: str, paths: Iterable[str] = ()
) -> bytes:
    """`options` are those of `git diff`, such as `-U0` or `--stat`. Paths are not patterns."""
    shown = options if "--stat" in options else ("-p", *options)
    return checkpoints.git("diff-tree", "-r", "-M", *shown, before, after, "--", *paths)


def entries(
    checkpoints: Checkpoints, checkpoint: str, paths: Iterable[str] | None = None
) -> dict[str, Entry]:
    """Every file of a checkpoint, or those of `paths` that it has."""
    wanted = None if paths is None else set(filter(_is_inside, paths))
    if wanted == set():
        return {}
    named = wanted if wanted and len(wanted) <= 200 else ()  # A command line has a limit.
    listing = checkpoints.git("ls-tree", "-rz", checkpoint, "--", *named)
    return {
        path: Entry(head[:6], head.rpartition(" ")[2])
        for head, _, path in (row.partition("\t") for row in nul_split(listing))
        if wanted is None or path in wanted
    }


def read_blobs(checkpoints: Checkpoints, blobs: Iterable[str]) -> dict[str, bytes]:
    """By id, in one git process. One that is missing is left out."""
    blobs = list(dict.fromkeys(blobs))
    output = checkpoints.git("cat-file", "--batch", stdin=_lines(blobs)) if blobs else b""
    return dict(_contents(output))


def index_info(files: dict[str, Entry | None], id_length: int) -> bytes:
    """For `update-index -z --index-info`. Removals go first, as a file may replace a folder."""
    removed = Entry("0", "0" * id_length)
    ordered = sorted(files.items(), key=lambda item: item[1] is not None)
    return nul_joined(f"{' '.join(entry or removed)}\t{path}" for path, entry in ordered)


def _options(renames: bool, lines: bool) -> list[str]:
    renaming = "-M" if renames else "--no-renames"
    options = ["-r", "-z", "--raw", "--ignore-submodules=none", renaming]
    return [*options, "--numstat"] if lines else options


def parsed(output: bytes) -> list[FileChange]:
    """The raw entries come first, then the line counts in the same order."""
    changes: list[FileChange] = []
    counted = 0
    fields = iter(nul_split(output))
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old, new, status = field[1:].split()
            old_path = next(fields)
            path = next(fields) if status[0] == "R" else old_path
            sides = _entry(old_mode, old), _entry(new_mode, new)
            changes.append(FileChange(status[0], path, old_path, *sides))
            continue
        added, removed, path = field.split("\t", 2)
        if not path:  # A rename has its two names in fields of their own.
            next(fields)
            next(fields)
        if added != "-":
            changes[counted].added, changes[counted].removed = int(added), int(removed)
        counted += 1
    return changes


def _entry(mode: str, blob: str) -> Entry | None:
    return Entry(mode, blob) if int(mode) else None


def _contents(output: bytes) -> Iterator[tuple[str, bytes]]:
    start = 0
    while start < len(output):
        end = output.index(b"\n", start)
        blob, *rest = output[start:end].decode().split()
        start = end + 1
        if len(rest) == 2:
            size = int(rest[1])
            yield blob, output[start : start + size]
            start += size + 1


def _lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


def _is_inside(path: str) -> bool:
    return bool(path) and not os.path.isabs(path) and ".." not in path.split("/")
