"""A git checkout as a command would find it, after the command's own earlier steps."""

from __future__ import annotations

import os

from ...state.files import content_of
from ...state.project import ancestors, common_git_folder, git_folder, is_within
from ..paths import wildcard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .scope import World

_SECONDS_FOR_GIT = 4


class Repository:
    """Git is started only for what its files do not tell at a glance."""

    def __init__(self, checkout: str) -> None:
        self.checkout = checkout
        self.common = common_git_folder(checkout)
        self.previous: str | None = None
        self.made_branches: set[str] = set()
        self.remotes: dict[str, str] = {}
        self.saved: set[str] = set()  # "tracked" and "untracked", once committed or stashed.
        self.staged_all = False
        self.stashes_made = 0
        self.stash_applied = False
        self.started_here = False  # The command itself ran `git init`.
        self._answers: dict[tuple[str, ...], str] = {}
        self.branch = self._head()  # None: detached, or not known.

    def ask(self, *arguments: str) -> str:
        if arguments not in self._answers:
            from ...state.git import git

            # A repository's own config could otherwise have `git status` start a program.
            quiet = ("-c", "core.fsmonitor=false")
            answer = git(self.checkout, *quiet, *arguments, timeout=_SECONDS_FOR_GIT)
            self._answers[arguments] = "" if self.started_here else answer or ""
        return self._answers[arguments]

    def switch(self, branch: str | None) -> None:
        self.previous, self.branch = self.branch, branch

    @property
    def is_new_history(self) -> bool:
        if self.started_here:
            return "tracked" not in self.saved
        if not self.branch or os.path.exists(os.path.join(self.common, "refs/heads", self.branch)):
            return False
        exists = os.path.isdir(self.common) and "tracked" not in self.saved
        return exists and not self.branches()

    def branches(self, prefix: str = "refs/heads/") -> list[str]:
        names = self.ask(
            "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"
        ).split()
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def knows_branch(self, name: str) -> bool:
        """Also one that is only on a remote, from which `git checkout` would make it."""
        on_remotes = (each.partition("/")[2] for each in self.branches("refs/remotes/"))
        return name in self.made_branches or name in self.branches() or name in on_remotes

    def config(self, key: str) -> str:
        entries = (entry.partition("\n") for entry in self.ask("config", "-lz").split("\0"))
        return ["", *(value for name, _, value in entries if name.lower() == key.lower())][-1]

    def default_branches(self) -> list[str]:
        remotes = os.path.join(self.common, "refs", "remotes")
        if os.path.isdir(os.path.join(self.common, "reftable")):
            targets = self.ask("for-each-ref", "--format=%(symref)", "refs/remotes").split()
        else:
            names = os.listdir(remotes) if os.path.isdir(remotes) else []
            heads = (content_of(os.path.join(remotes, name, "HEAD")) or b"" for name in names)
            targets = [os.fsdecode(head).strip() for head in heads]
        return [target.split("/", 3)[-1] for target in targets if target]

    def changes(self) -> dict[str, str]:
        """The two-letter status of each changed or untracked file, by its absolute path."""
        status = self.ask("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return {self.path(entry[3:]): entry[:2] for entry in status.split("\0") if entry}

    def unsaved(self, saved: set[str] | tuple[str, ...]) -> dict[str, str]:
        """The changes that hold content which git could not bring back."""
        return {
            path: status
            for path, status in self.changes().items()
            if ("untracked" if status == "??" else "tracked") not in saved and status.strip() != "D"
        }

    def listed(self, *options: str) -> list[str]:
        return [
            self.path(name) for name in self.ask("ls-files", "-z", *options).split("\0") if name
        ]

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.checkout, name))

    def _head(self) -> str | None:
        head = os.fsdecode(
            content_of(os.path.join(git_folder(self.checkout), "HEAD")) or b""
        ).strip()
        if head.endswith("/.invalid"):  # The reftable format keeps it elsewhere.
            return self.ask("symbolic-ref", "--short", "-q", "HEAD").strip() or None
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None


def repository_at(folder: str, world: World) -> Repository:
    """Outside any repository, one that has no branch and no changes."""
    key = ("repository", folder, len(world.repositories))
    if key not in world.remembered:
        real = os.path.realpath(folder)
        holds_git = (
            each
            for each in ancestors(real)
            if each in world.repositories or os.path.exists(os.path.join(each, ".git"))
        )
        checkout = next(holds_git, None)
        if checkout and checkout not in world.repositories:
            world.repositories[checkout] = Repository(checkout)
        world.remembered[key] = world.repositories[checkout] if checkout else Repository(real)
    return world.remembered[key]


def in_pathspec(path: str, wanted: list[str], excluded: list[str]) -> bool:
    def covers(spec: str) -> bool:
        return is_within(path, spec) or wildcard(path, spec)

    return any(map(covers, wanted)) and not any(map(covers, excluded))
