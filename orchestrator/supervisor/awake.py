"""Keeps the machine from sleeping while a run is on."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Each holds the machine awake while its command runs. `cat` runs until our end of its pipe
# closes, which it does even if we are killed.
_KEEPERS = (
    ("caffeinate", "-is", "cat"),
    (
        "systemd-inhibit",
        "--what=sleep:idle",
        "--who=agentguard",
        "--why=An agent is at work",
        "cat",
    ),
)


@contextmanager
def kept_awake() -> Iterator[None]:
    command = next((each for each in _KEEPERS if shutil.which(each[0])), None)
    keeper, quiet = None, subprocess.DEVNULL
    with suppress(OSError):
        keeper = command and subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
    try:
        yield
    finally:
        if keeper:
            with suppress(subprocess.TimeoutExpired):
                keeper.communicate(timeout=1)
            keeper.kill()
