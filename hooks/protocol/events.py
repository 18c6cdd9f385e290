"""Neutral events and replies: all that the gate and the guards know of a host."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

    from .actions import Action

    Trouble = Literal["permission_prompt", "permission_denied", "limit", "failed"]

# Opens each message of ours, so that one that comes back as a prompt is not taken for a person's.
SIGNATURE = "[agentguard]"


class Origin:
    """Where an event comes from."""

    def __init__(
        self,
        host: str,
        conversation: str,
        cwd: str,
        project_hint: str | None = None,
        subagent: bool = False,
    ) -> None:
        self.host = host
        self.conversation = conversation
        self.cwd = cwd
        self.project_hint = project_hint
        self.subagent = subagent
        # A dialect sets these where its host tells.
        self.planning = False  # In plan mode. Not known when a conversation starts.
        self.attended: bool | None = None  # Interactive, as opposed to headless.
        # Whether the user broke off the turn before this one. It reads the transcript.
        self.follows_interrupt: Callable[[], bool] = lambda: False


class Event:
    """Something that happened in a conversation."""


class Started(Event):
    def __init__(self, how: Literal["new", "resumed", "cleared", "compacted"]) -> None:
        self.how = how


class Compacting(Event):
    """A summary is about to replace the history. The host takes no context until a later event."""


class SettingsChanged(Event):
    """A settings file was written or deleted. The host still has the hooks that it held."""


class Prompted(Event):
    def __init__(self, by_person: bool, text: str = "") -> None:
        self.by_person = by_person
        self.text = text


class Stopping(Event):
    def __init__(
        self,
        already_blocked: bool,
        *,
        subagent_running: bool = False,
        background_commands: tuple[str, ...] = (),
        context_full: bool = False,
        last_words: str = "",
        most_in_a_row: int | None = None,
    ) -> None:
        self.already_blocked = already_blocked
        self.subagent_running = subagent_running
        self.background_commands = background_commands
        self.context_full = context_full
        self.last_words = last_words  # As the agent said them: not masked, of any length.
        self.most_in_a_row = most_in_a_row  # The host ignores further blocks for one prompt.
        self.received = time.monotonic()


class Closed(Event):
    def __init__(
        self, cleared: bool, trouble: Callable[[], HostNotice | None] = lambda: None
    ) -> None:
        self.cleared = cleared  # The conversation goes on under a new id.
        self.trouble = trouble  # Looks up the error that ended it.


class BeforeTool(Event):
    def __init__(self, tool: str, actions: list[Action], can_ask: bool = False) -> None:
        self.tool = tool
        self.actions = actions
        self.can_ask = can_ask  # The host can put a question to its user.


class AfterTool(Event):
    def __init__(
        self,
        tool: str,
        actions: list[Action],
        failed: bool = False,
        was_compacted: Callable[[str], bool] | None = None,
        *,
        output: Any = None,
        can_replace_output: bool = True,
    ) -> None:
        self.tool = tool
        self.actions = actions
        self.failed = failed
        self.output = output  # What the model is about to read: text, or JSON with text in it.
        self.can_replace_output = can_replace_output
        # For a host with no compaction event. It is given a file in which to keep its place.
        self.was_compacted = was_compacted


class HostNotice(Event):
    """Trouble on the host's side that the user may want to hear of."""

    def __init__(self, kind: Trouble, text: str) -> None:
        self.kind: Trouble = kind
        self.text = text


class Reply:
    """Our answer. There is no "allow": it would skip the user's own permission check."""

    def __init__(
        self,
        *,
        block: str | None = None,
        ask: str | None = None,
        context: str | None = None,
        warning: str | None = None,
        clear_context: bool = False,
        output: Any = None,
    ) -> None:
        self.block = block  # Refuse the tool call, or the stop, with this reason.
        self.ask = ask  # Leave the tool call to the user, with this reason.
        self.context = context  # For the agent to read.
        self.warning = warning  # For the user to read.
        self.clear_context = clear_context  # With `block`: go on with an empty history.
        self.output = output  # In place of a tool's output, and of the same shape.


def joined(*replies: Reply | None) -> Reply | None:
    """Several answers to one finished tool call, as one."""
    given = [reply for reply in replies if reply]
    if len(given) < 2:
        return given[0] if given else None
    return Reply(
        context="\n\n".join(each.context for each in given if each.context) or None,
        warning="\n".join(each.warning for each in given if each.warning) or None,
        output=next((each.output for each in given if each.output is not None), None),
    )
