"""What one tool call has done so far, and the limits on following it."""

from __future__ import annotations

import time

from ...state.files import real_path
from ...state.project import ancestors, is_checkout, is_within
from .moves import Moves
from .paths import UNKNOWN, absolute, ignores_case, spelled_on_disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from .kinds import Effect, Run, Write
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


def readable(text: str) -> str:
    """With an ellipsis for what is unknown."""
    return "".join(each for each in text.replace(UNKNOWN, "…") if ord(each) < _FIRST_STAND_IN)


class World:
    """What every part of one tool call shares."""

    def __init__(self, folder: str = "") -> None:
        self.folder = folder  # Where the call starts.
        self.effects: list[Effect] = []
        self.running: list[Run] = []  # The program being followed, after those around it.
        self.opened: set[str] = set()  # The files that it has read.
        self.dealt_with: set[str] = set()  # What it has copied, moved or deleted.
        self.written: dict[str, str | None] = {}
        self.moves = Moves()
        self.links: dict[str, str] = {}
        self.repositories: dict[str, Repository] = {}
        self.remembered: dict[object, Any] = {}  # Answers from the disk.
        self.has_removed = self.has_credential = False
        self.steps = self.depth = 0
        self._stand_ins: dict[tuple[StandIn, str], str] = {}
        self._stood_for: dict[str, tuple[StandIn, str]] = {}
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
        self.has_credential |= kind == "credential"
        number = len(self._stand_ins) % 0xFFFE
        mark = self._stand_ins.setdefault((kind, name), UNKNOWN + chr(_FIRST_STAND_IN + number))
        self._stood_for[mark] = (kind, name)
        return mark

    def stood_for(self, text: str | None, *kinds: StandIn) -> list[str]:
        marks = dict.fromkeys(part[:1] for part in (text or "").split(UNKNOWN)[1:])
        found = (self._stood_for.get(UNKNOWN + mark) for mark in marks)
        return [each[1] for each in found if each and each[0] in kinds]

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

    def aside(self) -> Aside:
        return Aside(self)

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise PastLimit(f"it nests deeper than the limit of {DEEPEST_NESTING} levels")

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


class Aside:
    """Collects the effects of a part of a call, and leaves the world as it was."""

    def __init__(self, world: World) -> None:
        self._world = world

    def __enter__(self) -> list[Effect]:
        world = self._world
        self._before = (world.effects, dict(world.written), set(world.dealt_with), world.moves)
        world.effects, world.moves = [], world.moves.copy()
        return world.effects

    def __exit__(self, *_: object) -> None:
        world = self._world
        world.effects, world.written, world.dealt_with, world.moves = self._before
