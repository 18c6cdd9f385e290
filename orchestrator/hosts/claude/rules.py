"""Claude Code's permission rules, as far as they concern shell commands."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..base import Json


def rules_in(files: Iterable[Json], *kinds: str) -> list[str]:
    lists = (settings.get("permissions", {}).get(kind) for settings in files for kind in kinds)
    return [str(rule) for rules in lists if isinstance(rules, list) for rule in rules]


def covers(rules: list[str], command: str) -> bool:
    """Whether one of them matches `command` with any arguments."""
    patterns = re.findall(r"(?<![\w(])Bash\b(?:\((.*?)\))?", " ".join(rules))
    return any(fnmatchcase(f"{command} x", re.sub(r":\*$", " *", each) or "*") for each in patterns)
