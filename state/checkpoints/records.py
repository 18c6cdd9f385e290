"""What a session's record holds of its checkpoints. Every stop loads this, so it stays light."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(eq=False, repr=False, frozen=True)
class Change:
    """A stretch of one task's work, between two checkpoints."""

    before: str
    after: str
    # `returned` work is in the checkout, and is committed when its task is closed.
    state: Literal["kept", "shelved", "undone", "returned"] = "kept"
    # If commits hold some of the work: the branch's files without it and with it.
    head_before: str | None = None
    head_after: str | None = None
    uncommitted: tuple[str, ...] = ()  # What the commit had to leave out.
    worktree: str | None = None  # Set if the agent worked in one of its own.
    taken_out_at: float | None = None
    closed_at: float | None = None  # Its task's, kept for when that is reopened.

    @property
    def in_place(self) -> bool:
        return self.state in ("kept", "returned")


@dataclass(eq=False, repr=False)
class Move:
    """A change that agentguard makes: to a checkout's files, to a branch, or to both."""

    checkout: str | None = None  # From the project's root. None if only the branch moves.
    before: str = ""
    after: str = ""
    ref: str = "HEAD"
    old_commit: str | None = None
    new_commit: str | None = None
    unstage: list[str] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Reopened:
    """A task as it was before an undo."""

    state: Literal["open", "done", "blocked", "skipped"]
    title: str
    verify: str | None
    reason: str | None


@dataclass(eq=False, repr=False)
class Undo:
    """What a redo needs to know of an undo."""

    at: float
    move: Move
    task: str | None  # None for `session undo`.
    latest: str
    reopened: dict[str, Reopened]  # By the task's id.


@dataclass(eq=False, repr=False)
class Trees:
    """Where the work under way begins. Under lanes, `latest` has the files of the night's branch.

    What the user changes is carried into `latest` and `base`, so that it is no part of that work.
    """

    start: str
    latest: str  # The checkout without the work under way.
    head: str | None = None  # The commit that the checkout was last seen on.
    base: str | None = None  # Its files without the work under way, as a commit or a tree.
    commits: list[str] = field(default_factory=list)  # The agent's, of the work under way.
    since: float = 0.0  # Files that no checkpoint holds are the agent's if written after this.
    in_hand: str | None = None  # Whose work is under way, if a task before it has been reopened.
    left: str | None = None  # Between turns: the checkout as the agent left it.
    left_at: float | None = None  # The last sign of life in the turn that last ended.
    staged: str | None = None  # The first of `users` with what the user has staged, if anything.
    # The user's uncommitted work, as the files of HEAD and of the checkout. Empty: the start's.
    users: list[str] = field(default_factory=list)
    branch: str | None = None  # Where the checkout was when a task was last closed.
    unfinished: Move | None = None  # Recorded before a file is touched, and cleared after the last.
    undos: list[Undo] = field(default_factory=list)
