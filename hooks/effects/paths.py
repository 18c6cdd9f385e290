"""Looking at the disk: patterns for paths, and walks that always end soon."""

from __future__ import annotations

import os
import re
import time

from ...state.files import content_of, real_path
from ...state.project import checkout_root, common_git_folder
from ...state.text import usable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

UNKNOWN = "\ue000"  # Stands for text that only running something would give.
MOST_WORDS = 512
MOST_ENTRIES = 200_000
_SECONDS_TO_WALK = 1.5
_TEST_WORDS = ("test", "tests", "testing", "testdb", "testdata", "unittest", "pytest", "e2e")
# Other people's code, which is vast and holds nothing of the user's.
DEPENDENCY_FOLDERS = {
    "node_modules",
    ".venv",
    "venv",
    "site-packages",
    "__pycache__",
    ".git",
    ".tox",
}


def absolute(word: str, folder: str) -> str:
    word = usable(word)
    joined = os.path.join(os.sep if word.startswith(UNKNOWN) else folder, word)
    # After a symbolic link, `..` leads to the parent of its target.
    head, up, tail = joined.rpartition("/..")
    if up and tail[:1] in ("", "/") and UNKNOWN not in head:
        joined = real_path(head + up) + tail
    return os.path.normpath(os.sep + joined.lstrip(os.sep) if joined[0] == os.sep else joined)


def real_place(path: str) -> str:
    """Where the entry itself is: links in its folders are followed, but not a link that it is."""
    folder, name = os.path.split(path)
    return os.path.join(real_path(folder), name)


def ignores_case(folder: str) -> bool:
    """Git found that out when it made the repository. Without git, the folder is tried."""
    if checkout := checkout_root(folder):
        config = content_of(os.path.join(common_git_folder(checkout), "config")) or b""
        return b"ignorecase = true" in config.lower()
    other = folder.swapcase()
    return other != folder and os.path.exists(other) and os.path.samefile(other, folder)


def spelled_on_disk(path: str, trusted: str) -> str:
    """The folders that it shares with `trusted` are taken as they are."""
    spelled = os.path.commonpath((path, trusted))
    for part in filter(None, path[len(spelled) :].split(os.sep)):
        names = [entry.name for entry in entries_in(spelled)]
        alike = (name for name in names if name.lower() == part.lower())
        spelled = os.path.join(spelled, part if part in names else next(alike, part))
    return spelled


def is_known(path: str) -> bool:
    return not path.startswith(os.sep + UNKNOWN)


def has_test_name(name: str) -> bool:
    """`shop_test`, `TestDb` and `tests/a.db` have one. `shop_latest` has not."""
    words = re.findall(r"e2e|[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return any(word.lower() in _TEST_WORDS for word in words)


def wildcard(name: str, pattern: str) -> bool:
    if not any(mark in pattern for mark in "*?["):
        return name == pattern
    from fnmatch import fnmatchcase

    return fnmatchcase(name, pattern)


def braces(text: str, most: int = MOST_WORDS) -> list[str]:
    if "{" not in text or len(text) > 4096:
        return [text]
    done: list[str] = []
    pending = [text]
    while pending and len(done) < most:
        word = pending.pop()
        found = re.search(r"\{([^{},]*,[^{}]*)\}|\{(-?\d{1,9})\.\.(-?\d{1,9})(?:\.\.\d+)?\}", word)
        if not found:
            done.append(word)
            continue
        # The ends of a range stand for all of it.
        choices = found[1].split(",") if found[1] else [found[2], found[3]]
        pending += (word[: found.start()] + each + word[found.end() :] for each in choices[::-1])
    return list(dict.fromkeys(done))


def selected_by(path: str, root: str, patterns: Iterable[str]) -> bool:
    """By a program's own globs, as in `--exclude`. Unlike in the config, `*` may cross a `/`."""
    inside = path.startswith(root.rstrip(os.sep) + os.sep)
    relative = (path[len(root) :] if inside else path).replace(os.sep, "/").strip("/")
    for pattern in patterns:
        pattern = os.path.expanduser(pattern).rstrip("/")
        if "/" not in pattern:
            found = any(wildcard(part, pattern) for part in relative.split("/"))
        else:
            below = pattern.removeprefix("./").lstrip("/")
            forms = {below, below.replace("**/", ""), below.removesuffix("/**")}
            tried = [(f"/{relative}", f"/{form}") for form in forms] + [(path, pattern)]
            found = any(wildcard(f"{name}/", f"{form}/*") for name, form in tried)
        if found:
            return True
    return False


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (OSError, ValueError):
        return []


def walk(
    folder: str, enter: Callable[[os.DirEntry[str], int], bool], most: int = MOST_ENTRIES
) -> Iterator[tuple[os.DirEntry[str], int]]:
    """Entries with their depth, shallow ones first, so a walk cut short has seen the likeliest."""
    level, depth, deadline = [folder], 1, time.monotonic() + _SECONDS_TO_WALK
    while level:
        below: list[str] = []
        for each in level:
            if most <= 0 or time.monotonic() > deadline:
                return
            for entry in entries_in(each):
                most -= 1
                yield entry, depth
                if entry.is_dir(follow_symlinks=False) and enter(entry, depth):
                    below.append(entry.path)
        level, depth = below, depth + 1


def own_files(folder: str) -> Iterator[str]:
    """The files in a folder, apart from links and dependencies."""
    for entry, _ in walk(folder, lambda entry, _: entry.name not in DEPENDENCY_FOLDERS):
        if entry.is_file(follow_symlinks=False):
            yield entry.path


def temp_folders() -> list[str]:
    named = (os.environ.get(name) for name in ("TMPDIR", "TEMP", "TMP"))
    return [real_path(each) for each in (*named, "/tmp", "/var/tmp", "/dev/shm") if each]
