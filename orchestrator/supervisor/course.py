"""The course of a night: the baseline, the work, and the supervisor's own final pass."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions.tasks import working_order
from ..processes import end_tree, run_mark
from ..sessions.baseline import baseline
from ..sessions.checks import CheckStopped
from ..sessions.final_pass import final_pass
from ..workspace import worktrees
from ..workspace.beginning import leave_protected_branch
from . import lane_setup
from .merge_queue import MergeQueue
from .night import Night
from .pacing import Finish
from .scheduler import work_in_lanes
from .whole_list import WholeList

SECONDS_FOR_THE_BASELINE = 120
# How often the work goes on after the supervisor's final pass has reopened a task.
MOST_ROUNDS = 3


def run_course(night: Night, check: bool) -> Finish:
    try:
        return _in_lanes(night, check) if night.session.lanes else _in_the_checkout(night, check)
    except CheckStopped:
        return night.reason_to_end() or Finish("cancelled")
    finally:
        end_tree(None, run_mark(night.project, night.id))  # Servers that a check has left.
        if night.session.lanes:
            with suppress(AgentguardError, OSError):
                night.display.say(*worktrees.put_all_away(night.project, night.session))


def _in_the_checkout(night: Night, check: bool) -> Finish:
    night.display.say(*leave_protected_branch(night.project, night.id))
    if check:
        _baseline(night, night.project)
    return _rounds(night, WholeList(night).converse, lambda: night.project)


def _in_lanes(night: Night, check: bool) -> Finish:
    queue = MergeQueue(night)
    queue.open()
    if unsaved := worktrees.put_all_away(night.project, night.session):
        raise AgentguardError("\n".join(unsaved))
    night.display.say(*lane_setup.remarks(night.project, night.session))
    at_tip = queue.at_tip()
    if check:
        _baseline(night, at_tip)
    return _rounds(night, partial(work_in_lanes, night, queue), queue.at_tip)


def _baseline(night: Night, project: Project) -> None:
    env = lane_setup.environment(night, 0)
    baseline(project, night.id, night.display.say, SECONDS_FOR_THE_BASELINE, night.must_end, env)


def _rounds(
    night: Night, work: Callable[[], Finish | None], files: Callable[[], Project]
) -> Finish:
    """`work` gives None when no task is left to work on. `files` are where the checks run."""
    for _ in range(MOST_ROUNDS):
        finish = work()
        if night.is_cancelled():
            return night.reason_to_end() or Finish("cancelled")
        env = lane_setup.environment(night, 0)
        session = final_pass(files(), night.id, night.display.say, night.is_cancelled, env)
        if finish:
            return finish
        if session.state == "ended":
            return Finish("complete")
        if session.all_done and session.lanes:
            return Finish("needs_you", "Every task has landed, but the list's own check fails.")
        if not (session.all_done or working_order(session.tasks)):
            return Finish("needs_you")
    return Finish("stalled", f"The final pass failed {MOST_ROUNDS} times after the work was done.")
