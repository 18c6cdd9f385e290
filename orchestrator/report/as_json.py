"""The report as JSON, with nothing left out."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any

from .model import Report

# Raised when a field is removed or changes its meaning, not when one is added.
FORMAT = 1


def render_json(report: Report) -> str:
    return json.dumps({"format": FORMAT, **vars(report)}, default=_encoded, indent=2) + "\n"


def _encoded(value: Any) -> Any:
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else vars(value)
