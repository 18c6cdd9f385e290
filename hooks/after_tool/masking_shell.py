"""Runs a command with its output masked as it comes. Arguments: ROOT CHECKOUT PROGRAM [WORD...]"""

from __future__ import annotations

import os
import select
import signal
import sys
from collections.abc import Callable

from ...state.config.policy import current_policy, session_policy
from ...state.masking import Secrets, known_secrets
from ...state.project import Project

_CHUNK = 1024 * 1024  # More than a pipe holds.


class MaskedOutput:
    """Holds a line back only while it may end in the first part of a value."""

    def __init__(self, secrets: Secrets, send: Callable[[bytes], object]) -> None:
        self._secrets, self._send_bytes, self._held = secrets.bytewise(), send, ""

    def write(self, chunk: bytes) -> None:
        text, self._held = self._held + chunk.decode("latin-1"), ""
        lines, newline, last = text.rpartition("\n")
        if self._secrets.may_go_on(last):
            self._send(lines + newline)
            self._hold(last)
        else:
            self._send(text)

    def flush(self) -> None:
        self._send(self._held)
        self._held = ""

    def _hold(self, line: str) -> None:
        if len(line) > _CHUNK:
            line = self._secrets.mask(line)
            self._send(line[: -_CHUNK // 4])
            line = line[-_CHUNK // 4 :]
        self._held = line

    def _send(self, text: str) -> None:
        self._send_bytes(self._secrets.mask(text).encode("latin-1"))


def main(root: str, checkout: str, *command: str) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the command.
    if not (secrets := _secrets_to_mask(Project(root, checkout))):
        os.execvp(command[0], command)
    reading, writing = os.pipe()
    redirects = [(os.POSIX_SPAWN_DUP2, writing, 1), (os.POSIX_SPAWN_DUP2, writing, 2)]
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=redirects)
    os.close(writing)
    output = MaskedOutput(secrets, _to_stdout)
    while True:
        has_ended, status = os.waitpid(child, os.WNOHANG)
        is_open = _pass_on(reading, output, 0 if has_ended else 0.05)
        if has_ended or not is_open:
            break
    output.flush()
    if not has_ended:
        status = os.waitpid(child, 0)[1]
    # What the command left in the background must neither hold it up nor lose its output.
    if is_open and os.fork() == 0:
        while _pass_on(reading, output, None):
            pass
        output.flush()
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _pass_on(pipe: int, output: MaskedOutput, seconds_waited: float | None) -> bool:
    """Whether more may come."""
    if not select.select([pipe], [], [], seconds_waited)[0]:
        return True
    chunk = os.read(pipe, _CHUNK)
    output.write(chunk)
    return bool(chunk)


def _to_stdout(chunk: bytes) -> None:
    sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()


def _secrets_to_mask(project: Project) -> Secrets:
    session_id = os.environ.get("AGENTGUARD_SESSION")
    policy = session_policy(project, session_id) if session_id else current_policy(project)
    is_off = policy.mode("secrets") in ("off", "log")
    return Secrets() if is_off else known_secrets(project, policy)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
