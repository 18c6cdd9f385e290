"""What a session's record holds of its checkpoints. Every stop loads this, so it stays light."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(repr=False)
class Change:
    """A stretch of one task's work, between two checkpoints."""

    before: str
    after: str
    # `returned` work was brought back into the checkout, and waits for its task to be closed.
    state: Literal["kept", "shelved", "undone", "returned"] = "kept"
    # Where the branch stood before and after, if commits hold some of the work.
    head_before: str | None = None
    head_after: str | None = None
    uncommitted: list[str] = field(default_factory=list)  # What `commit` had to leave out.

    @property
    def in_place(self) -> bool:
        return self.state in ("kept", "returned")


@dataclass(eq=False, repr=False)
class Pictures:
    start: str
    latest: str  # Where the next task's change begins.
    head: str | None = None  # The commit that the checkout was on at `latest`.
