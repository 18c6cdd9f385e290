"""The user's ignored files, which no checkpoint holds: copies of them, and which were lost."""

from __future__ import annotations

import heapq
import os
import re
import shutil
import stat
import time
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from .. import generated
from ..errors import AgentguardError
from ..files import (
    content_of,
    make_private_folder,
    read_record,
    real_path,
    remove_file,
    write_record,
)
from ..project import Project
from ..text import listed
from .merging import folders_of
from .taking import is_placeholder

LARGEST_COPY, MOST_BYTES, MOST_COPIES = 10 * 2**20, 100 * 2**20, 2000
MOST_NAMES, _MOST_IN_A_FOLDER = 20_000, 5000
_LEAST_TELLING = 256  # Smaller files may be alike by chance.
# SQLite keeps these beside a database. They are saved and put back with it, never alone.
_JOURNALS = ("-wal", "-shm", "-journal")
_MANIFESTS = ("package.json", "pom.xml", "build.gradle", "CMakeLists.txt", "Makefile")


@dataclass
class _File:
    stamp: list[int]  # Its size and times.
    sample: list[int]  # Enough to know it again without a copy.
    has_copy: bool
    left: list[int] | None = None  # If it was lost, a sample of what the agent left in its place.


class IgnoredFiles:
    """A turn is open from `save` or `refresh` until `settle`. Repeating either changes nothing."""

    def __init__(self, project: Project, session_id: str) -> None:
        self._root = project.root
        self.folder = project.outside_path("saved", session_id)
        self._record = os.path.join(self.folder, "record.json")

    def save(self, ignored: Iterable[str], is_open: bool = True) -> list[str]:
        """At the start. Returns lines for the user, if a limit was reached."""
        found, unseen = files_in(self._root, ignored)
        files: dict[str, _File] = {}
        try:
            self._keep(files, [name for name in found if not generated.is_built(self._root, name)])
            if files:
                self._write(files, is_open)
        except OSError as error:
            return [f"Your ignored files could not be copied to {self.folder}: {error.strerror}."]
        lines: list[str] = []
        if without := [name for name, file in files.items() if not file.has_copy]:
            lines.append(
                f"These ignored files have no copy, so undo cannot bring them back: "
                f"{listed(without, 5)}. The limits are {LARGEST_COPY >> 20} MB each, and "
                f"{MOST_BYTES >> 20} MB or {MOST_COPIES} files in all."
            )
        if unseen:
            lines.append(f"Too many ignored files to watch them all, in {listed(unseen, 5)}.")
        return lines

    def add_new(self, ignored: Iterable[str], since: float) -> None:
        """Between turns: those that the user has written since that time."""
        files, is_open = self._read()
        new = [name for name in files_in(self._root, ignored)[0] if name not in files]
        new = [name for name in new if _changed_after(self._path(name), since)]
        if new := [name for name in new if not generated.is_built(self._root, name)]:
            self._keep(files, new)
            self._write(files, is_open)

    def names(self) -> set[str]:
        return set(self._read()[0])

    def duplicates(self, checkout: str, names: Iterable[str]) -> list[str]:
        """Those of a checkout's files that are one of these, copied or moved."""
        known = {tuple(e.sample) for e in self._read()[0].values() if e.stamp[0] >= _LEAST_TELLING}
        return [name for name in names if known and tuple(_sample(f"{checkout}/{name}")) in known]

    def settle(self, until: float | None) -> None:
        """An agent's turn has ended. What changed after `until` is the user's doing."""
        files, is_open = self._read()
        if not is_open:
            return
        for name, file in files.items():
            if self._is_intact(name, file):
                file.left = None
            elif until is None or not _changed_after(self._path(name), until):
                file.left = _sample(self._path(name))
        self._write(files, is_open=False)

    def settle_linked(self, worktree: str) -> None:
        """A lane can harm only those that it links to. The user may be changing the others."""
        files, is_open = self._read()
        changed = [name for name, file in files.items() if not self._is_intact(name, file)]
        linked = [n for n in changed if real_path(f"{worktree}/{n}") == real_path(self._path(n))]
        for name in linked:
            files[name].left = _sample(self._path(name))
        if linked:
            self._write(files, is_open)

    def refresh(self) -> None:
        """An agent's turn begins again. What the user changed meanwhile is the version to keep."""
        files, is_open = self._read()
        if is_open or not files:
            return
        changed = [name for name, file in files.items() if _stamp(self._path(name)) != file.stamp]
        changed = [name for name in changed if not self._is_lost(name, files[name], False)]
        for name in changed:
            if files.pop(name).left is not None:  # The lost version is nowhere else.
                self._set_aside(self._copy(name), name)
            self._remove_copy(name)
        self._keep(files, changed)
        self._write(files, is_open=True)

    def lost(self, at_work: bool) -> tuple[list[str], list[str]]:
        """Deleted or overwritten by the night, and still so: those with a copy, and the others."""
        files, _ = self._read()
        names = sorted(name for name, file in files.items() if self._is_lost(name, file, at_work))
        return [n for n in names if files[n].has_copy], [n for n in names if not files[n].has_copy]

    def restore(self, names: list[str]) -> None:
        """What is in their place is moved to `replaced`, beside the copies."""
        files, is_open = self._read()
        if missing := [name for name in names if not os.path.isfile(self._copy(name))]:
            raise AgentguardError(f"Nothing was changed: there is no copy of {listed(missing)}.")
        for name in names:
            for folder in reversed(folders_of(name)):
                if os.path.islink(path := self._path(folder)) or not os.path.isdir(path):
                    self._set_aside(path, folder)
                    os.mkdir(path)
            for each in _with_journals(name):
                self._set_aside(self._path(each), each)
                if os.path.exists(self._copy(each)):
                    shutil.copy2(self._copy(each), self._path(each))
            files[name].left = None
            self._write(files, is_open)

    def discard_intact(self) -> None:
        """The session has ended. Only the copies of what it lost stay."""
        files, is_open = self._read()
        for name, file in list(files.items()):
            if (file.left is None and not is_open) or self._is_intact(name, file):
                self._remove_copy(name)
                del files[name]
            elif is_open:
                file.left = _sample(self._path(name))
        if files or os.path.isdir(os.path.join(self.folder, "replaced")):
            self._write(files, is_open=False)
        else:
            self.delete()

    def delete(self) -> None:
        if os.path.isdir(self.folder):
            shutil.rmtree(self.folder)

    def _keep(self, files: dict[str, _File], names: list[str]) -> None:
        """Add these to `files`, with a copy while the limits allow."""
        sizes = [file.stamp[0] for file in files.values() if file.has_copy]
        count, total = len(sizes), sum(sizes)
        for name in names:
            if not (stamp := _stamp(path := self._path(name))):
                continue
            fits = count < MOST_COPIES and stamp[0] <= min(LARGEST_COPY, MOST_BYTES - total)
            files[name] = _File(stamp, _sample(path), fits and os.access(path, os.R_OK))
            if files[name].has_copy:
                count, total = count + 1, total + stamp[0]
                make_private_folder(os.path.dirname(self._copy(name)))
                for each in _with_journals(name):
                    with suppress(FileNotFoundError):
                        shutil.copy2(self._path(each), self._copy(each))

    def _is_lost(self, name: str, file: _File, at_work: bool) -> bool:
        is_agents = at_work or (file.left is not None and file.left == _sample(self._path(name)))
        return is_agents and not self._is_intact(name, file)

    def _is_intact(self, name: str, file: _File) -> bool:
        """It still holds all that it held."""
        stamp = _stamp(path := self._path(name))
        if not stamp or stamp == file.stamp:
            return bool(stamp)
        with suppress(OSError):
            if stamp[0] <= MOST_BYTES and (old := content_of(self._copy(name))) is not None:
                new = content_of(path) or b""
                if b"\0" in old:
                    return new.startswith(old)
                lines = iter(new.splitlines())
                return all(line in lines for line in old.splitlines())
        return _sample(path, file.stamp[0]) == file.sample

    def _set_aside(self, path: str, name: str) -> None:
        if os.path.lexists(path):
            aside = os.path.join(self.folder, "replaced", f"{name}.{time.time_ns()}")
            make_private_folder(os.path.dirname(aside))
            shutil.move(path, aside)

    def _remove_copy(self, name: str) -> None:
        for each in _with_journals(name):
            remove_file(self._copy(each))

    def _read(self) -> tuple[dict[str, _File], bool]:
        record = read_record(self._record) if os.path.exists(self._record) else {}
        files = {name: _File(**each) for name, each in record.get("files", {}).items()}
        return files, record.get("is_open", False)

    def _write(self, files: dict[str, _File], is_open: bool) -> None:
        make_private_folder(self.folder)
        write_record(self._record, {"files": files, "is_open": is_open})

    def _path(self, name: str) -> str:
        return os.path.join(self._root, name)

    def _copy(self, name: str) -> str:
        return os.path.join(self.folder, "files", name)


