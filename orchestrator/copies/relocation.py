"""Turning paths that lead into the source to the copy: in scripts, links and variables."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from ...state import generated
from ...state.files import content_of, real_path
from ...state.project import is_within

_EDITABLE = r"[^/]*\.(?:pth|egg-link)|_+editable[^/]*\.py|[^/]*-info/direct_url\.json"
# Where installers write absolute paths. Elsewhere `/app` may be anything.
_HOLDS_PATHS = rf"/(?:\.?bin/[^/]*|site-packages/(?:{_EDITABLE})|pyvenv\.cfg|node_modules/\.[^/]*)$"
_NAMING_A_VENV = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
_LONGEST_SHEBANG = 127


class Relocation:
    """`moves` has, for each original folder, the one that stands for it."""

    def __init__(self, moves: dict[str, str]) -> None:
        self._moves = dict(sorted(moves.items(), key=lambda each: -len(each[0])))

    def moved(self, path: str) -> str:
        old = next((old for old in self._moves if is_within(path, old)), None)
        return self._moves[old] + path[len(old) :] if old else path

    def link_target(self, link: str, to: str) -> str:
        """For a link at `to` that stands for this one."""
        target = os.path.normpath(os.path.join(real_path(os.path.dirname(link)), os.readlink(link)))
        moved = self.moved(target)
        return target if moved in (target, to) else os.path.relpath(moved, os.path.dirname(to))

    def rewrite(self, path: str) -> bool:
        """Whether this installed file named an original folder. It no longer does."""
        if not re.search(_HOLDS_PATHS, path) or b"\0" in (content := content_of(path) or b""):
            return False
        old = os.fsdecode(content)
        new = re.sub(_any_of(list(self._moves)), lambda found: self._moves[found[0]], old)
        if new == old:
            return False
        line, _, rest = new.partition("\n")
        if re.fullmatch(r"#!/.*/python[\d.]*", line) and (
            " " in line or len(line) > _LONGEST_SHEBANG
        ):
            new = f"#!/bin/sh\n'''exec' \"{line[2:]}\" \"$0\" \"$@\"\n' '''\n{rest}"
        Path(path).write_bytes(os.fsencode(new))
        return True

    def variables(self, env: Mapping[str, str], copy: str, startup: str) -> dict[str, str]:
        """`startup` is the folder of our `sitecustomize`."""
        new = {
            name: os.pathsep.join(self._entry(name, each, copy) for each in value.split(os.pathsep))
            for name, value in env.items()
            if name != "HOME" and not name.startswith("AGENTGUARD_")
        }
        new["PYTHONPATH"] = os.pathsep.join(filter(None, (startup, new.get("PYTHONPATH"))))
        new["PWD"] = copy
        # A Python that is no virtual environment is not copied, so nothing may be installed in it.
        new["PIP_REQUIRE_VIRTUALENV"] = "1"
        if glob.glob(".venv/pyvenv.cfg", root_dir=copy) or "UV_PROJECT_ENVIRONMENT" in env:
            new["UV_NO_SYNC"] = "1"  # It would build the project again, which takes the network.
        if "CARGO_TARGET_DIR" in env:  # In a shared one, the user would run what a trial built.
            new["CARGO_TARGET_DIR"] = f"{copy}/target"
        return {name: value for name, value in new.items() if env.get(name) != value}

    def _entry(self, name: str, entry: str, copy: str) -> str:
        if not os.path.isabs(entry):
            return entry
        for path in (os.path.normpath(entry), real_path(entry)):
            if (moved := self.moved(path)) != path:
                # Code that the tree lacks must not be found in the source.
                inside = os.path.relpath(moved, copy)
                is_code = name.endswith("PATH") and not generated.is_installed(copy, inside)
                return moved if is_code or os.path.exists(moved) else entry
        return entry


def outside_venvs(env: Mapping[str, str], originals: list[str]) -> list[str]:
    """Virtual environments outside the source that are active, or on PATH and import from it."""
    named = [env.get(name, "") for name in _NAMING_A_VENV]
    on_path = [os.path.dirname(each.rstrip("/")) for each in os.get_exec_path(env)]
    found = (
        real_path(venv)
        for venv in dict.fromkeys((*named, *on_path))
        if os.path.isabs(venv) and os.path.isfile(f"{venv}/pyvenv.cfg")
        if venv in named or _imports_from(venv, originals)
    )
    return [venv for venv in dict.fromkeys(found) if not is_within(venv, originals[0])]


def _imports_from(venv: str, folders: list[str]) -> bool:
    paths = glob.glob(f"{glob.escape(venv)}/lib/*/site-packages/*")
    editable = (path for path in paths if re.fullmatch(_EDITABLE, os.path.basename(path)))
    return any(re.search(_any_of(folders), os.fsdecode(content_of(p) or b"")) for p in editable)


def _any_of(folders: list[str]) -> str:
    return rf"(?<![\w.}})-])(?:{'|'.join(map(re.escape, folders))})(?![\w.-])"
