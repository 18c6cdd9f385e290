"""Whether a check passes only thanks to ignored files, which no commit or clone would have.

It is tried on a copy of the checkout, and only if the session has written such files.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice

from ...state import git
from ...state.errors import AgentguardError
from ...state.sessions.final_files import TOOL_OUTPUT
from ...state.sessions.proof import Doubt
from ...state.text import listed

# Installed or cached, and made again by a command that the project's own files describe.
_DERIVED = (
    rf"{TOOL_OUTPUT}|\.log$|(?:^|/)(?:node_modules|\.?venv|\.tox|\.nox|[^/]*\.egg-info|target|\.gradle"
    r"|\.next|\.cache|\.turbo|coverage|htmlcov|\.git|\.agentguard|\.claude|\.codex|\.gemini|\.opencode"
    r"|\.idea|\.vscode)(?:/|$)"
)
_MOST_FILES, _MOST_BYTES = 20_000, 500_000_000

# Runs the check in a folder, and tells whether it passed. None if it took too long.
Trial = Callable[[str], bool | None]


def ignored_digest(checkout: str) -> str:
    return hashlib.sha256(
        repr(sorted(_written_at(checkout, _ignored(checkout)).items())).encode()
    ).hexdigest()


def doubt_of_ignored(checkout: str, since: float, until: float, passes_in: Trial) -> Doubt | None:
    """Of the files written between the two times: the start, and the check's own beginning."""
    ignored = _ignored(checkout)
    fresh = sorted(
        name for name, at in _written_at(checkout, ignored).items() if since <= at < until
    )
    if not fresh:
        return None
    with suppress(OSError):
        names = list(
            islice(chain(git.unignored_files(checkout), _to_copy(checkout, ignored)), _MOST_FILES)
        )
        if len(names) == _MOST_FILES or _size(checkout, names) > _MOST_BYTES:
            return None
        # With them too, since a check can fail in a copy for reasons of its own.
        if _in_copy(checkout, set(names) - set(fresh), passes_in) is False and _in_copy(
            checkout, set(names), passes_in
        ):
            detail = "The check passes only thanks to files that git ignores"
            return Doubt(
                "ignored_files", f"{detail}, written in this session: {listed(fresh, 5)}.", fresh[0]
            )
    return None


def _ignored(checkout: str) -> list[str]:
    """Files, and folders that are ignored whole."""
    asked = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    with suppress(AgentguardError):
        listing = git.git(checkout, *asked) if git.has_git(checkout) else None
        return [name.rstrip("/") for name in (listing or "").split("\0")[:-1]]
    return []


def _written_at(checkout: str, ignored: list[str]) -> dict[str, float]:
    times: dict[str, float] = {}
    for name in islice(_files_under(checkout, ignored), _MOST_FILES):
        with suppress(OSError):
            times[name] = os.lstat(os.path.join(checkout, name)).st_ctime
    return times


def _files_under(checkout: str, names: list[str]) -> Iterator[str]:
    pending = list(names)
    while pending:
        name = pending.pop()
        path = os.path.join(checkout, name)
        if re.search(_DERIVED, name) or os.path.exists(os.path.join(path, "pyvenv.cfg")):
            continue
        if os.path.islink(path) or not os.path.isdir(path):
            yield name
        elif os.access(path, os.R_OK):
            pending += (f"{name}/{each}" for each in os.listdir(path))


def _size(checkout: str, names: list[str]) -> int:
    paths = (os.path.join(checkout, name) for name in names)
    return sum(os.lstat(path).st_size for path in paths if os.path.lexists(path))


def _in_copy(checkout: str, names: set[str], passes_in: Trial) -> bool | None:
    with tempfile.TemporaryDirectory(prefix="agentguard-", ignore_cleanup_errors=True) as scratch:
        copy = os.path.join(scratch, os.path.basename(checkout))
        os.mkdir(copy)
        for name in sorted(names, reverse=True):
            source, target = os.path.join(checkout, name), os.path.join(copy, name)
            if os.path.lexists(source) and not os.path.lexists(target):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                if os.path.islink(source) or os.path.isfile(source):
                    shutil.copy2(source, target, follow_symlinks=False)
                else:
                    os.symlink(source, target)
        return passes_in(copy)


def _to_copy(checkout: str, ignored: list[str]) -> Iterator[str]:
    """The ignored files to copy, and the installed folders to link to."""
    pending = list(ignored)
    while pending:
        name = pending.pop()
        path = os.path.join(checkout, name)
        if re.search(rf"{TOOL_OUTPUT}|^\.agentguard\b|(?:^|/)target$", name):
            continue
        is_installed = re.search(_DERIVED, name) or os.path.exists(os.path.join(path, "pyvenv.cfg"))
        if os.path.isdir(path) and not os.path.islink(path) and not is_installed:
            pending += (f"{name}/{each}" for each in os.listdir(path))
        else:
            yield name
