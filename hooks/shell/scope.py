"""What a command has set up so far, as far as it can be known without running it."""

from __future__ import annotations

import os
import time

from ..effects.kinds import UNKNOWN, Effect, Write
from ..effects.paths import absolute, temp_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tree_sitter import Node

    from .heredocs import Heredoc
    from .repository import Repository

    # What a program prints. It is worked out only if something reads it.
    Output = str | Callable[[], "Output"] | None

UNSET = "\ue001"  # A variable that nothing has set. It may be empty, or come from a profile.
HEREDOC = "\ue003"  # With an index after it, stands for a heredoc.
DEEPEST_NESTING = 50
MOST_STEPS = 60_000
# A host gives up on a hook after ten seconds, and then runs the call unchecked.
MOST_SECONDS = 6
LONGEST_VALUE = 1024 * 1024


class PastLimit(Exception):
    """The call cannot be judged. The message names the limit."""


class Matched(str):
    """A path that a glob or a search picked, and that nobody named."""


class Committed(str):
    """A path as git has it, or its difference from that. The text itself is not known."""

    path: str
    repository: Repository

    def __new__(cls, path: str, repository: Repository) -> Committed:
        content = super().__new__(cls, UNKNOWN)
        content.path, content.repository = path, repository
        return content


class World:
    """What every part of one tool call shares."""

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self.written: dict[str, str | None] = {}
        self.links: dict[str, str] = {}
        self.repositories: dict[str, Repository] = {}
        self.remembered: dict[object, Any] = {}  # Answers from the disk.
        self.heredocs: list[Heredoc] = []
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

    def heredoc_marked(self, word: str) -> Heredoc | None:
        index = word[1:10] if word.startswith(HEREDOC) else ""
        return next(iter(self.heredocs[int(index) :][:1]), None) if index.isdecimal() else None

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


class Scope:
    """One shell process. A subshell gets a copy."""

    def __init__(self, world: World, folder: str) -> None:
        self.world = world
        self.folder = folder
        self.variables: dict[str, list[str]] = {}  # A plain variable is an array of one.
        self.functions: dict[str, Node] = {}
        self.folder_stack: list[str] = []
        self.arguments: list[str] = [UNKNOWN]  # $0, $1 and so on.
        self.has_sourced = False
        self.globs_hidden = self.exits_on_error = False
        self.env_files: tuple[str, ...] = ()  # Those loaded into the environment.

    def copy(self) -> Scope:
        self.world.spend(len(self.variables) // 200)
        other = Scope(self.world, self.folder)
        vars(other).update(vars(self))
        other.variables, other.functions = dict(self.variables), dict(self.functions)
        other.folder_stack = list(self.folder_stack)
        return other

    def values(self, name: str) -> list[str]:
        if name in self.variables:
            return self.variables[name]
        if name in ("@", "*"):
            return self.arguments[1:]
        if name.isdecimal():
            return self.arguments[int(name[:4]) :][:1] or [UNSET]
        if name == "PWD":
            return [self.folder]
        if name in os.environ and name != "OLDPWD":
            return [os.environ[name]]
        if name == "TMPDIR":
            return temp_folders()[:1]
        set_by_shell = not name.isidentifier() or name.startswith(("BASH", "RANDOM", "OLDPWD", "_"))
        return [UNKNOWN if self.has_sourced or set_by_shell else UNSET]

    def value(self, name: str) -> str:
        return "".join(self.values(name)[:1])

    def assign(self, name: str, *values: str) -> None:
        self.variables[name] = list(values) if sum(map(len, values)) <= LONGEST_VALUE else [UNKNOWN]

    def path(self, word: str) -> str:
        path = absolute(word.replace(UNSET, UNKNOWN), self.folder)
        return self.world.links.get(path, path)

    def move_to(self, folder: str) -> None:
        self.assign("OLDPWD", self.folder)
        self.folder = folder if len(folder) < 4096 else os.sep + UNKNOWN


def printed(output: Output) -> str | None:
    while callable(output):
        output = output()
    return output
