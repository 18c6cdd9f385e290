"""One task in a lane: its worktree, its conversation, and the repair loop until it lands."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ...hooks.conversation import lanes
from ...hooks.conversation.brief import Commands
from ...state import git
from ...state.checkpoints import merging, protect, taking, writing
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.workers import Landing, Worker
from ...state.text import listed, one_line
from ...state.times import format_duration
from ..hosts.driver import Ending, Launch, Observed
from ..sessions import editing
from ..workspace import worktrees
from .lane import Lane
from .lane_setup import run_setup
from .merge_queue import MergeQueue, Setback
from .night import Night
from .pacing import Finish
from .review import Reviewer
from .roster import Seat

MOST_RETURNS = 3


class TaskLane(Lane):
    seconds_to_wrap_up = 60

    def __init__(self, night: Night, queue: MergeQueue, number: int, task_id: str) -> None:
        super().__init__(night)
        self.queue, self.number, self.task_id = queue, number, task_id
        self.id = task_id
        self.path = ""
        self.last_words = ""

    def work(self) -> Finish | None:
        """None once the task has landed or is set aside. Else why the night cannot go on."""
        try:
            self._enlist()
            self._open_worktree()
            finish = self._until_it_lands()
        except AgentguardError:
            if self.night.session.find(self.id):
                raise
            finish = None  # A reload has dropped the task.
        if finish and finish.outcome == "stalled":
            self._block(finish.detail or "Its agent stalled.")
            finish = None
        worktrees.put_away(self.project, self.night.id, self.id)
        if self.path:
            worktrees.remove(self.project, self.path)
        if (task := self.night.session.find(self.id)) and task.status == "blocked":
            self.say(f"Task {task.id} is blocked: {one_line(task.blocked_reason or '')}")
        return finish

    def worker(self, session: Session) -> Worker | None:
        return session.worker_on(self.id)

    def is_settled(self, session: Session) -> bool:
        worker = self.worker(session)
        return worker is None or lanes.is_settled(worker, session)

    def reason_to_end(self) -> Finish | None:
        most = self.night.limits.task_seconds
        if self.seconds_at_work > most and not self.is_settled(self.night.session):
            return Finish(
                "stalled", f"Its agent was at work for more than {format_duration(most)}."
            )
        return super().reason_to_end()

    def saw(self, seen: Observed, ending: Ending | None) -> None:
        self.last_words = seen.last_words or self.last_words

    def next_launch(self, session: Session, seat: Seat, fresh: bool) -> Launch:
        worker, _ = self._own(session)
        resume = not fresh and worker.conversation is not None
        if not resume:
            worker.conversation, worker.host = seat.driver.new_conversation(), seat.host
        session.new_turn(worker)
        prompt = lanes.prompt(worker, session, Commands(self.project, session.id))
        return Launch(Path(self.path), worker.conversation, prompt, resume=resume)

    def _until_it_lands(self) -> Finish | None:
        while self._is_open():
            if finish := self.converse():
                if finish.outcome != "stalled" or not self.last_words:
                    return finish
                said = one_line(self.last_words, 300)
                return Finish("stalled", f'{finish.detail} The agent last said: "{said}"')
            if not self._is_open():
                break
            setback = self._hand_to_the_queue()
            if not isinstance(setback, Setback):
                return setback
            self._send_back(setback)
        return None

    def _hand_to_the_queue(self) -> Finish | Setback | None:
        session = self.night.session
        taken = worktrees.save_work(self.project, session.id, self._own(session)[0])
        in_worktree = Project(self.project.root, self.path)
        if session.work.protect and (changed := protect.changed_files(in_worktree, session.id)):
            restore = Commands(self.project, session.id).task("restore")
            text = f"Protected files have changed: {listed(changed)}. Put them back:\n  {restore}"
            return Setback("protected", text)
        if taken and taken.with_secret_values:
            names = listed(taken.with_secret_values)
            return Setback(
                "secret",
                f"These hold a value from a secret file or variable, so they cannot land: {names}. "
                "Have the code read the value when it runs, or delete the files.",
            )
        if session.review:
            objection = Reviewer(self.night, self.number, self.id, self.path).objection()
            if objection or not self._is_open():
                return objection
        if setback := self.queue.land(self.id, self.number):
            return setback
        if self.night.session.task(self.id).status == "done":
            self.say(f"Task {self.id} has landed.")
            self._note_left_out(taken)
        return None

    def _send_back(self, setback: Setback) -> None:
        with changing(self.project, self.night.id) as session:
            _, landing = self._own(session)
            landing.handed_in, landing.feedback = False, setback.text
            landing.returns += 1
            cause, text = setback.cause, one_line(setback.text, 300)
            session.log("returned", task=self.id, lane=self.number, cause=cause, text=text)
        if landing.returns > MOST_RETURNS:
            self._block(f"It could not land in {landing.returns} tries. {setback.text}")
            return
        self.say(f"Task {self.id} goes back to its agent. {one_line(setback.text)}")
        # A new worktree would lack the files with a secret, which the agent has yet to mend.
        if landing.base != self.queue.tip() and setback.cause != "secret":
            self._open_worktree()

    def _enlist(self) -> None:
        """A worker that an earlier run left goes on, in the folder that its host remembers."""
        with changing(self.project, self.night.id) as session:
            if not (worker := self.worker(session)):
                name = (
                    f"{len(session.workers) + 1}-task-{re.sub(r'[^A-Za-z0-9]', '', self.id)[:20]}"
                )
                path = os.path.join(worktrees.folder_of(self.project, session.id), name)
                checkout = os.path.relpath(path, self.project.root)
                worker = Worker(None, session.host, checkout, self.id, landing=Landing())
                session.workers.append(worker)
            worker.lane = self.number
        self.path = worktrees.path_of(self.project, worker)
        self.say(f"Starting [{self.id}] {one_line(session.task(self.id).title, 80)}")

    def _open_worktree(self) -> None:
        """At the branch's tip, with the task's work so far merged in."""
        self.display.doing(self.number, "making its worktree")
        checkpoints, tip = self.queue.checkpoints, self.queue.tip()
        session = self.night.session
        if self._own(session)[1].before:  # From here on, its files are not the task's work.
            with changing(self.project, session.id) as session:
                self._own(session)[1].before = None
        worktrees.check_out(self.project, self.path, tip)
        run_setup(self.night, self.path, self.number)
        pristine, conflicts = self.queue.picture_of(tip), []
        before = taking.take(checkpoints, self.path).tree if session.work.setup else pristine
        shelved = [each for each in session.task(self.id).changes if each.state == "shelved"]
        for work in shelved[-1:]:
            merged, conflicts = merging.merged(checkpoints, work.before, pristine, work.after)
            writing.write_difference(checkpoints, self.path, pristine, merged)
        with changing(self.project, session.id) as session:
            _, landing = self._own(session)
            landing.base, landing.pristine, landing.before = tip, pristine, before
            landing.conflicts = conflicts

    def _block(self, reason: str) -> None:
        with changing(self.project, self.night.id) as session:
            if (task := session.find(self.id)) and task.status == "open":
                editing.block(self.project, session, task, reason[: editing.LONGEST_TEXT], None)

    def _note_left_out(self, taken: taking.Checkpoint | None) -> None:
        """They go with the worktree, and the user must not think that they landed."""
        if taken and (
            names := [*taken.too_large, *taken.unreadable, *self._new_secret_files(taken)]
        ):
            text = f"Did not land, being too large, unreadable or secret: {listed(names)}."
            self.say(f"Warning: {text}")
            journal.record(self.project, self.night.id, "left_out", task=self.id, text=text)

    def _new_secret_files(self, taken: taking.Checkpoint) -> list[str]:
        """Without `setup`, which is there to supply such files, they can only be the agent's."""
        if self.night.session.work.setup or not taken.secret:
            return []
        changed = {path for _, path in git.uncommitted(self.path) or []}
        return [name for name in taken.secret if name in changed]

    def _is_open(self) -> bool:
        task = self.night.session.find(self.id)
        return task is not None and task.status == "open"

    def _own(self, session: Session) -> tuple[Worker, Landing]:
        worker = self.worker(session)
        assert worker and worker.landing
        return worker, worker.landing
