"""The variables that load the shims. What the user has set is kept, and wins."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

# pytest expands the variables, which have a value only for a run inside a test.
_JUNIT_RECORD = "pytest.junit${AGENTGUARD_IN_TEST}${PYTEST_CURRENT_TEST}"
OUTERMOST_JUNIT = "pytest.junit${PYTEST_CURRENT_TEST}"
_SHIMS = ("sitecustomize.py", "python_runners.py", "node_runners.cjs", "launcher.sh")
_PYTHON_STARTERS = ("python", "python3", "pytest", "coverage", "uv", "poetry")
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_GO_SETTINGS = ("go/env", ".config/go/env", "Library/Application Support/go/env")
_RUST_SYSTEMS = ("UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN")


def prepare(scratch: Path, folder: Path, env: Mapping[str, str], command: str) -> dict[str, str]:
    """Copy the shims to where a confined check can read them, and return the variables."""
    for name in ("runs", "bin"):
        (scratch / name).mkdir()
    for name in _SHIMS:
        shutil.copyfile(Path(__file__).parent / "shims" / name, scratch / name)
    (scratch / "launcher.sh").chmod(0o755)
    if outer := env.get("AGENTGUARD_JUNIT"):  # We run inside another check's test.
        env = {**env, "PYTEST_ADDOPTS": env.get("PYTEST_ADDOPTS", "").replace(outer, "")}
    home = Path(env.get("HOME", scratch))
    added = {"AGENTGUARD_TEST_SHIMS": str(scratch), "AGENTGUARD_IN_TEST": ""}

    def prepend(name: str, value: str, separator: str = " ") -> None:
        added[name] = separator.join(filter(None, (value, env.get(name))))

    def launcher(name: str) -> str:
        (scratch / "bin" / name).symlink_to("../launcher.sh")
        return str(scratch / "bin" / name)

    prepend("PYTHONPATH", str(scratch), ":")
    shim = json.dumps(str(scratch / "node_runners.cjs"), ensure_ascii=False)
    prepend("NODE_OPTIONS", f"--require {shim}")
    # For a command that replaces PYTHONPATH. Where the shim does load, it takes this flag out.
    if "junit" not in _text(folder / name for name in _PYTEST_SETTINGS):
        added["AGENTGUARD_JUNIT"] = shlex.quote(f"--junitxml={scratch}/runs/{_JUNIT_RECORD}")
        prepend("PYTEST_ADDOPTS", added["AGENTGUARD_JUNIT"])
    # Only on need, since a build may remember where it found a program.
    if re.search(r"PYTHONPATH *:?=", command + _text([folder / "Makefile"])) and "PATH" in env:
        for name in _PYTHON_STARTERS:
            if shutil.which(name, path=env["PATH"]):
                launcher(name)
        prepend("PATH", str(scratch / "bin"), ":")
    if re.search(r"[\s'\"]", str(scratch)):
        return added  # go and cargo would split the launcher's path.

    # The variable hides what `go env -w` stored.
    settings = Path(env.get("XDG_CONFIG_HOME", home))
    stored = _text(
        [Path(env["GOENV"])] if env.get("GOENV") else map(settings.joinpath, _GO_SETTINGS)
    )
    flags = env.get("GOFLAGS") or " ".join(re.findall(r"(?m)^GOFLAGS=(.*)", stored))
    added["GOFLAGS"] = f"-exec={launcher('go-test')} {flags}".strip()

    places = [each / ".cargo" for each in (folder, *folder.parents)]
    places.append(Path(env.get("CARGO_HOME", home / ".cargo")))
    stored = _text(place / name for place in places for name in ("config", "config.toml"))
    machine = os.uname().machine.upper().replace("ARM64", "AARCH64")
    runners = [f"CARGO_TARGET_{machine}_{system}_RUNNER" for system in _RUST_SYSTEMS]
    taken = env.keys() & {*runners, "RUSTDOC", "CARGO_BUILD_RUSTDOC"}
    if not taken and not re.search(r"\b(runner|rustdoc) *=", stored):
        added |= dict.fromkeys(runners, launcher("cargo-test"))
        added["CARGO_BUILD_RUSTDOC"] = launcher("cargo-doctest")
    return added


def _text(paths: Iterable[Path]) -> str:
    readable = (path for path in paths if os.access(path, os.R_OK) and path.is_file())
    return "\n".join(path.read_text("utf-8", "replace") for path in readable)
