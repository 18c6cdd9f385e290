"""Claude Code's permission rules, for shell commands and for paths."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from ..base import Json


def rules_in(files: Iterable[Json], *kinds: str) -> list[str]:
    lists = (settings.get("permissions", {}).get(kind) for settings in files for kind in kinds)
    return [str(rule) for rules in lists if isinstance(rules, list) for rule in rules]


def covers(rules: list[str], command: str) -> bool:
    """Whether one of them matches `command` with any arguments."""
    patterns = re.findall(r"(?<![\w(])Bash\b(?:\((.*?)\))?", " ".join(rules))
    return any(fnmatchcase(f"{command} x", re.sub(r":\*$", " *", each) or "*") for each in patterns)


def with_absolute_paths(settings: Json, folders: list[Path]) -> Json:
    """The settings of a file in `folders[0]`, made to mean the same from any other file.

    `Read(/x)` and a sandbox's `./x` start from the file's folder. Each also gets a twin for every
    further folder.
    """
    settings = copy.deepcopy(settings)
    permissions, sandbox = settings.get("permissions", {}), settings.get("sandbox", {})
    for kind in ("allow", "ask", "deny"):
        if rules := rules_in([settings], kind):
            moved = (_rule_from(rule, folder) for rule in rules for folder in folders)
            permissions[kind] = list(dict.fromkeys(moved))
    for key, paths in sandbox.get("filesystem", {}).items():
        if isinstance(paths, list):
            moved = (_path_from(str(path), folder) for path in paths for folder in folders)
            sandbox["filesystem"][key] = list(dict.fromkeys(moved))
    if files := sandbox.get("credentials", {}).get("files"):
        sandbox["credentials"]["files"] = [
            file | {"path": _path_from(file["path"], folder)}
            for file in files
            for folder in folders
        ]
    return settings


def read_rule(path: str) -> str:
    return f"Read(/{_as_pattern(path)})"


def _rule_from(rule: str, folder: Path) -> str:
    anchored = re.fullmatch(
        r"(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\((/(?!/).*)\)", rule
    )
    return f"{anchored[1]}(/{_as_pattern(str(folder))}{anchored[2]})" if anchored else rule


def _path_from(path: str, folder: Path) -> str:
    return path if path.startswith(("/", "~")) else os.path.normpath(folder / path)


def _as_pattern(path: str) -> str:
    return re.sub(r"[][*?]", r"\\\g<0>", path)
