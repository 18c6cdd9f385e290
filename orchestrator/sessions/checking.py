"""Runs checks for a session, and notes each in its record. No lock is held while one runs."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...state.checkpoints.store import Checkpoints
from ...state.files import append_line, read_lines
from ...state.project import Project
from ...state.sessions.changes import changing
from ...state.sessions.proof import Doubt
from ...state.sessions.session import RunningCheck, Session
from ...state.sessions.tasks import CheckResult, Task
from ...state.text import listed, one_line
from ..proof import copies, ignored, new_tests, variables
from ..proof.doubts import UNREADABLE
from ..proof.history import History
from .checks import CheckStopped, run_check

Say = Callable[[str], None]
Stop = Callable[[], bool]
# A file system's clock runs a little behind ours.
_CLOCK_SLACK = 0.03
# A copy has no caches, so all that the check builds is built anew.
_SECONDS_MORE_ON_A_COPY = 120
# When checks ran in a checkout, and which tasks' new tests are being tried.
_RUNS = "check-runs.jsonl"


@dataclass
class Checker:
    project: Project
    session_id: str
    say: Say
    stop: Stop | None = None
    env: Mapping[str, str] | None = None
    task_id: str | None = None  # The task that a worker is closing. Its check lock must be held.
    pulse: Callable[[], None] | None = None
    # By command: what its latest pass rested on.
    doubts: dict[str, list[Doubt]] = field(default_factory=dict)

    def run(self, command: str, timeout: float, final: bool = False) -> CheckResult:
        self.say(f"{'Final pass' if final else 'Check'}: {one_line(command)}")
        self.doubts[command] = []
        if self.task_id is None:
            return self._run_here(command, timeout, self.env)
        with changing(self.project, self.session_id) as session:
            self.forget_running(session)
            session.checks.append(RunningCheck(self.task_id, command, time.time()))
        usual, names = variables.without_own_variables(self.project, self.session_id)
        result = self._run_here(command, timeout, usual)
        if names and not result.passed:
            self.say(f"It fails without {listed(names)}, so it is tried as you have set that.")
            result = self._run_here(command, timeout, None)
            detail = f"The check passes only with {listed(names)}, as set for `task done`."
            self.doubts[command] = [Doubt("variable_set", detail)] if result.passed else []
        return result

    def try_without_ignored(self, result: CheckResult, since: float) -> None:
        """What a check has written, such as its build, is not the agent's."""
        runs = [(each["from"], each["to"]) for each in self._noted() if "to" in each]

        def is_agents_time(at: float) -> bool:
            return at >= since and not any(start <= at <= end for start, end in runs)

        trial = self._trial(result, "Ignored files were written: trying the check on a copy too.")
        if doubt := ignored.doubt_of_ignored(self.project.checkout, is_agents_time, trial):
            self.doubts[result.command].append(doubt)

    def try_new_tests(self, task: Task, result: CheckResult | None) -> None:
        """Lifts `passed_before`. The checkout has the task's changes, on which `result` passed."""
        if not (result and task.baseline == "passed"):
            return
        # A host that cut off the last trial would cut off this one, and the task never close.
        if [each["trying"] for each in self._noted() if each.get("task") == task.id][-1:] == [True]:
            return
        history = History(Checkpoints(self.project, self.session_id))
        trial = self._trial(result, "Trying on a copy whether the new tests need the task's work.")
        self._note({"task": task.id, "trying": True})
        try:
            is_shown = new_tests.fail_without_the_work(history, task, trial)
        except CheckStopped:
            raise
        except UNREADABLE:
            is_shown = False
        self._note({"task": task.id, "trying": False})
        if is_shown:
            with changing(self.project, self.session_id) as session:
                session.task(task.id).baseline = "extended"

    def _trial(self, result: CheckResult, why: str) -> copies.Trial:
        unsaid = [why]

        def run_in(copy: str) -> CheckResult:
            if unsaid:
                self.say(unsaid.pop())
            env = dict(self.env or os.environ)
            # An editable install would lead Python back to the checkout itself.
            folders = (copy, os.path.join(copy, "src"), env.get("PYTHONPATH"))
            env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
            timeout = 3 * result.seconds + _SECONDS_MORE_ON_A_COPY
            return self._run_in(copy, result.command, timeout, env)

        return lambda instead: copies.on_copy(self.project.checkout, instead, run_in)

    def _run_here(self, command: str, timeout: float, env: Mapping[str, str] | None) -> CheckResult:
        began = time.time() - _CLOCK_SLACK
        result = self._run_in(self.project.checkout, command, timeout, env)
        self._note({"from": began, "to": result.at})
        return result

    def _note(self, entry: dict[str, Any]) -> None:
        with suppress(OSError):
            append_line(self.project.session_path(self.session_id, _RUNS), entry)

    def _noted(self) -> list[dict[str, Any]]:
        return list(filter(None, read_lines(self.project.session_path(self.session_id, _RUNS))))

    def _run_in(
        self, folder: str, command: str, timeout: float, env: Mapping[str, str] | None
    ) -> CheckResult:
        return run_check(
            command, folder, timeout, say=self.say, pulse=self.pulse, stopped=self.stop, env=env
        )

    def log(self, session: Session, result: CheckResult, final: bool, **more: bool) -> None:
        self.forget_running(session)
        session.log("check", task=self.task_id, **result.for_the_journal(), final=final, **more)

    def forget_running(self, session: Session) -> None:
        session.checks = [check for check in session.checks if check.task != self.task_id]
