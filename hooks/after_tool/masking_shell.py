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


class _Pipes:
    """From the command's stdout and stderr to our own."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._outputs: dict[int, MaskedOutput] = {}

    @property
    def are_open(self) -> bool:
        return bool(self._outputs)

    def spawn(self, command: tuple[str, ...]) -> int:
        out = self._pipe_to(1)
        # Where both go to one place, one pipe keeps their lines in order.
        errors = out if os.path.sameopenfile(1, 2) else self._pipe_to(2)
        redirects = [(os.POSIX_SPAWN_DUP2, out, 1), (os.POSIX_SPAWN_DUP2, errors, 2)]
        child = os.posix_spawnp(command[0], command, os.environ, file_actions=redirects)
        for end in {out, errors}:
            os.close(end)
        return child

    def pass_on(self, seconds_waited: float | None) -> None:
        for pipe in select.select(list(self._outputs), [], [], seconds_waited)[0]:
            if chunk := os.read(pipe, _CHUNK):
                self._outputs[pipe].write(chunk)
            else:
                self._outputs.pop(pipe).flush()

    def flush(self) -> None:
        for output in self._outputs.values():
            output.flush()

    def _pipe_to(self, stream: int) -> int:
        reading, writing = os.pipe()
        self._outputs[reading] = MaskedOutput(self._secrets, _write_to(stream))
        return writing


def main(root: str, checkout: str, *command: str) -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the command.
    if not (secrets := _secrets_to_mask(Project(root, checkout))):
        os.execvp(command[0], command)
    pipes = _Pipes(secrets)
    child = pipes.spawn(command)
    has_ended, status = 0, 0
    while pipes.are_open and not has_ended:
        has_ended, status = os.waitpid(child, os.WNOHANG)
        pipes.pass_on(0 if has_ended else 0.05)
    pipes.flush()
    if not has_ended:
        status = os.waitpid(child, 0)[1]
    # What the command left in the background must neither hold it up nor lose its output.
    if pipes.are_open and os.fork() == 0:
        while pipes.are_open:
            pipes.pass_on(None)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _write_to(stream: int) -> Callable[[bytes], None]:
    def write(chunk: bytes) -> None:
        while chunk:
            chunk = chunk[os.write(stream, chunk) :]

    return write


def _secrets_to_mask(project: Project) -> Secrets:
    session_id = os.environ.get("AGENTGUARD_SESSION")
    policy = session_policy(project, session_id) if session_id else current_policy(project)
    is_off = policy.mode("secrets") in ("off", "log")
    return Secrets() if is_off else known_secrets(project, policy)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
