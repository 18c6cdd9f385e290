"""What one tool call has done so far, and the limits on following it."""

from __future__ import annotations

import time

from ...state.files import real_path
from ...state.project import ancestors, is_checkout
from .paths import absolute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .kinds import Effect, Write
    from .repository import Repository

DEEPEST_NESTING = 50
MOST_STEPS = 60_000
# A host gives up on a hook after ten seconds, and then runs the call unchecked.
MOST_SECONDS = 6
LONGEST_VALUE = 1024 * 1024


class PastLimit(Exception):
    """The call cannot be judged. The message names the limit."""


class World:
    """What every part of one tool call shares."""

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self.written: dict[str, str | None] = {}
        self.links: dict[str, str] = {}
        self.repositories: dict[str, Repository] = {}
        self.remembered: dict[object, Any] = {}  # Answers from the disk.
        self.has_removed = False
        self.steps = self.depth = 0
        self._started = time.monotonic()

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise PastLimit(f"it expands past the limit of {MOST_STEPS:,} steps")
        if time.monotonic() - self._started > MOST_SECONDS:
            raise PastLimit(f"checking it takes more than the limit of {MOST_SECONDS} seconds")

    @property
    def is_busy(self) -> bool:
        """From here on, loops and expansions are cut short."""
        return self.steps > MOST_STEPS // 6

    def path(self, word: str, folder: str) -> str:
        path = absolute(word, folder)
        return self.links.get(path, path)

    def repository_at(self, folder: str) -> Repository:
        """Outside any repository, one that has no branch and no changes."""
        key, known = ("repository", folder, len(self.repositories)), self.repositories
        if key not in self.remembered:
            from .repository import Repository

            real = real_path(folder)
            holds_git = (each for each in ancestors(real) if each in known or is_checkout(each))
            checkout = next(holds_git, None)
            if checkout and checkout not in known:
                known[checkout] = Repository(checkout)
            self.remembered[key] = known[checkout] if checkout else Repository(real)
        return self.remembered[key]

    def write(self, effect: Write) -> None:
        self.effects.append(effect)
        after = effect.result(self.written.get(effect.path) or "")
        self.written[effect.path] = after if after and len(after) <= LONGEST_VALUE else None

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise PastLimit(f"it nests deeper than the limit of {DEEPEST_NESTING} levels")

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
