"""A session's workers. Each is one conversation, with its own turn for the loop guard."""

from dataclasses import dataclass, field


@dataclass(eq=False, repr=False)
class Turn:
    """What the loop guard remembers of the agent's current turn."""

    closed_at_start: int = 0
    blocks: int = 0  # Since the last new high. More than none is the `once` guard's mark.
    waits: int = 0  # Stops during a running check, which are not counted as blocks.


@dataclass(eq=False, repr=False)
class Worker:
    conversation: str | None  # None: launched in a lane, by a host that has yet to give its id.
    host: str
    checkout: str | None = None  # From the project's root. None is the root itself.
    task: str | None = None  # In a lane, the one task that it was given.
    lane: int = 0  # From 1, under `run --lanes`.
    earlier: list[str] = field(default_factory=list)  # Its ids before a `/clear`.
    cleared_at: float | None = None  # It is about to come back under a new id.
    turn: Turn = field(default_factory=Turn)
    stop_decided: float = 0.0  # On the monotonic clock.
    briefs: int = 0

    @property
    def conversations(self) -> list[str]:
        return [self.conversation, *self.earlier] if self.conversation else []

    def move_to(self, conversation: str) -> None:
        """The user may go back to an earlier id with `/resume`, so those stay the worker's."""
        self.earlier = [each for each in self.conversations if each != conversation]
        self.conversation, self.cleared_at = conversation, None
