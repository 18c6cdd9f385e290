"""Whether a check passes only thanks to ignored files, which no commit or clone would have.

It is tried on a copy of the checkout, and only if the session's agent has written such files.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from ...state.sessions.proof import Doubt
from ...state.text import listed
from .copies import MOST_FILES, Trial, ignored_files, is_derived


def ignored_digest(checkout: str) -> str:
    return hashlib.sha256(repr(sorted(_written_at(checkout).items())).encode()).hexdigest()


def doubt_of_ignored(
    checkout: str, is_agents_time: Callable[[float], bool], trial: Trial
) -> Doubt | None:
    fresh = sorted(name for name, at in _written_at(checkout).items() if is_agents_time(at))
    without = trial(dict.fromkeys(fresh)) if fresh else None
    if without is None or without.passed:
        return None
    # A check can fail in a copy for reasons of its own.
    if not ((whole := trial({})) and whole.passed):
        return None
    detail = "The check passes only thanks to files that git ignores, written in this session"
    return Doubt("ignored_files", f"{detail}: {listed(fresh, 5)}.", fresh[0])


def _written_at(checkout: str) -> dict[str, float]:
    times: dict[str, float] = {}
    for name in islice(ignored_files(checkout), MOST_FILES):
        with suppress(OSError):
            if not is_derived(checkout, name):
                times[name] = os.lstat(os.path.join(checkout, name)).st_ctime
    return times
