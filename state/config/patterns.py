"""The one matcher for the path patterns that users write. They mean what they do in .gitignore.

Beyond that, `./x` is `/x`, and a pattern may be an absolute path or start with `~/`.
The `pathspec` package is too slow to import in a hook, and differs from git on exceptions.
"""

from __future__ import annotations

import os
import re

from ..files import real_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_TOKEN = r"(?s)\\.|\*+|\[[!^]?+\]?+(?>(?:\[:\w+:\]|\\.|[^\]\\])*)\]|."
_IN_BRACKETS = r"(?s)\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?"
_NEVER = "(?!)"


class Patterns:
    """The last pattern that matches decides, and a folder that matches takes all that is in it."""

    def __init__(self, patterns: Iterable[str], root: str = "") -> None:
        """`root` is the folder that the patterns start from, as an absolute path."""
        self._root = root.rstrip("/")
        self._rules = [_Rule(text, self._root) for text in patterns if _is_pattern(text)]
        self._folders: dict[str, bool] = {}

    def matches(self, path: str, is_folder: bool = False) -> bool:
        """`path` is absolute, or a name from the root with `/` between its parts."""
        if not self._rules:
            return False
        whole = path if path.startswith("/") else f"{self._root}/{path}"
        return self._in_matched_folder(whole) or self._decides(whole, is_folder)

    def among(self, names: Iterable[str]) -> list[str]:
        """The files that match."""
        return [name for name in names if self.matches(name)]

    def _in_matched_folder(self, path: str) -> bool:
        unknown: list[str] = []
        while (path := path.rpartition("/")[0]) and path not in self._folders:
            unknown.append(path)
        matched = self._folders.get(path, False)
        for folder in reversed(unknown):
            matched = self._folders[folder] = matched or self._decides(folder, is_folder=True)
        return matched

    def _decides(self, path: str, is_folder: bool) -> bool:
        if path.startswith(f"{self._root}/"):
            name = path[len(self._root) + 1 :]
        elif f"{self._root}/".startswith(f"{path}/"):
            name = None  # The root and the folders above it are reached only by a whole path.
        else:
            name = path[1:]
        for rule in reversed(self._rules):
            if (is_folder or not rule.only_folders) and rule.matches(path, name):
                return not rule.is_exception
        return False


class _Rule:
    def __init__(self, text: str, root: str) -> None:
        self.is_exception = text.startswith("!")
        text = re.sub(r"(\\.)| +$", r"\1", text.removeprefix("!"))
        self.only_folders = text.endswith("/")
        text = text.removesuffix("/")
        starts, text = _starting_folders(text, root)
        self._is_whole_path, self._is_bare = bool(starts), not starts and "/" not in text
        if starts:
            below = f"/{_translated(text)}" if text else ""
            expression = f"(?:{'|'.join(map(re.escape, starts))}){below}"
        else:
            expression = _translated(re.sub(r"^\.?/", "", text))
        self._fullmatch = re.compile(expression, re.DOTALL).fullmatch

    def matches(self, path: str, name: str | None) -> bool:
        if self._is_whole_path:
            return bool(self._fullmatch(path))
        if name is None:
            return False
        return bool(self._fullmatch(name.rpartition("/")[2] if self._is_bare else name))


def _is_pattern(text: str) -> bool:
    return bool(text.strip()) and not text.startswith("#")


def _starting_folders(text: str, root: str) -> tuple[set[str], str]:
    """For a whole path into the root or the home folder: that folder's spellings, and the rest."""
    home = os.path.expanduser("~").rstrip("/")
    for written, folder in ((root, root), ("~", home), (home, home)):
        # `/app` in a project at /app is its subfolder, as in .gitignore.
        if written and (text.startswith(f"{written}/") or text == written == "~"):
            return {folder, real_path(folder or "/").rstrip("/")}, text[len(written) + 1 :]
    return set(), text


def _translated(pattern: str) -> str:
    parts = [""]
    for token in re.findall(_TOKEN, pattern):
        if token == "/":
            parts.append("")
        else:
            parts[-1] += "**" if token.startswith("**") else token
    expression = ""
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        if part != "**":
            expression += _translated_name(part) + ("" if following is None else "/")
        elif following != "**":
            expression += ".+" if following is None else "(?:[^/]++/)*"
    return expression


def _translated_name(pattern: str) -> str:
    runs = [""]  # What stands between the stars.
    for token in re.findall(_TOKEN, pattern):
        if token[0] == "*":
            runs.append("")
        elif token in ("[", "\\"):  # Left open. Git then matches nothing.
            return _NEVER
        elif token[0] == "[":
            runs[-1] += _brackets(token[1:-1])
        else:
            runs[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    # A star that is followed by another takes as little as it can, and so never backtracks.
    middle = "".join(f"(?>[^/]*?{run})" for run in runs[1:-1])
    return runs[0] if len(runs) == 1 else f"{runs[0]}{middle}[^/]*{runs[-1]}"


def _brackets(inside: str) -> str:
    is_negated = inside[0] in "!^"
    members = ""
    for name, first, last in re.findall(_IN_BRACKETS, inside[is_negated:]):
        if name and name not in POSIX_CLASSES:
            return _NEVER
        members += POSIX_CLASSES[name] if name else re.escape(first[-1])
        if last and last[-1] > first[-1]:
            members += f"-{re.escape(last[-1])}"
    return f"(?!/)[{'^' * is_negated}{members}]"
