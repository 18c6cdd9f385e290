"""A session's checkpoints as files before and after. Each is read once, however many checks ask."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from ...state.checkpoints import differences
from ...state.checkpoints.differences import SUBMODULE, Entry
from ...state.checkpoints.store import Checkpoints
from ...state.sessions.final_files import TOOL_OUTPUT
from .suites.languages import dialect_of
from .versions import Versions

_LARGEST_READ = 2_000_000
_VENDORED = r"(?:^|/)(?:node_modules|site-packages|vendor)/"

Entries = dict[str, Entry | None]


class History:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints
        self._texts: dict[str, str] = {}
        self._entries = cache(lambda tree: differences.entries(checkpoints, tree))

    def versions(self, stretches: list[tuple[str, str]]) -> Versions:
        """Of these stretches of work taken together, without what was done between them."""
        old, new = self.entries_changed(stretches)
        changed = list(new)
        own = [path for path in changed if not re.search(_VENDORED, path)]
        self._load(
            [entry for path in filter(dialect_of, own) for entry in (old[path], new[path]) if entry]
        )
        rest = stretches[-1][1]
        return Versions(self._reader(old, rest), self._reader(new, rest), own or changed[:1])

    def entries_changed(self, stretches: list[tuple[str, str]]) -> tuple[Entries, Entries]:
        """Before and after, both with the same paths."""
        old: Entries = {}
        new: Entries = {}
        for before, after in stretches:
            for change in differences.changed(self.checkpoints, before, after):
                old.setdefault(change.path, change.old)
                new[change.path] = change.new
        paths = [
            path for path in new if old[path] != new[path] and not re.search(TOOL_OUTPUT, path)
        ]
        return {path: old[path] for path in paths}, {path: new[path] for path in paths}

    def _reader(self, known: Entries, rest: str) -> Callable[[str], str | None]:
        def read(path: str) -> str | None:
            entry = known[path] if path in known else self._entries(rest).get(path)
            if entry is None or entry.mode == SUBMODULE:
                return None
            self._load([entry])
            return self._texts.get(entry.blob)

        return read

    def _load(self, entries: list[Entry]) -> None:
        blobs = (entry.blob for entry in entries if entry.blob not in self._texts)
        for blob, content in differences.read_blobs(self.checkpoints, blobs).items():
            is_text = len(content) <= _LARGEST_READ and b"\0" not in content
            self._texts[blob] = content.decode("utf-8-sig", "replace") if is_text else blob
