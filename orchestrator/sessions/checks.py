"""Running one check, so that it ends when it should and hides no failure."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress

from ...state import git
from ...state.errors import AgentguardError
from ...state.masking import without_secrets
from ...state.project import Project, main_checkout
from ...state.sessions.session import Session
from ...state.sessions.tasks import DEFAULT_CHECK_TIMEOUT, CheckResult
from ...state.text import one_line, plain
from ...state.times import format_duration
from ..processes import end_tree, on_termination
from ..proof.strict import strict_script

# Marks a check's processes, so that those which left its group can be found.
CHECK_VARIABLE = "AGENTGUARD_CHECK"
# A host may cancel a command that stays silent, and its limit can be set to a few seconds.
SECONDS_BETWEEN_BEATS, SECONDS_BETWEEN_PULSES = 30.0, 2.0
_TICK = 0.1
# Far more is read than kept, so that no secret is cut in two before it is masked.
_TAIL_BYTES, _TAIL_CHARACTERS = 64_000, 4000
_TAIL_LINES = 40
# The watcher is told the check's process id, and later that all is well. If its input ends
# before that, we were killed.
_WATCHER = 'read pid; read well || exec "$@" "${pid:-0}"'
_REAPER = (
    f"import sys; from {end_tree.__module__} import end_tree; "
    f"end_tree(int(sys.argv[2]) or None, sys.argv[1], {CHECK_VARIABLE!r})"
)


class CheckStopped(AgentguardError):
    """The check was ended from outside, and so has no result."""


def run_check(
    command: str,
    checkout: str,
    timeout: float,
    *,
    say: Callable[[str], None] | None = None,
    pulse: Callable[[], None] | None = None,
    stopped: Callable[[], bool] | None = None,
    env: Mapping[str, str] | None = None,
) -> CheckResult:
    """`say` gets a line now and then while it runs, and `pulse` is called far more often.

    `env` takes the place of our environment. Raises CheckStopped once `stopped()` is true or,
    without that, on a signal.
    """
    commit, started, tail = git.head_commit(checkout), time.monotonic(), bytearray()
    takes_signals = stopped is None and threading.current_thread() is threading.main_thread()
    with (
        on_termination(_interrupt) if takes_signals else nullcontext(),
        _running(command, checkout, os.environ if env is None else env) as process,
    ):
        reader = threading.Thread(target=_keep_tail, args=(process, tail), daemon=True)
        reader.start()
        exit_code = _wait(process, timeout, say, pulse, stopped)
    seconds, at = round(time.monotonic() - started, 3), time.time()
    reader.join(1)  # A server that the check left behind may keep the pipe open.
    project = Project(main_checkout(checkout), checkout)
    said = without_secrets(plain(tail.decode(errors="replace")), project)
    lines = said[-_TAIL_CHARACTERS:].rstrip().splitlines()
    output = "\n".join(lines[-_TAIL_LINES:])
    return CheckResult(command, exit_code, seconds, output, commit, at)


def timeouts(session: Session) -> dict[str, float]:
    """By command. One that several tasks share gets the longest of their limits."""
    default = session.work.timeout or DEFAULT_CHECK_TIMEOUT
    limits = {session.work.verify: default} if session.work.verify else {}
    for task in session.tasks:
        if task.verify:
            limits[task.verify] = max(limits.get(task.verify, 0), task.timeout or default)
    return limits


def timeout_of(session: Session, command: str) -> float:
    return timeouts(session)[command]


def failure_text(result: CheckResult) -> str:
    how = (
        f"timed out after {format_duration(result.seconds)}"
        if result.exit_code is None
        else f"failed with exit code {result.exit_code}"
    )
    ending = f" Its output ends:\n{result.output}" if result.output else ""
    return f"`{one_line(result.command)}` {how}.{ending}"


@contextmanager
def _running(
    command: str, checkout: str, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """A check that has not exited when the block ends, or when we are killed, is ended whole."""
    mark, bash = uuid.uuid4().hex, shutil.which("bash")
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER, "sh", sys.executable, "-P", "-c", _REAPER, mark],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        process = subprocess.Popen(
            [bash, "-c", strict_script(command)] if bash else ["/bin/sh", "-ec", command],
            cwd=checkout,
            env={**env, CHECK_VARIABLE: mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            _tell(watcher, str(process.pid))
            yield process
        finally:
            if process.poll() is None:
                end_tree(process.pid, mark, CHECK_VARIABLE)
                process.wait()
            _tell(watcher, "well")


def _tell(watcher: subprocess.Popen[bytes], line: str) -> None:
    assert watcher.stdin
    with suppress(BrokenPipeError):
        watcher.stdin.write(f"{line}\n".encode())


def _wait(
    process: subprocess.Popen[bytes],
    timeout: float,
    say: Callable[[str], None] | None,
    pulse: Callable[[], None] | None,
    stopped: Callable[[], bool] | None,
) -> int | None:
    started, next_beat, next_pulse = time.monotonic(), SECONDS_BETWEEN_BEATS, SECONDS_BETWEEN_PULSES
    while (elapsed := time.monotonic() - started) < timeout:
        if stopped and stopped():
            raise CheckStopped("The check was stopped before it had a result.")
        if pulse and elapsed >= next_pulse:
            pulse()
            next_pulse = elapsed + SECONDS_BETWEEN_PULSES
        if say and elapsed >= next_beat:
            say(f"The check is still running, after {format_duration(elapsed)}.")
            next_beat = elapsed + SECONDS_BETWEEN_BEATS
        with suppress(subprocess.TimeoutExpired):
            return process.wait(min(_TICK, timeout - elapsed))
    return None


def _keep_tail(process: subprocess.Popen[bytes], tail: bytearray) -> None:
    assert process.stdout
    while chunk := os.read(process.stdout.fileno(), 65536):
        tail += chunk
        del tail[:-_TAIL_BYTES]
    process.stdout.close()


def _interrupt() -> None:
    raise CheckStopped("The check was interrupted, so it has no result. Run this again.")
