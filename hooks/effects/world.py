"""What one tool call has done so far, and the limits on following it."""

from __future__ import annotations

import time

from ...state.files import real_path
from ...state.project import ancestors, is_checkout, is_within
from .paths import UNKNOWN, absolute, ignores_case, spelled_on_disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from .kinds import Effect, Write
    from .repository import Repository, Work

    # A credential's value, a file's content, or the ids of the processes of some name.
    StandIn = Literal["credential", "file", "processes"]

_FIRST_STAND_IN = 0x100000  # Private use, and in no font of icons.
DEEPEST_NESTING = 50
MOST_STEPS = 60_000
# A host gives up on a hook after ten seconds, and then runs the call unchecked.
MOST_SECONDS = 6
LONGEST_VALUE = 1024 * 1024


class PastLimit(Exception):
    """The call cannot be judged. The message names the limit."""


class World:
    """What every part of one tool call shares."""

    def __init__(self, folder: str = "") -> None:
        self.folder = folder  # Where the call starts.
        self.effects: list[Effect] = []
        self.opened: set[str] = set()  # The files that it has read.
        self.dealt_with: set[str] = set()  # What it has copied, moved or deleted.
        self.written: dict[str, str | None] = {}
        self.links: dict[str, str] = {}
        self.repositories: dict[str, Repository] = {}
        self.remembered: dict[object, Any] = {}  # Answers from the disk.
        self.has_removed = False
        self.steps = self.depth = 0
        self._stand_ins: dict[tuple[StandIn, str], str] = {}
        self._ignores_case: bool | None = None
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
        path = self.as_on_disk(absolute(word, folder))
        return self.links.get(path, path)

    def as_on_disk(self, path: str) -> str:
        """Where letter case does not count, `Src` is the `src` that the guards know."""
        if self._ignores_case is None:
            self._ignores_case = bool(self.folder) and ignores_case(self.folder)
        return spelled_on_disk(path, self.folder) if self._ignores_case else path

    def stand_in(self, kind: StandIn, name: str) -> str:
        """Unknown text that stays recognisable through variables, pipes and substitutions."""
        number = len(self._stand_ins) % 0xFFFE
        return self._stand_ins.setdefault((kind, name), UNKNOWN + chr(_FIRST_STAND_IN + number))

    def stood_for(self, text: str | None, kind: StandIn) -> list[str]:
        if not text or UNKNOWN not in text:
            return []
        marks = self._stand_ins.items()
        return [name for (each, name), mark in marks if each == kind and mark in text]

    def has_stand_in(self, kind: StandIn) -> bool:
        return any(each == kind for each, _ in self._stand_ins)

    def saved_at(self, path: str) -> tuple[Work, ...]:
        """What the call has committed or stashed so far, in the checkout that holds the path."""
        holders = [each for each in self.repositories if is_within(path, each)]
        return self.repositories[max(holders, key=len)].saved if holders else ()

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
        effect.saved = self.saved_at(effect.path)
        effect.replaces = effect.replaces and self.dealt_with.isdisjoint(ancestors(effect.path))
        self.effects.append(effect)
        after = effect.result(self.written.get(effect.path) or "")
        self.written[effect.path] = after if after and len(after) <= LONGEST_VALUE else None

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise PastLimit(f"it nests deeper than the limit of {DEEPEST_NESTING} levels")

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
