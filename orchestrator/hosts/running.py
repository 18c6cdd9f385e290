"""One run of the host. Its output is read as it comes and goes to a file, so memory stays flat."""

from __future__ import annotations

import json
import os
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from typing import IO

from ...hooks.protocol.spelling import own_script
from ...state.files import remove_file, rotate
from ...state.project import Project
from ...state.sessions.activity import RUN_VARIABLE
from ...state.text import one_line
from ..processes import end_tree, run_mark
from . import HOSTS
from .driver import Driver, Ending, Launch, Observed

LARGEST_LOG = 64 * 1024 * 1024
_LONGEST_LINE = 16 * 1024 * 1024


def _folder_with_us(project: Project) -> str:
    """For the agent's PATH. Our own folder would also change which `python` it gets."""
    link = project.state_path("bin", "agentguard")
    with suppress(OSError):
        os.makedirs(os.path.dirname(link), exist_ok=True)
        remove_file(link)
        if script := own_script():
            os.symlink(script, link)
    return os.path.dirname(link)


class RunningHost:
    def __init__(
        self, program: str, launch: Launch, driver: Driver, project: Project, session_id: str
    ) -> None:
        launch = driver.prepare(launch)
        self.seen = Observed()
        self.heard_at = time.monotonic()
        self._driver, self._mark = driver, run_mark(project, session_id)
        self._log = project.session_path(session_id, "host.log")
        self._errors: deque[str] = deque(maxlen=5)
        self._writing = threading.Lock()
        # The variables of a host that `run` itself was started from would mislead the new one.
        foreign = {name for host in HOSTS.values() for name in host.shell_variables}
        env = {name: value for name, value in os.environ.items() if name not in foreign}
        env["PATH"] = os.pathsep.join((env.get("PATH", os.defpath), _folder_with_us(project)))
        self._process = subprocess.Popen(
            [program, *launch.arguments],
            cwd=launch.folder,
            env={**env, **launch.environment, RUN_VARIABLE: self._mark},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._readers = [
            threading.Thread(target=self._read, args=(stream,), daemon=True)
            for stream in (self._process.stdout, self._process.stderr)
        ]
        for reader in self._readers:
            reader.start()

    def has_exited(self, seconds_waited: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds_waited)
        return self._process.returncode is not None

    def finish(self) -> Ending:
        """End the host if it still runs, and whatever it left running."""
        end_tree(self._process.pid, self._mark)
        code = self._process.wait()
        for reader in self._readers:
            reader.join(2)
        ending = self._driver.ending(code, " ".join(self._errors), self.seen)
        ending.text = one_line(ending.text, 500)
        return ending

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while line := stream.readline(_LONGEST_LINE):
                self.heard_at = time.monotonic()
                # A full disk must not block the host on its pipe.
                with self._writing, suppress(OSError):
                    rotate(self._log, LARGEST_LOG)
                    with open(self._log, "ab") as log:
                        log.write(line)
                try:
                    self._driver.read(json.loads(line), self.seen)
                except (ValueError, RecursionError):
                    self._errors.append(one_line(line[:2000].decode(errors="replace"), 300))
                except (KeyError, TypeError, AttributeError):
                    pass  # An event of a shape that this version does not know.
