"""Our line in a host's status bar. It neither replaces nor hides one of the user's."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...hooks.protocol.spelling import own_command
from .base import Json

_KEY = "statusLine"
_OUR_COMMAND = re.compile(r"('/[^']*'|/[^\s;|&]*)( -P -m agentguard)? status-line")


def set_status_line(settings: Json, outranked: Iterable[Json]) -> None:
    """`outranked` are the settings of the files that these would win over."""
    if any(_KEY in each and not _is_ours(each[_KEY]) for each in (settings, *outranked)):
        remove_status_line(settings)
    else:
        line = settings.get(_KEY, {"type": "command", "refreshInterval": 5})
        settings[_KEY] = line | {"command": f"{own_command()} status-line"}


def remove_status_line(settings: Json) -> None:
    if _is_ours(settings.get(_KEY)):
        del settings[_KEY]


def _is_ours(line: object) -> bool:
    """A command of the user's own that calls ours, as in a pipe, is theirs."""
    command = str(line.get("command")) if isinstance(line, dict) else ""
    return "agentguard" in command and bool(_OUR_COMMAND.fullmatch(command))
