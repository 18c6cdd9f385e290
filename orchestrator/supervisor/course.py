"""The course of a night: the baseline, the work, and the supervisor's own final pass."""

from __future__ import annotations

from . import preflight
from .night import Night
from .pacing import Finish
from .whole_list import WholeList


def run_course(night: Night, check: bool) -> Finish:
    night.display.say(*preflight.leave_protected_branch(night.project, night.id))
    return WholeList(night).work() or Finish("needs_you")
