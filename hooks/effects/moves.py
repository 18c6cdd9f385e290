"""Where a call has moved files to, so that losing them there counts as losing the originals."""

from __future__ import annotations

import os

from ...state.project import ancestors, is_within


class Moves:
    def __init__(self) -> None:
        self.origins: dict[str, str] = {}  # By where each file or folder now is.
        self.folders: set[str] = set()  # Those that the call has made, or moved something into.

    def copy(self) -> Moves:
        other = Moves()
        other.origins, other.folders = dict(self.origins), set(self.folders)
        return other

    def origin_of(self, path: str) -> str:
        """Where it is on the disk, before the call runs."""
        moved = (each for each in ancestors(path) if each in self.origins) if self.origins else ()
        return next((self.origins[each] + path[len(each) :] for each in moved), path)

    def names_in(self, folder: str) -> set[str]:
        paths = (*self.origins, *self.folders) if folder in self.folders else ()
        return {name for parent, name in map(os.path.split, paths) if parent == folder and name}

    def take(self, path: str) -> dict[str, str]:
        """Forgets and returns the origins of what was moved to the path, or into it."""
        found = {path: origin} if (origin := self.origin_of(path)) != path else {}
        self.origins.pop(path, None)
        if path in self.folders:
            inside = [each for each in self.origins if is_within(each, path)]
            found |= {each: self.origins.pop(each) for each in inside}
        return found

    def move(self, source: str, target: str) -> None:
        for path, origin in ({source: source} | self.take(source)).items():
            self.origins[target + path[len(source) :]] = origin
            self.folders.update(ancestors(target + path[len(source) :])[1:])
