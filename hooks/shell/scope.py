"""What a command has set up so far, as far as it can be known without running it."""

from __future__ import annotations

import os

from ..effects.paths import UNKNOWN, has_test_name, temp_folders
from ..effects.world import LONGEST_VALUE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tree_sitter import Node

    from ..effects.repository import Repository
    from ..effects.world import World

    # What a program prints. It is worked out only if something reads it.
    Output = str | Callable[[], "Output"] | None

UNSET = "\ue001"  # A variable that nothing has set. It may be empty, or come from a profile.
HEREDOC = "\ue003"  # With an index after it, stands for a heredoc.
_LIKELY_ELSEWHERE = ("PATH", "API_KEY", "SECRET_KEY", "ACCESS_TOKEN", "DB_PASSWORD")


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


class Heredoc:
    def __init__(self, origin: int, body: str, expands: bool) -> None:
        self.origin = origin  # Where its `<<` was.
        self.body = body
        self.expands = expands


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
        self.globs_hidden = self.exits_on_error = self.traces = False
        self.env_files: tuple[str, ...] = ()  # Those loaded into the environment.
        self.heredocs: list[Heredoc] = []  # Shared with every copy.
        self.elsewhere: str | None = None  # The other machine or the container that it runs in.
        self.project_folder_there = ""  # That is taken to hold a copy of this folder.
        self.is_bare = False  # A fresh container, which has no credentials of its own.

    @property
    def project_folder(self) -> str:
        return self.project_folder_there or self.folder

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
            return [self._inherited(name)]
        if name.isupper() and (sought := self._from_a_profile(name)):
            return [sought]
        if name == "TMPDIR":
            return temp_folders()[:1]
        set_by_shell = not name.isidentifier() or name.startswith(("BASH", "RANDOM", "OLDPWD", "_"))
        return [UNKNOWN if self.has_sourced or set_by_shell else UNSET]

    def value(self, name: str) -> str:
        return "".join(self.values(name)[:1])

    def environment(self) -> str:
        """As `env` prints it."""
        inherited = () if self.is_bare else _LIKELY_ELSEWHERE if self.elsewhere else os.environ
        names = dict.fromkeys((*inherited, *self.variables))
        return "".join(f"{name}={self.value(name)}\n" for name in names)

    def assign(self, name: str, *values: str) -> None:
        self.variables[name] = list(values) if sum(map(len, values)) <= LONGEST_VALUE else [UNKNOWN]

    def content(self, word: str) -> str:
        """Of a file: what the call wrote there, or else a stand-in."""
        path = self.path(word)
        if path.startswith("/proc/") and path.endswith("/environ"):
            return self.environment()
        return self.world.written.get(path) or self.world.stand_in("file", path)

    def path(self, word: str) -> str:
        return self.world.path(word.replace(UNSET, UNKNOWN), self.folder)

    def heredoc_marked(self, word: str) -> Heredoc | None:
        index = word[1:10] if word.startswith(HEREDOC) else ""
        return next(iter(self.heredocs[int(index) :][:1]), None) if index.isdecimal() else None

    def move_to(self, folder: str) -> None:
        self.assign("OLDPWD", self.folder)
        self.folder = folder if len(folder) < 4096 else os.sep + UNKNOWN

    def _inherited(self, name: str) -> str:
        value = os.environ[name]
        if name not in ("HOME", "PATH", "TMPDIR", "USER"):
            from ...state.secret_values import is_placeholder, secrets_in_environment

            for _, secret in secrets_in_environment({name: value}):
                if not is_placeholder(secret):
                    value = value.replace(secret, self.world.stand_in("credential", f"${name}"))
        return value

    def _from_a_profile(self, name: str) -> str | None:
        """The agent's shell may have a variable that we lack. Its name then tells what it is."""
        from ...state.secret_values import is_credential_name

        if is_credential_name(name) and name not in ("KEY", "KEYS", "PASS", "AUTH"):
            return self.world.stand_in("credential", f"${name}")
        is_an_address = name.endswith(("URL", "URI", "DSN", "DB", "DATABASE", "DB_NAME"))
        return f"{UNKNOWN}test" if is_an_address and has_test_name(name) else None


def printed(output: Output) -> str | None:
    while callable(output):
        output = output()
    return output
