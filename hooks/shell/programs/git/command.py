"""One git command, and what its words mean in its repository."""

from __future__ import annotations

from ....effects.kinds import MoveBranch
from ....effects.paths import UNKNOWN
from ...scope import UNSET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ....effects.pathspec import Pathspec
    from ....effects.repository import Repository
    from ...call import Call


class Git:
    """One git command. `settings` are those given with `-c`."""

    def __init__(self, call: Call, subcommand: str, settings: dict[str, str]) -> None:
        self.call = call
        self.subcommand = subcommand
        self.settings = settings
        self._folder = call.scope.folder

    @property
    def repository(self) -> Repository:
        return self.call.world.repository_at(self._folder)

    def config(self, key: str) -> str:
        return self.settings.get(key.lower()) or self.repository.config(key)

    def pathspec(self, words: list[str]) -> Pathspec:
        from ....effects.pathspec import Pathspec

        return Pathspec(words, self.call.scope.folder, self.repository.checkout)

    def branch_named(self, word: str) -> str | None:
        if word in ("-", "@{-1}"):
            earlier = ("rev-parse", "--abbrev-ref", "@{-1}")
            return self.repository.previous or self.repository.ask(*earlier).strip() or None
        if word in ("HEAD", "@"):
            return self.repository.branch
        return None if UNKNOWN in word or UNSET in word else word.removeprefix("refs/heads/")

    def move_branch(self, name: str, target: str | None, forced: bool = True) -> None:
        is_new = name in self.repository.made_branches
        self.call.emit(MoveBranch(self.repository, name, target, forced and not is_new))

    def move_head(self, target: str) -> None:
        """The branch that is checked out, if one is, moves with it."""
        if self.repository.branch:
            self.move_branch(self.repository.branch, target, forced=False)
