"""Brings a session's record from the format that it was stored in to today's, a step at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..files import FORMAT

Record = dict[str, Any]


def migrated(record: Record, version: int) -> Record:
    """Raises KeyError or TypeError if the record is not one of that format."""
    for step in range(version, FORMAT):
        record = _STEPS[step](record)
    return record


def _owner_to_workers(record: Record) -> Record:
    owner = record.pop("owner")
    own = {name: record.pop(name) for name in ("cleared_at", "turn", "stop_decided", "briefs")}
    workers = [{"conversation": owner, "host": record["host"], **own}] if owner else []
    return record | {"workers": workers}


# By the format that each starts from.
_STEPS: dict[int, Callable[[Record], Record]] = {1: _owner_to_workers}
