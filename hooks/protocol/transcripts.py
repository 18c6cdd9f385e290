"""What only a host's transcript tells."""

from __future__ import annotations

from ...state.files import read_lines, size_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

    Entry = dict[str, Any]
    Step = Literal["prompt", "answer", "interrupt"]


def last_entries(transcript: str | None, size: int = 1_000_000) -> list[Entry]:
    """Those in its last `size` bytes. Empty if it cannot be read."""
    try:
        entries = read_lines(transcript, max(0, size_of(transcript) - size)) if transcript else ()
        return [entry for entry in entries if entry]
    except OSError:
        return []


def follows_interrupt(
    transcript: str | None, step_of: Callable[[Entry], Step | None], is_prompt: bool
) -> bool:
    """Whether the user broke off the turn before this one.

    `is_prompt`: this turn is only beginning, and its prompt may not be in the transcript yet.
    """
    prompts = 0
    for entry in reversed(last_entries(transcript)):
        try:
            step = step_of(entry)
        except (LookupError, TypeError, AttributeError):
            continue
        if step == "interrupt":
            return True
        prompts += step == "prompt"
        if step == "answer" and (prompts or is_prompt):
            return False
    return False
