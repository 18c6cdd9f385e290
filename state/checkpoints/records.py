"""What a session's record holds of its checkpoints. Every stop loads this, so it stays light."""

from dataclasses import dataclass


@dataclass(repr=False)
class Change:
    """A stretch of one task's work, between two checkpoints."""

    before: str
    after: str


@dataclass(eq=False, repr=False)
class Pictures:
    start: str
    latest: str
