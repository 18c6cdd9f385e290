"""Which files git's path arguments select."""

from __future__ import annotations

import os

from ...state.files import real_path
from ...state.project import ancestors
from ...state.text import usable
from .paths import wildcard

_FROM_TOP = (":/", ":(top)")
_EXCLUDING = (":!", ":^", ":(exclude)")


class Pathspec:
    def __init__(self, words: list[str], folder: str, checkout: str) -> None:
        self.wanted: set[str] = set()
        self.excluded: set[str] = set()
        folder = real_path(folder)
        for word in words:
            mark = next((each for each in (*_FROM_TOP, *_EXCLUDING) if word.startswith(each)), "")
            path = os.path.join(
                checkout if mark in _FROM_TOP else folder, usable(word[len(mark) :])
            )
            (self.excluded if mark in _EXCLUDING else self.wanted).add(os.path.normpath(path))
        if self.excluded and not self.wanted:
            self.wanted.add(checkout)
        self._wanted_globs = [each for each in self.wanted if "*" in each or "?" in each]
        self._excluded_globs = [each for each in self.excluded if "*" in each or "?" in each]

    def __contains__(self, path: str) -> bool:
        wanted = _covers(path, self.wanted, self._wanted_globs)
        return wanted and not (self.excluded and _covers(path, self.excluded, self._excluded_globs))


def _covers(path: str, paths: set[str], globs: list[str]) -> bool:
    if path in paths or (len(paths) == 1 and path.startswith(next(iter(paths)) + os.sep)):
        return True
    in_folder = len(paths) > 1 and not paths.isdisjoint(ancestors(path))
    return in_folder or any(wildcard(path, glob) for glob in globs)
