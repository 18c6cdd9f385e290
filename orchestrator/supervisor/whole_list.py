"""A night without --lanes: one conversation works the whole list, in the user's checkout."""

from __future__ import annotations

from pathlib import Path

from ...hooks.protocol.events import SIGNATURE
from ...state.sessions.session import Session
from ...state.sessions.tasks import working_order
from ...state.sessions.workers import Worker
from ..hosts.driver import Launch
from .lane import Lane
from .roster import Seat

# It names no task: without our hooks the agent has nothing to do, and so does nothing unguarded.
PROMPT = (
    f"{SIGNATURE} Work through the task list that agentguard has given you, "
    "until each task is closed."
)


class WholeList(Lane):
    seconds_to_wrap_up = 300  # After its last task the agent may commit, and say what it did.

    def is_settled(self, session: Session) -> bool:
        # With every task done, the session still needs its final pass.
        return session.state == "ended" or not (session.all_done or working_order(session.tasks))

    def is_wrapping_up(self, session: Session) -> bool:
        return session.state == "ended"

    def worker(self, session: Session) -> Worker | None:
        return next(iter(session.workers), None)

    def progress(self, session: Session) -> int:
        return session.closed

    def next_launch(self, session: Session, seat: Seat, fresh: bool) -> Launch:
        resume = not fresh and session.conversation is not None
        conversation = session.conversation if resume else seat.driver.new_conversation()
        if not resume:
            session.wait(reserved=True)
            if conversation:  # Some hosts keep our variables from their hooks.
                session.claim(conversation, seat.host)
        return Launch(
            Path(self.project.root),
            conversation,
            PROMPT,
            resume=resume,
            commits=session.work.commit,
        )
