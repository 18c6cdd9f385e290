"""The stop gate: may the worker stop? The record decides, never what the agent says."""

from __future__ import annotations

import time

from ...state.sessions.changes import HOOK_PATIENCE, outcome_words
from ...state.sessions.session import Outcome, RunningCheck, Session
from ...state.sessions.tasks import working_order
from ...state.sessions.workers import Worker
from ...state.text import count
from ..protocol.events import SIGNATURE, Reply, Stopping
from . import brief

FRUITLESS_BLOCKS = 3
# Blocks during a running check are not counted, so they need a bound of their own.
MOST_WAITS = 6


def on_stop(
    session: Session,
    worker: Worker,
    stop: Stopping,
    checks: list[RunningCheck],
    commands: brief.Commands,
) -> Reply | None:
    if session.state != "running" or stop.subagent_running or already_decided(worker, stop):
        return None
    worker.stop_decided = time.monotonic()
    if not working_order(session.tasks) and not session.all_done:
        return _release(session, "needs_you")
    if session.past_deadline:
        return _release(session, "deadline")
    if checks:
        return wait_for(checks[0], worker, stop, commands)

    turn = worker.turn
    # The flag is also set after a block that only asked the agent to wait for a check.
    was_blocked = turn.blocks > 0 or (stop.already_blocked and not turn.waits)
    if session.closed > session.most_closed:
        session.most_closed, turn.blocks = session.closed, 0
    # An agent whose context is full has not chosen to stop, so `once` does not let it go.
    if session.loop_guard == "once" and was_blocked and not stop.context_full:
        session.progress_would_continue = session.closed > turn.closed_at_start
        return _release(session, "stalled")
    if turn.blocks >= FRUITLESS_BLOCKS:
        return _release(session, "stalled")

    turn.blocks += 1
    session.back_to_work()
    session.log("stop_blocked", closed=session.closed)
    if session.all_done:
        finish = commands.task("done", session.tasks[-1].id)
        return Reply(block=f"{SIGNATURE} Only the final pass is left. Run it:\n  {finish}")
    if stop.context_full:
        session.log("compacted")
        return Reply(block=brief.full_brief(session, commands), clear_context=True)
    return Reply(block=brief.stop_message(session, commands))


def already_decided(worker: Worker, stop: Stopping) -> bool:
    """A hook that is registered twice sees each stop twice, at once.

    If both counted it, one copy could block whenever the other let go, and so for ever. A real
    next stop arrives only after the last was decided.
    """
    return 0 < worker.stop_decided - stop.received < HOOK_PATIENCE


def wait_for(
    check: RunningCheck, worker: Worker, stop: Stopping, commands: brief.Commands
) -> Reply | None:
    host_will_wake_agent = any("task done" in command for command in stop.background_commands)
    if host_will_wake_agent or worker.turn.waits >= MOST_WAITS:
        return None
    worker.turn.waits += 1
    return Reply(block=brief.wait_message(check, commands))


def _release(session: Session, outcome: Outcome) -> Reply:
    session.active_at = time.time()
    session.stop(outcome)
    left = count(sum(task.status != "done" for task in session.tasks), "task")
    return Reply(
        warning=f"{SIGNATURE} {outcome_words(session)} {left} left: `agentguard session report`."
    )
