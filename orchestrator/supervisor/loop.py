"""The supervisor. It judges by the task list, never by the host's exit code."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path

from ...hooks.conversation.notices import take_notice
from ...hooks.protocol.events import SIGNATURE, HostNotice
from ...state.masking import masked
from ...state.project import Project
from ...state.sessions import activity, journal, store
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.tasks import working_order
from ...state.times import format_duration, format_moment
from ..hosts.driver import Driver, Ending, Launch
from ..hosts.running import RunningHost
from .pacing import Again, Finish, Pacing
from .progress import Display

# It names no task: without our hooks the agent has nothing to do, and so does nothing unguarded.
PROMPT = (
    f"{SIGNATURE} Work through the task list that agentguard has given you, "
    "until each task is closed."
)
_TICK = 0.25
# After its last task the agent may still commit, and say what it did.
_SECONDS_TO_WRAP_UP = 300


@dataclass
class Limits:
    most_launches: int = 100
    idle_seconds: float = 30 * 60


@dataclass
class Clock:
    """The wall clock, because a limit resets by it even while the machine sleeps."""

    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


class Supervisor:
    def __init__(
        self,
        project: Project,
        session_id: str,
        program: str,
        driver: Driver,
        display: Display,
        limits: Limits,
        clock: Clock | None = None,
    ) -> None:
        self.project, self.program, self.driver = project, program, driver
        self.display, self.limits, self.clock = display, limits, clock or Clock()
        self.session = store.load(project, session_id)
        self.pacing = Pacing(self.session.closed, limits.most_launches)
        self.interrupted = False
        self._loaded: object = None

    def interrupt(self) -> None:
        self.interrupted = True

    def run(self) -> Session:
        step: Finish | Again = Again(new_conversation=not self.session.headless)
        while isinstance(step, Again):
            step = self._reason_to_end() or self._wait(step) or self._launch(step.new_conversation)
        return self.conclude(step)

    def conclude(self, finish: Finish) -> Session:
        with changing(self.project, self.session.id, last_word=True) as session:
            if session.state != "ended":
                if session.reserved:  # No conversation came, and none may take its place unasked.
                    session.pause("user")
                    session.reserved = False
                session.stop(finish.outcome, finish.detail)
        return session

    def _reason_to_end(self, between_launches: bool = True) -> Finish | None:
        session = self._refreshed()
        if session.state == "ended":
            return Finish(session.outcome or "cancelled")
        if self.interrupted:
            return Finish("cancelled", "The run was interrupted.")
        if session.state == "paused":
            return Finish("cancelled", "The user paused the session.")
        if not (session.headless or session.reserved):
            return Finish("cancelled", "The session was handed to another conversation.")
        if between_launches and not working_order(session.tasks):
            return Finish("needs_you")
        if session.deadline is not None and self.clock.now() >= session.deadline:
            return Finish("deadline")
        spent = session.max_cost is not None and (session.cost or 0) >= session.max_cost
        detail = "The session has reached its --max-cost. To go on, give a higher one."
        return Finish("budget", detail) if spent and between_launches else None

    def _wait(self, step: Again) -> Finish | None:
        started, deadline = self.clock.now(), self.session.deadline
        until = started + step.seconds
        if not step.seconds:
            return None
        if step.reason == "limit" and deadline is not None and until >= deadline:
            return Finish(
                "deadline",
                f"The usage limit lasts until {format_moment(until)}, past the deadline.",
            )
        what = "the usage limit to reset" if step.reason == "limit" else "a new try"
        self.display.say(
            f"Waiting {format_duration(step.seconds)} for {what}, until {format_moment(until)}."
        )
        finish = None
        while not finish and (left := until - self.clock.now()) > 0:
            self.display.show(self.session, f"waiting {format_duration(left)} for {what}")
            self.clock.sleep(min(left, _TICK))
            finish = self._reason_to_end()
            # A clock that is set back must not stretch a short pause.
            until = min(until, self.clock.now() + left) if step.reason == "backoff" else until
        seconds = round(self.clock.now() - started, 3)
        journal.record(self.project, self.session.id, "waited", reason=step.reason, seconds=seconds)
        return finish

    def _launch(self, new_conversation: bool) -> Finish | Again:
        with changing(self.project, self.session.id) as session:
            session.require_live()
            resume = not new_conversation and session.conversation is not None
            conversation = session.conversation if resume else self.driver.new_conversation()
            if not resume:
                session.wait(reserved=True)
                if conversation:  # Some hosts keep our variables from their hooks.
                    session.claim(conversation, session.host)
            session.back_to_work()
            session.log("launched", conversation=conversation, resumed=resume)
        self.display.say(
            f"{'Resuming' if resume else 'Launching'} {session.host} "
            f"(launch {self.pacing.launches + 1})."
        )
        budget = None if session.max_cost is None else session.max_cost - (session.cost or 0)
        variables = {"AGENTGUARD_SESSION": session.id}
        plan = Launch(Path(self.project.root), conversation, PROMPT, variables, (), resume, budget)
        launch = RunningHost(self.program, plan, self.driver, self.project, session.id)
        try:
            stopped_by = self._watch(launch, _briefs(session))
        finally:
            ending = launch.finish()
        ending = stopped_by if isinstance(stopped_by, Ending) else ending
        self._record(launch, None if isinstance(stopped_by, Finish) else ending)
        if isinstance(stopped_by, Finish):
            return stopped_by
        could_tell = launch.seen.model_answered or (
            not self.pacing.launches and ending.kind in ("quit", "crash")
        )
        if could_tell and _briefs(self._refreshed()) == _briefs(session):
            return self._reason_to_end() or self._without_hooks(ending.text)
        step = self.pacing.after(
            ending, self._refreshed().closed, self.clock.now(), launch.seen.model_answered
        )
        return self._reason_to_end() or step

    def _watch(self, launch: RunningHost, briefs_before: int) -> Finish | Ending | None:
        """Until the host exits, or has to be stopped for the reason returned."""
        complete_at = None
        while not launch.has_exited(_TICK):
            has_answered, now = launch.seen.model_answered, time.monotonic()
            finish = self._reason_to_end(between_launches=False)
            if finish and finish.outcome == "complete" and not self.interrupted:
                complete_at = complete_at or now
                finish = finish if now - complete_at > _SECONDS_TO_WRAP_UP else None
            if finish:
                return finish
            if has_answered and _briefs(self.session) == briefs_before:
                return self._without_hooks("")
            if launch.seen.denials:
                self._record_denials(launch)
            if self.session.checks and activity.running_checks(self.project, self.session):
                launch.heard_at = now
            if now - launch.heard_at > self.limits.idle_seconds:
                return Ending(
                    "crash", f"It was silent for {format_duration(self.limits.idle_seconds)}."
                )
            self.display.show(self.session)
        return None

    def _record(self, launch: RunningHost, ending: Ending | None) -> None:
        self._record_denials(launch)
        with changing(self.project, self.session.id) as session:
            if launch.seen.cost is not None:
                # The host's total already takes in the conversation's earlier launches.
                key = session.conversation or ""
                session.costs[key] = max(session.costs.get(key, 0.0), launch.seen.cost)
            kind = ending.kind if ending else "quit" if session.all_done else "interrupted"
            session.log("exited", kind=kind, text=masked(ending.text) if ending else "")
            # A limit that outlasts the deadline ends the run, and the user is told that.
            if (
                ending
                and ending.kind == "limit"
                and (ending.resets_at or 0) < (session.deadline or inf)
            ):
                session.alert("limit", ending.text)
        if ending and ending.text:
            self.display.say(f"The host stopped: {ending.text}")

    def _record_denials(self, launch: RunningHost) -> None:
        while launch.seen.denials:
            with changing(self.project, self.session.id) as session:
                take_notice(session, HostNotice("permission_denied", launch.seen.denials.pop(0)))

    def _without_hooks(self, said: str) -> Finish:
        return Finish(
            "failed",
            "The host showed no sign of agentguard's hooks, so it was stopped rather than left "
            f"unguarded. `agentguard doctor --host {self.session.host}` looks for the cause."
            + (f" {said}" if said else ""),
        )

    def _refreshed(self) -> Session:
        """A long task list is read again only when its file has been replaced."""
        path = self.project.session_path(self.session.id, "session.json")
        stat = os.stat(path) if os.path.exists(path) else None
        stamp = stat and (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        if stamp is None or stamp != self._loaded:
            self.session, self._loaded = store.load(self.project, self.session.id), stamp
        return self.session


def _briefs(session: Session) -> int:
    return sum(worker.briefs for worker in session.workers)
