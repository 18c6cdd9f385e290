"""What the supervisor needs from a host: how to launch it, and what its output means."""

from __future__ import annotations

import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ...state.errors import AgentguardError

VERDICT = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": ["approve", "reject"]},
        "reason": {"type": "string"},
    },
    "required": ["verdict", "reason"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Launch:
    """One start of a host."""

    folder: Path  # The checkout that it works in.
    conversation: str | None  # None if the host chooses its own ids.
    prompt: str
    environment: Mapping[str, str] = field(default_factory=dict)  # Beyond our own.
    arguments: tuple[str, ...] = ()  # For the host's program. `Driver.prepare` gives them.
    resume: bool = False
    budget: float | None = None  # US dollars.
    lane: int = 0  # Launches that run at the same time have different ones.
    review: bool = False  # A fresh, read-only conversation without our hooks. It gives a VERDICT.
    stdin: str = ""  # `Driver.prepare` gives it. A review's prompt is too long for an argument.


@dataclass
class Ending:
    """Why a launch ended. Whether the work is finished is for the task list to say."""

    kind: Literal[
        "quit",  # In good order.
        "crash",  # Died or hung.
        "outage",  # Overload, or the network.
        "limit",  # A usage limit.
        "lost",  # This conversation cannot go on, but a new one can.
        "budget",
        "fatal",  # Trying again cannot help.
    ]
    text: str = ""
    resets_at: float | None = None


@dataclass
class Observed:
    """What one launch has shown so far. It stays small however long the launch runs."""

    conversation: str | None = None
    model_answered: bool = False
    cost: float | None = None  # Of the whole conversation.
    tokens: int | None = None  # In and out, cached ones too. See `Driver.tokens_accumulate`.
    last_words: str = ""  # The agent's latest message.
    answer: str | None = None  # A reviewer's, as it gave it. It may not be JSON.
    ending: Ending | None = None
    abandon: bool = False  # The host would only hang from here on, and is to be ended.
    resets_at: float | None = None
    denials: list[str] = field(default_factory=list)  # Taken away as they are recorded.
    calls: dict[str, str] = field(default_factory=dict)  # The latest tool calls, by id.

    def expect(self, call_id: str, summary: str) -> None:
        self.calls[call_id] = summary[:500]
        if len(self.calls) > 100:
            del self.calls[next(iter(self.calls))]


class Driver(ABC):
    """Drives one host in one project. `arguments` are the user's, and win over ours.

    Lanes use one driver from several threads, so what belongs to a launch stays in `Observed`.
    """

    reports_cost = False
    reports_tokens = False
    tokens_accumulate = False  # `Observed.tokens` is the whole conversation's, not one launch's.
    has_sandbox = False
    exits_on_interrupt = False  # It gives its last figures on SIGINT, and none on SIGTERM.
    needs_saved_hooks = True
    reserved_options: tuple[str, ...] = ()  # The supervisor sets these, or they turn hooks off.

    def __init__(self, root: Path, arguments: list[str], sandbox: bool = False) -> None:
        self.root, self.arguments, self.sandbox = root, arguments, sandbox
        if sandbox and not self.has_sandbox:
            raise AgentguardError(
                "This host has no sandbox that a night can work in. Use --host claude or "
                "--host codex, or leave out --sandbox and run it in a container of your own."
            )
        for option in self.reserved_options:
            if self.given(option):
                raise AgentguardError(
                    f"`agentguard run` cannot pass {option} to the host: it would switch the "
                    "hooks off, or take the conversation out of the supervisor's hands."
                )

    @abstractmethod
    def denied_work(self, commands: list[str]) -> tuple[str, list[str]] | None:
        """If the permissions would deny some of `commands`: a warning, and arguments that help."""

    @abstractmethod
    def command(self, launch: Launch) -> list[str]:
        """The arguments of one launch."""

    @abstractmethod
    def read(self, event: dict[str, Any], seen: Observed) -> None:
        """Take in one line of the host's JSON output."""

    def prepare(self, launch: Launch) -> Launch:
        """The launch with all that this host needs for it."""
        stdin = launch.prompt if launch.review else ""
        return replace(launch, arguments=tuple(self.command(launch)), stdin=stdin)

    def new_conversation(self) -> str | None:
        """None if the host chooses its own ids."""
        return str(uuid.uuid4())

    def ending(self, exit_code: int, errors: str, seen: Observed) -> Ending:
        """`errors` is the end of what the host printed that was not JSON."""
        return seen.ending or Ending("crash", f"It exited with code {exit_code}. {errors}".strip())

    def close(self) -> None:  # noqa: B027
        """Remove whatever was made for the launches."""

    def given(self, *options: str) -> bool:
        return any(word.split("=")[0] in options for word in self.arguments)

    def values(self, *options: str) -> list[str]:
        """The words that follow these options, up to the next option."""
        found: list[str] = []
        taking = False
        for word in self.arguments:
            name, equals, value = word.partition("=")
            if word.startswith("-"):
                taking = name in options and not equals
                found += [value] if name in options and equals else []
            elif taking:
                found.append(word)
        return found

    def without(self, option: str) -> list[str]:
        """The user's arguments, less an option that takes one value."""
        before = ["", *self.arguments]
        return [
            word
            for previous, word in zip(before, self.arguments, strict=False)
            if option not in (previous, word.split("=")[0])
        ]
