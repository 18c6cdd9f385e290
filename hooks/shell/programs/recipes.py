"""The commands that a Makefile or a justfile would run for some targets. Nothing is evaluated."""

from __future__ import annotations

import os
import re
import shlex

from ...effects.paths import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_ASSIGNMENT = r"(export +|override +)?([\w.-]+) *(\?|\+|!|:{0,2})= *(.*)"
_MOST_TARGETS, _MOST_INCLUDES, _LONGEST = 200, 20, 20_000


class Recipe:
    def __init__(self) -> None:
        self.needs: list[str] = []
        self.lines: list[str] = []
        self.variables: dict[str, str] = {}


class Makefile:
    """`settings` are the variables of the command line, and `read` gives a file's text."""

    _REFERENCE = r"\$(?:\(([^()$]*)\)|\{([^{}$]*)\}|([@<^*]))"
    _INDENT = ("\t",)

    def __init__(self, path: str, settings: dict[str, str], read: Callable[[str], str]) -> None:
        self._folder, self._settings, self._read = os.path.dirname(path), settings, read
        self._variables = {"MAKE": "make", "RM": "rm -f", "CURDIR": self._folder}
        self._exported = set(settings)
        self._recipes: dict[str, Recipe] = {}
        self._includes = 0
        self._parse(read(path))

    def commands(self, goals: list[str]) -> Iterator[tuple[str, list[str]]]:
        """Each target that the goals need, with its commands."""
        first = [name for name in self._recipes if name[0] != "." and "%" not in name][:1]
        pending = [
            (goal, {}) for goal in goals or self._value(".DEFAULT_GOAL", {}).split() or first
        ]
        seen: set[str] = set()
        while pending and len(seen) < _MOST_TARGETS:
            target, inherited = pending.pop(0)
            if target in self._recipes and target not in seen:
                seen.add(target)
                recipe = self._recipes[target]
                own = {**inherited, **recipe.variables, "@": target}
                pending += ((each, own) for each in recipe.needs)
                yield target, [self._command(line, own) for line in recipe.lines]

    def _command(self, line: str, own: dict[str, str]) -> str:
        names = [name for name in sorted(self._exported) if name.isidentifier()]
        values = {name: self._value(name, own) for name in names}
        exports = "".join(
            f"{name}={shlex.quote(value)}\n" for name, value in values.items() if value
        )
        return exports + self._expanded(line, own).lstrip("@-+ \t")

    def _parse(self, text: str) -> None:
        current: list[Recipe] = []
        taken: list[bool] = []  # For each open condition, whether this branch is.
        text = re.sub(r"(?ms)^define .*?^endef", "", re.sub(r"\\\r?\n\s*", " ", text))
        for line in text.splitlines():
            word, _, rest = line.partition("#")[0].strip().partition(" ")
            if line.startswith(self._INDENT) and current:
                for recipe in current if all(taken) else ():
                    recipe.lines.append(line.strip())
            elif word in ("ifeq", "ifneq", "ifdef", "ifndef"):
                taken.append(self._holds(word, rest))
            elif word in ("else", "endif") and taken:
                was_taken = taken.pop()
                taken += [not was_taken] * (word == "else")
            elif word and all(taken):
                current = self._declare(f"{word} {rest}".strip())

    def _declare(self, line: str) -> list[Recipe]:
        """The recipes that the lines below it belong to."""
        word, _, rest = line.partition(" ")
        if assignment := re.fullmatch(_ASSIGNMENT, line):
            self._assign(assignment, self._variables)
        elif word == "export":
            self._exported.update(rest.split())
        elif word in ("include", "-include"):
            for name in self._expanded(rest, {}).split():
                self._includes += 1
                if self._includes <= _MOST_INCLUDES and ".env" not in name:
                    self._parse(self._read(os.path.join(self._folder, name)))
        elif ":" in line:
            return self._rule(*line.split(":", 1))
        return []

    def _rule(self, targets: str, rest: str) -> list[Recipe]:
        recipes = [
            self._recipes.setdefault(name, Recipe()) for name in self._expanded(targets, {}).split()
        ]
        needs, _, command = rest.lstrip(": ").partition(";")
        for recipe in recipes:
            if assignment := re.fullmatch(_ASSIGNMENT, needs):
                self._assign(assignment, recipe.variables)
            else:
                recipe.needs += self._expanded(needs, {}).split()
                recipe.lines += [command] * bool(command)
        return recipes

    def _assign(self, assignment: re.Match[str], variables: dict[str, str]) -> None:
        marker, name, operator, value = assignment.groups()
        if marker and marker.startswith("export"):
            self._exported.add(name)
        if operator == "+":
            value = f"{variables.get(name, '')} {value}"
        if operator != "?" or name not in variables:
            variables[name] = UNKNOWN if operator == "!" else value

    def _holds(self, keyword: str, condition: str) -> bool:
        if keyword.endswith("def"):
            return bool(self._value(condition, {})) == (keyword == "ifdef")
        first, _, second = self._expanded(condition, {}, "")[1:-1].partition(",")
        return (first.strip() == second.strip()) == (keyword == "ifeq")

    def _value(self, name: str, own: dict[str, str]) -> str:
        return self._expanded((self._variables | own | self._settings).get(name, ""), own)

    def _expanded(self, text: str, own: dict[str, str], missing: str | None = None) -> str:
        """A variable that the file does not set is left to the shell. A function is unknown."""
        known = self._variables | own | self._settings

        def value(found: re.Match[str]) -> str:
            name = "".join(filter(None, found.groups())).strip()
            if name in known:
                return known[name].replace("$$", "\0")
            if missing is not None and " " not in name:
                return missing
            return f"\0{name}" if name.isidentifier() else UNKNOWN

        text = text.replace("$$", "\0")
        for _ in range(8):
            text = re.sub(self._REFERENCE, value, text)[:_LONGEST]
        return text.replace("\0", "$")


class Justfile(Makefile):
    _REFERENCE = r"\{\{([^{}]*)\}\}"
    _INDENT = ("\t", " ")

    def _rule(self, targets: str, rest: str) -> list[Recipe]:
        """The words after its name are its parameters."""
        return super()._rule("".join(targets.lstrip("@").split()[:1]), rest)

    def _assign(self, assignment: re.Match[str], variables: dict[str, str]) -> None:
        super()._assign(assignment, variables)
        variables[assignment[2]] = variables[assignment[2]].strip("\"'")
