"""A night without --lanes: one conversation works the whole list, in the user's checkout."""

from __future__ import annotations

from pathlib import Path

from ...hooks.protocol.events import SIGNATURE
from ...state.sessions import journal
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.tasks import working_order
from ...state.sessions.workers import Worker
from ..hosts.driver import Launch
from .host_pool import ReadyHost
from .worker_lane import WorkerLane

# It names no task: without our hooks the agent has nothing to do, and so does nothing unguarded.
PROMPT = (
    f"{SIGNATURE} Work through the task list that agentguard has given you, "
    "until each task is closed."
)


class WholeList(WorkerLane):
    seconds_to_wrap_up = 300  # After its last task the agent may commit, and say what it did.

    def is_settled(self, session: Session) -> bool:
        return session.state == "ended" or not (
            session.awaits_final_pass or working_order(session.tasks)
        )

    def is_wrapping_up(self, session: Session) -> bool:
        return session.state == "ended"

    def worker(self, session: Session) -> Worker | None:
        return next(iter(session.workers), None)

    def progress(self, session: Session) -> int:
        return session.closed

    def next_launch(self, session: Session, ready: ReadyHost, fresh: bool) -> Launch:
        resume = not fresh and session.conversation is not None
        conversation = session.conversation if resume else ready.driver.new_conversation()
        if not resume:
            session.wait(reserved=True)
            if conversation:  # Some hosts keep our variables from their hooks.
                session.claim(conversation, ready.name)
        session.host_running = True  # Its turn begins.
        return Launch(Path(self.project.root), conversation, PROMPT, resume=resume)

    def before_launch(self, launch: Launch) -> Launch:
        self.say(*self.inbox.workspace.take_up())
        self.while_running()
        return super().before_launch(launch)

    def while_running(self) -> None:
        journal.sign_of_life(self.project, self.night.id)

    def after_launch(self) -> None:
        super().after_launch()
        self.while_running()
        with changing(self.project, self.night.id) as session:
            session.host_running = False
