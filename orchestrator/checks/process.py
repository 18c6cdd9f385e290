"""Runs one command of the project's, so that it ends when it should and hides no failure."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from ...state.errors import AgentguardError
from ..processes import end_tree
from .strict import strict_script

# Marks a check's processes, so that those which left its group can be found.
CHECK_VARIABLE = "AGENTGUARD_CHECK"
_TICK = 0.1
# Far more is read than shown, so that no secret is cut in two before it is masked.
_TAIL_BYTES = 64_000
# The watcher is told the check's process id, and later that all is well. If its input ends
# before that, we were killed.
_WATCHER = 'read pid; read well || exec "$@" "${pid:-0}"'
_REAPER = (
    f"import sys; from {end_tree.__module__} import end_tree; "
    f"end_tree(int(sys.argv[2]) or None, sys.argv[1], {CHECK_VARIABLE!r})"
)


class CheckStopped(AgentguardError):
    """The check was ended from outside, and so has no result."""


def shell_words(command: str) -> list[str]:
    bash = shutil.which("bash")
    return [bash, "-c", strict_script(command)] if bash else ["/bin/sh", "-ec", command]


def run_process(
    argv: Sequence[str],
    folder: str,
    env: Mapping[str, str],
    timeout: float,
    tick: Callable[[float], None],
    feed: Callable[[bytes], None] | None = None,
    pass_fds: Sequence[int] = (),
) -> tuple[int | None, bytes]:
    """Its exit code, or None if it timed out, and the end of its output. `feed` gets all of that.

    `tick` is called often with the seconds gone by. If it raises, the process is ended.
    """
    tail, started, code = bytearray(), time.monotonic(), None
    with _running(argv, folder, env, pass_fds) as process:
        reader = threading.Thread(target=_read, args=(process, tail, feed), daemon=True)
        waiter = threading.Thread(target=process.wait, daemon=True)  # With a timeout, it polls.
        reader.start()
        waiter.start()
        while code is None and (elapsed := time.monotonic() - started) < timeout:
            tick(elapsed)
            waiter.join(min(_TICK, timeout - elapsed))
            code = process.returncode
    reader.join(1)  # A server that it left behind may keep the pipe open.
    return code, bytes(tail)


@contextmanager
def _running(
    argv: Sequence[str], folder: str, env: Mapping[str, str], pass_fds: Sequence[int]
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that has not exited when the block ends, or when we are killed, is ended whole."""
    mark = uuid.uuid4().hex
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER, "sh", sys.executable, "-P", "-c", _REAPER, mark],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env={**env, CHECK_VARIABLE: mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=pass_fds,
        )
        try:
            _tell(watcher, str(process.pid))
            yield process
        finally:
            if process.returncode is None:
                end_tree(process.pid, mark, CHECK_VARIABLE)
                process.wait()
            _tell(watcher, "well")


def _tell(watcher: subprocess.Popen[bytes], line: str) -> None:
    assert watcher.stdin
    with suppress(BrokenPipeError):
        watcher.stdin.write(f"{line}\n".encode())


def _read(
    process: subprocess.Popen[bytes], tail: bytearray, feed: Callable[[bytes], None] | None
) -> None:
    assert process.stdout
    while chunk := os.read(process.stdout.fileno(), 65536):
        tail += chunk
        del tail[:-_TAIL_BYTES]
        if feed:
            feed(chunk)
    process.stdout.close()
