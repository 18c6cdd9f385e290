"""What a session's record holds of its checkpoints. Every stop loads this, so it stays light."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(repr=False)
class Change:
    """A stretch of one task's work, between two checkpoints."""

    before: str
    after: str
    # `returned` work is in the checkout, and is committed when its task is closed.
    state: Literal["kept", "shelved", "undone", "returned"] = "kept"
    # Where the branch stood before and after, if commits hold some of the work.
    head_before: str | None = None
    head_after: str | None = None
    uncommitted: list[str] = field(default_factory=list)  # What `commit` had to leave out.
    worktree: str | None = None  # Set if the agent worked in one of its own.
    taken_out_at: float | None = None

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
class Undo:
    """What a redo needs to know of an undo."""

    at: float
    move: Move
    task: str | None  # None for `session undo`.
    reopened: str  # A blob with the records of the tasks that it reopened.
    latest: str


@dataclass(eq=False, repr=False)
class Pictures:
    start: str
    latest: str  # Where the next task's change begins.
    head: str | None = None  # The commit that the checkout was on at `latest`.
    # While no agent is at work: the checkout as the last one left it, and its commit.
    left: str | None = None
    left_head: str | None = None
    unfinished: Move | None = None  # Recorded before a file is touched, and cleared after the last.
    undos: list[Undo] = field(default_factory=list)