def files_in(checkout: str, ignored: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """The files that no tool's name or folder explains, each with its entry of `ignored`.

    Those of small entries come first. Also returns the entries too large to look through.
    """
    found: dict[str, str] = {}
    unseen: set[str] = set()
    seen: Counter[str] = Counter()
    folders: list[tuple[int, str, str]] = []  # The entry that has had the least goes next.

    def look_at(name: str, entry: str) -> None:
        with suppress(OSError):
            mode = os.lstat(path := f"{checkout}/{name}").st_mode
            if stat.S_ISDIR(mode) and not _is_tools_folder(checkout, name):
                heapq.heappush(folders, (seen[entry], name, entry))
            elif stat.S_ISREG(mode) and not _is_tools_file(name):
                database = re.sub(f"(?:{'|'.join(_JOURNALS)})$", "", path)
                if not is_placeholder(path) and (database == path or not os.path.isfile(database)):
                    found.setdefault(name, entry)

    for entry in ignored:
        look_at(entry, entry)
    remaining = MOST_NAMES
    while folders and remaining > 0:
        _, folder, entry = heapq.heappop(folders)
        with suppress(OSError), os.scandir(f"{checkout}/{folder}") as inside:
            names = [each.name for each in islice(inside, _MOST_IN_A_FOLDER)]
            unseen.update([entry] if next(inside, None) else [])
            seen[entry] += len(names)
            remaining -= len(names)
            for name in names:
                look_at(f"{folder}/{name}", entry)
    unseen.update(entry for _, _, entry in folders)
    return dict(sorted(found.items(), key=lambda item: (seen[item[1]], item[0]))), sorted(unseen)


def _is_tools_file(name: str) -> bool:
    by_name = generated.is_cache(name) or generated.is_tools_own(name)
    return by_name or generated.is_build_output(name.rpartition("/")[2])


def _is_tools_folder(checkout: str, name: str) -> bool:
    """A rule such as `build/` also hides a package of that name among the sources."""
    above, _, last = name.rpartition("/")

    def has(folder: str, *names: str) -> bool:
        return any(os.path.exists(os.path.join(checkout, folder, each)) for each in names)

    if generated.is_installed(checkout, name) or has(name, "CACHEDIR.TAG"):
        return True
    in_sources = has(above, "__init__.py") or (
        "src" in above.split("/") and not has(above, *_MANIFESTS)
    )
    may_be_source = in_sources and last in ("build", "out", "target", "coverage")
    return _is_tools_file(name) and not may_be_source


def _with_journals(name: str) -> list[str]:
    return [name + ending for ending in ("", *_JOURNALS)]


def _stamp(path: str) -> list[int]:
    """Empty for what is no file."""
    with suppress(OSError):
        if stat.S_ISREG((found := os.stat(path)).st_mode):
            return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]
    return []


def _sample(path: str, size: int | None = None) -> list[int]:
    """The size, and a checksum of both ends, of the file or of its first `size` bytes."""
    if not (stamp := _stamp(path)):
        return []
    size = stamp[0] if size is None else min(size, stamp[0])
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        ends = (os.pread(file.fileno(), min(size, 4096), at) for at in (0, max(0, size - 4096)))
        return [size, zlib.crc32(b"".join(ends))]
    return [size]


def _changed_after(path: str, moment: float) -> bool:
    """A deletion leaves its time only on the folder, where a later new file would cover it."""
    if os.path.lexists(path):
        return os.lstat(path).st_ctime > moment
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    with suppress(OSError), os.scandir(path) as inside:
        others = (each for each in inside if not generated.is_tools_own(each.name))
        is_covered = any(each.stat(follow_symlinks=False).st_ctime > moment for each in others)
        return os.stat(path).st_mtime > moment and not is_covered
    return False
