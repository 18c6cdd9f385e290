"""Keeps secret values in a tool's output from the model, and records which ones turned up."""

from __future__ import annotations

from ...state.masking import MASK_OPENING, known_secrets
from ...state.sessions import journal
from ..protocol.events import SIGNATURE, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...state.config.settings import Policy
    from ...state.project import Project
    from ..protocol.events import AfterTool


def mask_output(
    event: AfterTool, project: Project, policy: Policy, session_id: str | None
) -> Reply | None:
    """`session_id` is that of the session whose worker made the call."""
    mode = policy.mode("secrets")
    if not event.output or mode == "off" or not (secrets := known_secrets(project, policy)):
        return None
    keys: set[str] = set()

    def mask(text: str) -> str:
        text = secrets.mask(text)
        keys.update(secrets.masks_in(text))  # Under `run`, a shell's output comes masked.
        return text

    output = _with_each_text(event.output, mask)
    if not keys:
        return None
    is_plain = output != event.output
    is_seen = is_plain and (mode == "log" or not event.can_replace_output)
    if session_id:
        journal.record(project, session_id, "exposed", keys=sorted(keys), masked=not is_seen)
    if mode == "log":
        return None
    names = ", ".join(sorted(keys)[:10])
    if is_seen:
        return Reply(
            context=f"{SIGNATURE} That output holds a secret ({names}). Never repeat or store it.",
            warning=f"{SIGNATURE} The model saw {names}: this host cannot mask that output.",
        )
    return Reply(
        output=output if is_plain else None,
        context=f"{SIGNATURE} {MASK_OPENING}KEY] stands for a secret value ({names}), which is "
        "intact where it is. Never write the mask into a file: edit around it.",
    )


def _with_each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_each_text(each, change) for each in value]
    if isinstance(value, dict):
        return {key: _with_each_text(each, change) for key, each in value.items()}
    return value
