"""Makefiles and justfiles, read as far as is needed to say what a target runs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..versions import Reader
from .commands import joined

_ASSIGNMENT = r"(?:(?:export|override) +)*([\w.-]+) *([:?+!]{0,2}=)(.*)"
_RULE = r"@?([^\s:#=][^:#]*?) *::?(?!=)([^;#]*)(?:;(.*))?.*"
VARIABLE = r"(?<!\$)\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}"


@dataclass
class Definition:
    file: str
    line: int
    text: str = ""  # A recipe, or the value of a variable.
    needs: list[str] = field(default_factory=list)


class Recipes:
    def __init__(self, path: str, folder: str, read: Reader) -> None:
        self.targets: dict[str, Definition] = {}
        self.variables: dict[str, Definition] = {}
        self._is_just = "justfile" in path.lower()
        self._folder, self._read, self._seen = folder, read, {path}
        self._load(path)

    @property
    def default(self) -> str:
        chosen = self.variables.get(".DEFAULT_GOAL")
        first = next((name for name in self.targets if name[0] != "." and "%" not in name), "")
        return chosen.text.strip() if chosen else first

    def is_action(self, name: str) -> bool:
        """Whether the target is a step to take, and not a file to build."""
        phony = self.targets.get(".PHONY")
        return self._is_just or bool(phony and name in phony.needs)

    def expanded(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            known = self.variables.get(name)
            return known.text.strip(" \"'") if known else "make" if name == "MAKE" else found[0]

        for _ in range(4):
            text = re.sub(VARIABLE, value, text)[:100_000]
        return re.sub(r"(?m)^[@+-]+", "", text).replace("$$", "$")

    def _load(self, path: str) -> None:
        current: list[Definition] = []
        is_first = True
        for number, line in _logical_lines(self._read(path) or ""):
            if line[0] == "\t" or (self._is_just and line[0] == " "):
                for target in current:
                    # A second recipe for a target takes the place of the first.
                    target.text = f"{'' if is_first else target.text}{line.strip()}\n"
                is_first = False
            elif found := re.fullmatch(_ASSIGNMENT, line.strip()):
                earlier = self.variables.get(found[1]) if found[2] in ("+=", "?=") else None
                value = f"{earlier.text if earlier else ''} {found[3].partition('#')[0].strip()}"
                self.variables[found[1]] = Definition(path, number, value.strip())
            elif found := re.fullmatch(r"[-s]?(?:include|import) +(.*)", line):
                for name in self.expanded(found[1]).split():
                    if (included := joined(self._folder, name.strip("\"'"))) not in self._seen:
                        self._seen.add(included)
                        self._load(included)
            elif found := re.fullmatch(_RULE, line):
                names = found[1].split()[: 1 if self._is_just else None]
                current = [
                    self.targets.setdefault(name, Definition(path, number)) for name in names
                ]
                is_first = "::" not in line and not found[3]
                for target in current:
                    target.needs += found[2].split()
                    target.text = f"{found[3].strip()}\n" if found[3] else target.text


def _logical_lines(text: str) -> list[tuple[int, str]]:
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if lines and lines[-1][1].endswith("\\"):
            lines[-1] = (lines[-1][0], f"{lines[-1][1][:-1]} {line.strip()}")
        elif line.strip() and not line.lstrip().startswith("#"):
            lines.append((number, line))
    return lines
