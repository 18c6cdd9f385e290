"""The files of a checkpoint, read only when they are asked for."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from posixpath import splitext

from ...state.checkpoints.differences import SUBMODULE, Entry, entries, read_blobs
from ...state.checkpoints.store import Checkpoints

_LONGEST = 1024 * 1024


class Tree:
    def __init__(
        self,
        checkpoints: Checkpoints,
        tree: str,
        changed: dict[str, Entry | None],
        texts: dict[str, str],
    ) -> None:
        """`changed` spares the listing for those files. `texts` is a cache, by blob."""
        self.checkpoints, self.id, self.changed, self._texts = checkpoints, tree, changed, texts

    @cached_property
    def files(self) -> dict[str, Entry]:
        return entries(self.checkpoints, self.id)

    def entry(self, path: str) -> Entry | None:
        return self.changed[path] if path in self.changed else self.files.get(path)

    def load(self, paths: Iterable[str]) -> None:
        """In one git process."""
        found = filter(None, map(self.entry, paths))
        wanted = [each.blob for each in found if each.mode != SUBMODULE]
        missing = [blob for blob in wanted if blob not in self._texts]
        for blob, data in read_blobs(self.checkpoints, missing).items():
            is_text = len(data) <= _LONGEST and b"\0" not in data
            self._texts[blob] = data.decode(errors="surrogateescape") if is_text else ""

    def text(self, path: str) -> str:
        """Empty for a file that is missing, binary or huge."""
        # A change may hold thousands of files, and those of a kind are all asked for.
        kind = splitext(path)[1]
        if (entry := self.entry(path)) and entry.blob not in self._texts:
            self.load([path, *(each for each in self.changed if splitext(each)[1] == kind)])
        return self._texts.get(entry.blob, "") if entry else ""
