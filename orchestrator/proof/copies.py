"""Trying a check on a copy of the checkout, in which some files are other than they are."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from ...state import git
from ...state.checkpoints.differences import EXECUTABLE, LINK
from ...state.errors import AgentguardError
from ...state.sessions.final_files import TOOL_OUTPUT
from ...state.sessions.tasks import CheckResult

# Installed or cached, and made again by a command that the project's own files describe.
_DERIVED = (
    rf"{TOOL_OUTPUT}|\.log$|(?:^|/)(?:node_modules|\.?venv|\.tox|\.nox|[^/]*\.egg-info|target|\.gradle"
    r"|\.next|\.cache|\.turbo|coverage|htmlcov|\.git|\.agentguard|\.claude|\.codex|\.gemini|\.opencode"
    r"|\.idea|\.vscode)(?:/|$)"
)
_NOT_COPIED = rf"{TOOL_OUTPUT}|^\.agentguard\b|(?:^|/)target$"
MOST_FILES, _MOST_BYTES = 20_000, 500_000_000


class File(NamedTuple):
    mode: str  # As git has it.
    content: bytes


# By path, what a copy has in place of the checkout's file. None leaves it out.
Instead = Mapping[str, File | None]
# Runs the check on such a copy. None if no copy could be made, or the check took too long.
Trial = Callable[[Instead], CheckResult | None]


def on_copy(
    checkout: str, instead: Instead, run_in: Callable[[str], CheckResult]
) -> CheckResult | None:
    with suppress(OSError):
        names = list(
            islice(chain(git.unignored_files(checkout), ignored_files(checkout)), MOST_FILES)
        )
        if len(names) == MOST_FILES or _size(checkout, names) > _MOST_BYTES:
            return None
        with tempfile.TemporaryDirectory(prefix="agentguard-", ignore_cleanup_errors=True) as place:
            copy = os.path.join(place, os.path.basename(checkout))
            os.mkdir(copy)
            # A folder's files come before any link of its name, so none is written through a link.
            for name in sorted({*names, *instead}, reverse=True):
                if name not in instead:
                    _copy(os.path.join(checkout, name), os.path.join(copy, name))
                elif file := instead[name]:
                    _write(file, os.path.join(copy, name))
            result = run_in(copy)
        return None if result.exit_code is None else result
    return None


def ignored_files(checkout: str) -> Iterator[str]:
    """Without caches. An installed folder, such as `node_modules`, stands for all that is in it."""
    asked = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    listing = None
    with suppress(AgentguardError):
        listing = git.git(checkout, *asked) if git.has_git(checkout) else None
    pending = [name.rstrip("/") for name in (listing or "").split("\0")[:-1]]
    while pending:
        name = pending.pop()
        path = os.path.join(checkout, name)
        if re.search(_NOT_COPIED, name):
            continue
        if os.path.islink(path) or not os.path.isdir(path) or is_derived(checkout, name):
            yield name
        elif os.access(path, os.R_OK):
            pending += (f"{name}/{each}" for each in os.listdir(path))


def is_derived(checkout: str, name: str) -> bool:
    is_venv = os.path.exists(os.path.join(checkout, name, "pyvenv.cfg"))
    return is_venv or bool(re.search(_DERIVED, name))


def _size(checkout: str, names: list[str]) -> int:
    paths = (os.path.join(checkout, name) for name in names)
    return sum(os.lstat(path).st_size for path in paths if os.path.lexists(path))


def _copy(source: str, target: str) -> None:
    """A folder here is installed or a submodule, and is only linked to."""
    if os.path.lexists(source) and not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.islink(source) or os.path.isfile(source):
            shutil.copy2(source, target, follow_symlinks=False)
        else:
            os.symlink(source, target)


def _write(file: File, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if file.mode == LINK:
        os.symlink(os.fsdecode(file.content), target)
    else:
        with open(target, "xb") as written:
            written.write(file.content)
        os.chmod(target, 0o755 if file.mode == EXECUTABLE else 0o644)
