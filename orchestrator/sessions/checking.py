"""Runs checks for a session, and notes each in its record. No lock is held while one runs."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...state.project import Project
from ...state.sessions.changes import changing
from ...state.sessions.proof import Doubt
from ...state.sessions.session import RunningCheck, Session
from ...state.sessions.tasks import CheckResult
from ...state.text import listed, one_line
from ..proof import ignored, variables
from .checks import run_check

Say = Callable[[str], None]
Stop = Callable[[], bool]
# A file system's clock runs a little behind ours.
_CLOCK_SLACK = 0.03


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
            return self.try_in(self.project.checkout, command, timeout, self.env)
        with changing(self.project, self.session_id) as session:
            self.forget_running(session)
            session.checks.append(RunningCheck(self.task_id, command, time.time()))
        usual, names = variables.without_own_variables(self.project, self.session_id)
        result = self.try_in(self.project.checkout, command, timeout, usual)
        if names and not result.passed:
            self.say(f"It fails without {listed(names)}, so it is tried as you have set that.")
            result = self.try_in(self.project.checkout, command, timeout, None)
            detail = f"The check passes only with {listed(names)}, as set for `task done`."
            self.doubts[command] = [Doubt("variable_set", detail)] if result.passed else []
        return result

    def try_without_ignored(self, result: CheckResult, since: float) -> None:
        def passes_in(copy: str) -> bool | None:
            self.say("Ignored files were written, so the check is tried on a copy too.")
            # An editable install would lead Python back to the checkout itself.
            folders = (copy, os.path.join(copy, "src"), os.environ.get("PYTHONPATH"))
            env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, folders))}
            trial = self.try_in(copy, result.command, 3 * result.seconds + 30, env)
            return None if trial.exit_code is None else trial.passed

        began = result.at - result.seconds - _CLOCK_SLACK
        if doubt := ignored.doubt_of_ignored(self.project.checkout, since, began, passes_in):
            self.doubts[result.command].append(doubt)

    def try_in(
        self, folder: str, command: str, timeout: float, env: Mapping[str, str] | None
    ) -> CheckResult:
        return run_check(
            command, folder, timeout, say=self.say, pulse=self.pulse, stopped=self.stop, env=env
        )

    def log(self, session: Session, result: CheckResult, final: bool, **more: bool) -> None:
        self.forget_running(session)
        session.log(
            "check",
            task=self.task_id,
            command=result.command,
            exit_code=result.exit_code,
            seconds=result.seconds,
            commit=result.commit,
            final=final,
            **more,
        )

    def forget_running(self, session: Session) -> None:
        session.checks = [check for check in session.checks if check.task != self.task_id]
