"""Bringing a folder to a wanted state by difference, whatever was done in it meanwhile."""

from __future__ import annotations

import json
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress

from ...state.checkpoints.merging import folders_of
from ...state.files import PRIVATE, content_of, replace_file
from .source import is_cargo_target

Writer = Callable[[str], object]  # Makes a file at this path.


class Mirror:
    """A record beside the folder has each file's version, and its times as it was written.

    A file that the record does not vouch for is deleted, so a kill at any point costs only time.
    """

    def __init__(self, root: str) -> None:
        self.root, self._record = root, f"{root}.json"
        self._files: dict[str, tuple[str, Writer | None]] = {}
        self._folders = {""}

    def want(self, name: str, version: str, write: Writer | None = None) -> None:
        """The first wish for a name holds, and none is granted behind a link."""
        if name not in self._folders and self.want_folder(name.rpartition("/")[0]):
            self._files.setdefault(name, (version, write))

    def want_folder(self, name: str) -> bool:
        if name not in self._folders:
            folders = (name, *folders_of(name))
            if any(each in self._files for each in folders):
                return False
            self._folders.update(folders)
        return True

    def update(self, write_others: Callable[[list[str]], None]) -> None:
        """`write_others` makes the missing files that have no writer of their own."""
        recorded: dict[str, str] = {}
        with suppress(ValueError):
            recorded = json.loads(content_of(self._record) or b"{}")
        intact = self._sweep(recorded)
        missing = [name for name in self._files if name not in intact]
        write_others([name for name in missing if not self._files[name][1]])
        for name in missing:
            version, write = self._files[name]
            with suppress(FileNotFoundError):  # The source may be in use.
                if write:
                    write(f"{self.root}/{name}")
                intact[name] = _signature(version, os.lstat(f"{self.root}/{name}"))
        if intact != recorded:
            replace_file(self._record, json.dumps(intact).encode(), PRIVATE)

    def _sweep(self, recorded: dict[str, str]) -> dict[str, str]:
        """Leaves the wanted folders, and the files that are still right. Returns those."""
        intact: dict[str, str] = {}
        for folder in sorted(self._folders):
            path = f"{self.root}/{folder}"
            os.makedirs(path, exist_ok=True)
            _open_up(path)
            for entry in list(os.scandir(path)):
                name = f"{folder}/{entry.name}" if folder else entry.name
                if entry.is_dir(follow_symlinks=False):
                    if name in self._folders or self._is_kept(name):
                        continue
                elif name in self._files:
                    now = _signature(self._files[name][0], entry.stat(follow_symlinks=False))
                    if recorded.get(name) == now:
                        intact[name] = now
                        continue
                delete(entry.path)
        return intact

    def _is_kept(self, name: str) -> bool:
        return name not in self._files and is_cargo_target(f"{self.root}/{name}")


def delete(path: str) -> None:
    """Also folders that a check made read-only. No link is followed."""
    if os.path.isdir(path) and not os.path.islink(path):
        _open_up(path)
        for folder, subfolders, _ in os.walk(path):
            for name in subfolders:
                _open_up(f"{folder}/{name}")
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _open_up(folder: str) -> None:
    mode = os.lstat(folder).st_mode
    if stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU:
        os.chmod(folder, mode | 0o755)


def _signature(version: str, found: os.stat_result) -> str:
    return f"{version} {found.st_mode} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
