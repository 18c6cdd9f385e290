"""A lane whose agent hands work in. Its launch is over only when that has been judged."""

from __future__ import annotations

from dataclasses import replace

from ..hosts.driver import Launch
from .inbox import Inbox
from .lane import Lane
from .night import Night


class WorkerLane(Lane):
    folder: str | None = None  # Where its agent hands in from. None: from anywhere.

    def __init__(self, night: Night, inbox: Inbox) -> None:
        super().__init__(night)
        self.inbox = inbox

    def is_waiting(self) -> bool:
        return self.inbox.is_judging(self.folder)

    def before_launch(self, launch: Launch) -> Launch:
        sandbox = self.inbox.workspace.runner.sandbox
        variables, caches = sandbox.for_the_agent(str(launch.folder)) if sandbox else ({}, [])
        return replace(
            launch,
            environment={"AGENTGUARD_SESSION": self.night.id},
            command_variables=variables,
            writable=(f"{self.night.session.channel}/in", *caches),
        )

    def after_launch(self) -> None:
        self.inbox.wait_for(self.folder)
