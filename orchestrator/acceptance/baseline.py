"""The baseline, which is the checks before the work, and `session check`."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from math import inf

from ...state.sessions import store
from ...state.sessions.changes import changing
from ...state.sessions.proof import Run
from ...state.sessions.tasks import Task, working_order
from ...state.text import count, listed, one_line
from ...state.times import format_duration
from ..checks.runner import Runner
from ..workspace.protocol import Workspace
from .final_pass import FinalPass, reopen_broken
from .proving import SLOW_SECONDS, is_slow

_CANNOT_START = (126, 127)


def baseline(workspace: Workspace, seconds: float = inf) -> None:
    """At a start, within `seconds`. What has been tried before is not tried again."""
    runner = workspace.runner
    session = store.load(runner.project, runner.session_id)
    is_new = not any(task.attempts for task in session.tasks)
    tasks = [
        task for task in session.tasks if task.status == "open" or (is_new and task.done_before)
    ]
    tasks = [task for task in tasks if task.verify and not runner.evidence.of(task.verify)]
    suite = session.work.verify
    _try(workspace, tasks, suite if suite and not runner.evidence.of(suite) else None, seconds)


def check(workspace: Workspace) -> bool:
    """Whether every done task's check still passes. An ended session's tasks stay as they are."""
    runner = workspace.runner
    session = store.load(runner.project, runner.session_id)
    is_live = session.state != "ended"
    done = [task for task in session.tasks if task.status == "done"]
    still_open = [task for task in session.tasks if task.status == "open" and is_live]
    if not session.work.has_checks:
        runner.say("No task has a check.")
    # While an agent is at work, these are not the final files.
    if not done or (is_live and working_order(session.tasks) and session.stopped_at is None):
        return _try(workspace, [*still_open, *done], None if done else session.work.verify, inf)
    _try(workspace, still_open, None, inf)
    final = FinalPass(workspace, runner, runner.project.checkout, again=True)
    final.run()
    if not final.has_failures:
        runner.say("The check of every done task passes.")
    return not final.has_failures


def _try(workspace: Workspace, tasks: list[Task], suite: str | None, seconds: float) -> bool:
    """False if a done task's check fails. That task is reopened."""
    runner = workspace.runner
    by_check: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        if task.verify:
            by_check[task.verify].append(task)
    commands = list(dict.fromkeys(filter(None, (*by_check, suite))))
    if not commands:
        return True
    delivered, session = workspace.delivered(), store.load(runner.project, runner.session_id)
    if not (place := delivered.place):
        runner.say("The checkout is not on the night's branch, so no check was tried in it.")
        return True
    if seconds < inf:
        runner.say(f"Trying the checks first, for at most {format_duration(seconds)}.")
    deadline, runs = time.monotonic() + seconds, dict[str, Run]()
    for command in commands:
        limit = max(map(session.timeout_of, by_check[command] or [None]))
        if (left := deadline - time.monotonic()) <= 0:
            break
        runner.say(f"Check: {one_line(command)}")
        run = runner.run(command, place, min(left, limit))
        if run.exit_code is not None or limit <= left:
            # Once there is work, a pass may be its doing.
            role = "baseline" if delivered.is_untouched or not run.passed else "other"
            runs[command] = runner.record(run, role)
            # A test that failed by chance would prove the first task that leaves the suite green.
            has_time = 2 * run.seconds < min(deadline - time.monotonic(), SLOW_SECONDS)
            if command == suite and run.exit_code and run.tests_file and has_time:
                runs[command] = runner.check(command, place, limit, role)
    if not any(task.attempts for task in session.tasks) or not session.agent_is_at_work:
        workspace.checks_wrote(place)
    for line in _remarks(runner, runs, by_check, suite):
        runner.say(line)
    failed = [run for run in runs.values() if not run.passed]
    if not any(task.status == "done" for run in failed for task in by_check[run.command]):
        return True
    lines: list[str] = []
    with changing(runner.project, runner.session_id) as session:
        for run in failed:
            done = (task for task in session.tasks if task.status == "done")
            if broken := [task for task in done if task.verify == run.command]:
                lines.append(reopen_broken(session, broken, run))
    for line in lines:
        runner.say(line)
    return False


def _remarks(
    runner: Runner, runs: dict[str, Run], by_check: dict[str, list[Task]], suite: str | None
) -> Iterator[str]:
    failing = 0
    for command, run in runs.items():
        to_do = [task for task in by_check[command] if task.status == "open"]
        ids = listed([f"[{task.id}] {one_line(task.title, 40)}" for task in to_do], 5)
        check = f"`{one_line(command, 80)}`" + (f", the check of {ids}," if ids else "")
        if run.exit_code in _CANNOT_START:
            yield f"Warning: {check} cannot start: {one_line(run.output[-300:])}"
        elif run.exit_code is None:
            yield f"Warning: {check} timed out after {format_duration(run.seconds)}."
        elif not run.passed and to_do:
            failing += len(to_do)
            if last_line := one_line(run.output.rpartition("\n")[2], 160):
                yield f"{check} fails: {last_line}"
        elif not run.passed and command == suite:
            yield f"The list's check fails before any work: {one_line(run.output[-300:])}"
        elif to_do and run.role == "baseline" and command != suite:
            yield f"{check} already passes. Only a new test that needs the work can prove that."
        if command == suite and is_slow(runner, command):
            yield "The list's check takes over five minutes, so it will run only at the end."
    if failing:
        yield f"Not passing yet, as expected before the work: {count(failing, 'open task')}."
    if untried := [task.id for c, tasks in by_check.items() if c not in runs for task in tasks]:
        yield f"Not tried in the time there was: the check of {listed(untried)}."
