"""A git checkout as a command would find it, after the command's own earlier steps."""

from __future__ import annotations

import os
import time

from ...state.errors import GitFailed
from ...state.files import content_of
from ...state.project import ancestors, common_git_folder, git_folder, is_checkout, is_within
from ...state.text import usable
from .paths import real_place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .pathspec import Pathspec

_SECONDS_FOR_GIT = 4


class Work:
    """Some of the changes in a checkout. Without a pathspec: those that are in the index."""

    def __init__(self, pathspec: Pathspec | None, untracked: bool = False) -> None:
        self.pathspec = pathspec
        self.untracked = untracked

    def includes(self, path: str, status: str) -> bool:
        if self.pathspec is None:
            return status[1] == " "
        return (self.untracked or status != "??") and path in self.pathspec


class Repository:
    """Git is started only for what its files do not tell at a glance."""

    def __init__(self, checkout: str) -> None:
        self.checkout = checkout
        self.common = common_git_folder(checkout)
        self.previous: str | None = None
        self.made_branches: set[str] = set()
        self.remotes: dict[str, str] = {}
        self.staged: list[Work] = []
        self.saved: tuple[Work, ...] = ()  # Committed or stashed.
        self.has_committed = self.made_stash = False
        self.applied_stash: str | None = None
        self.started_here = False  # The command itself ran `git init`.
        self.failure: str | None = None  # Why git did not say what could be lost here.
        self._seconds_left: float = _SECONDS_FOR_GIT
        self._answers: dict[tuple[str, ...], str] = {}
        self._derived: dict[object, Any] = {}
        self.branch = self.first_branch = self._head()  # None: detached, or not known.

    def ask(self, *arguments: str, is_vital: bool = False) -> str:
        """Nothing, if git fails. Where that would read as "no work to lose", it is a `failure`."""
        if arguments not in self._answers:
            self._answers[arguments] = (
                "" if self.started_here else self._answer(arguments, is_vital)
            )
        return self._answers[arguments]

    def switch(self, branch: str | None) -> None:
        self.previous, self.branch = self.branch, branch

    @property
    def is_new_history(self) -> bool:
        if self.started_here:
            return not self.has_committed
        if not self.branch or os.path.exists(os.path.join(self.common, "refs/heads", self.branch)):
            return False
        exists = is_checkout(self.checkout) and not self.has_committed
        return exists and not self.branches()

    def branches(self, prefix: str = "refs/heads/") -> list[str]:
        names = self.ask(
            "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes", "refs/tags"
        ).split()
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def has_branch(self, name: str) -> bool:
        return name in self.made_branches or self.had_branch(name)

    def had_branch(self, name: str) -> bool:
        """Before the command."""
        is_loose = os.path.isfile(os.path.join(self.common, "refs/heads", usable(name)))
        return is_loose or name in self.branches()

    def knows_branch(self, name: str) -> bool:
        """Also one that is only on a remote, from which `git checkout` would make it."""
        return self.has_branch(name) or any(
            each.partition("/")[2] == name for each in self.branches("refs/remotes/")
        )

    def is_ahead(self, branch: str) -> bool:
        return bool(self.ask("rev-list", "-1", f"refs/heads/{branch}", "--not", "--remotes"))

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
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
        status = self.ask("status", *options, is_vital=True)
        return self._once(
            "changes", lambda: {self.path(each[3:]): each[:2] for each in status.split("\0")[:-1]}
        )

    def unsaved(self, saved: tuple[Work, ...]) -> dict[str, str]:
        """The changes that hold content which git could not bring back."""
        if self.is_all_in(saved):
            return {}
        return self._once(
            saved,
            lambda: {
                path: status
                for path, status in self.changes().items()
                if status.strip() != "D" and not any(work.includes(path, status) for work in saved)
            },
        )

    def is_all_in(self, saved: tuple[Work, ...]) -> bool:
        pathspecs = (work.pathspec for work in saved if work.pathspec and work.untracked)
        return any(self.checkout in each and not each.excluded for each in pathspecs)

    def unsaved_in(self, path: str, saved: tuple[Work, ...]) -> list[str]:
        """Outside any repository, that is all of it."""
        unsaved = self.unsaved(saved)
        if path in unsaved or not is_checkout(self.checkout):
            return [path]
        return [each for each in unsaved if is_within(each, path)] if os.path.isdir(path) else []

    def is_new(self, path: str) -> bool:
        return self.changes().get(path, "??") == "??"

    def is_tracked(self, path: str) -> bool:
        return real_place(path) in self._once("tracked", lambda: set(self.listed()))

    def is_ignored(self, path: str) -> bool:
        ignored = self._once("ignored", lambda: set(self.ignored()))
        return not ignored.isdisjoint(ancestors(path))

    def ignored(self) -> list[str]:
        """A folder stands for all that is in it."""
        return self.listed("--others", "--ignored", "--exclude-standard", "--directory")

    def listed(self, *options: str) -> list[str]:
        names = self.ask("ls-files", "-z", *options, is_vital=True).split("\0")
        return [self.path(name) for name in names if name]

    def has_own_commits(self, branch: str, target: str | None) -> bool:
        """Whether some of its commits are on no other branch or tag, nor behind `target`."""
        others = (f"--exclude={branch}", "--branches", "--remotes", "--tags")
        kept = [target] if target and not target.startswith("-") else []
        return bool(
            self.ask("rev-list", "-1", f"refs/heads/{branch}", "--not", *others, *kept, "--")
        )

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.checkout, name))

    def _answer(self, arguments: tuple[str, ...], is_vital: bool) -> str:
        from ...state.git import git

        # A repository's own config could otherwise have `git status` start a program.
        quiet, started = ("-c", "core.fsmonitor=false"), time.monotonic()
        seconds = max(round(self._seconds_left, 1), 0.3)
        try:
            return git(self.checkout, *quiet, *arguments, timeout=seconds) or ""
        except GitFailed as error:
            if is_vital and is_checkout(self.checkout):
                self.failure = self.failure or str(error).rstrip(".")
            return ""
        finally:
            self._seconds_left -= time.monotonic() - started

    def _once(self, key: object, work: Callable[[], Any]) -> Any:
        if key not in self._derived:
            self._derived[key] = work()
        return self._derived[key]

    def _head(self) -> str | None:
        head = os.fsdecode(
            content_of(os.path.join(git_folder(self.checkout), "HEAD")) or b""
        ).strip()
        if head.endswith("/.invalid"):  # The reftable format keeps it elsewhere.
            return self.ask("symbolic-ref", "--short", "-q", "HEAD").strip() or None
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None
