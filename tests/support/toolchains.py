"""Real package managers and test runners: those of `.ci/install-toolchains`, and the system's."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from .hosts import IN_CI

TOOLCHAINS = (Path(__file__).parents[2] / ".toolchains").resolve()
NODE_MODULES = TOOLCHAINS / "node_modules"
_PATH = f"{NODE_MODULES / '.bin'}:{TOOLCHAINS / 'python/bin'}"
# Looked up before any test has emptied the environment.
_SYSTEMS = {name: shutil.which(name) for name in ("node", "npm", "npx", "go", "cargo", "rustup")}
_REAL_HOME = str(Path.home())


def provide(box, *programs):
    """Put these programs on the scratch project's PATH, or skip the test."""
    folder = box.base / "toolchains"
    if not folder.exists():
        folder.mkdir()
        box.env["PATH"] = f"{folder}:{box.env['PATH']}"
    for name in programs:
        if not (program := _SYSTEMS.get(name) or shutil.which(name, path=_PATH)):
            reason = f"{name} is not installed; see .ci/run"
            (pytest.fail if IN_CI else pytest.skip)(reason)
        if name == "cargo" and _SYSTEMS["rustup"]:
            box.env["PATH"] = f"{_rust_folder()}:{box.env['PATH']}"
        elif not (folder / name).exists():
            (folder / name).symlink_to(program)


@cache
def _rust_folder():
    """The compiler itself, since rustup's stand-ins for it need the real home."""
    asked = [_SYSTEMS["rustup"], "which", "cargo"]
    return Path(subprocess.check_output(asked, env={"HOME": _REAL_HOME}, text=True).strip()).parent
