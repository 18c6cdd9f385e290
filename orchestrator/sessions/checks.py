"""Running one check, and knowing whether the files have changed since."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import threading
import time
from contextlib import suppress

from ...state import git
from ...state.errors import AgentguardError
from ...state.project import is_checkout
from ...state.sessions.tasks import CheckResult
from ...state.text import plain
from ..processes import end_tree, on_termination

_TAIL_BYTES = 4000
_TAIL_LINES = 40


def run_check(command: str, checkout: str, timeout: float) -> CheckResult:
    commit, started, tail = git.head_commit(checkout), time.monotonic(), bytearray()
    process = subprocess.Popen(
        command,
        shell=True,
        executable=shutil.which("bash") if os.name == "posix" else None,
        cwd=checkout,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    reader = threading.Thread(target=_keep_tail, args=(process, tail), daemon=True)
    reader.start()
    exit_code = None
    try:
        with on_termination(_interrupt), suppress(subprocess.TimeoutExpired):
            exit_code = process.wait(timeout)
    finally:
        if exit_code is None:
            end_tree(process.pid)
            process.wait()
    seconds = round(time.monotonic() - started, 3)
    reader.join(1)  # A server that the check left behind may keep the pipe open.
    lines = plain(tail.decode(errors="replace")).rstrip().splitlines()
    output = "\n".join(lines[-_TAIL_LINES:])
    return CheckResult(command, exit_code, seconds, output, commit, time.time())


def fingerprint(checkout: str, tracked_only: bool = False) -> str:
    """Changes with any file that git does not ignore."""
    digest = hashlib.sha256(os.fsencode(checkout))
    for name in git.tracked_files(checkout) if tracked_only else git.unignored_files(checkout):
        path = os.path.join(checkout, name)
        if is_checkout(path):
            digest.update(fingerprint(path, tracked_only).encode())
        with suppress(OSError):
            stat = os.lstat(path)
            digest.update(repr((name, stat.st_size, stat.st_mtime_ns, stat.st_mode)).encode())
    return digest.hexdigest()


def _keep_tail(process: subprocess.Popen[bytes], tail: bytearray) -> None:
    assert process.stdout
    while chunk := os.read(process.stdout.fileno(), 65536):
        tail += chunk
        del tail[:-_TAIL_BYTES]
    process.stdout.close()


def _interrupt() -> None:
    raise AgentguardError("The check was interrupted, so the task is still open. Run this again.")
