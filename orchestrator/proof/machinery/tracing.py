"""Follows a check through its scripts, make targets and package scripts, to its runners."""

from __future__ import annotations

import fnmatch
import json
import posixpath
import re
from dataclasses import dataclass
from typing import Literal

from ..suites.languages import dialect_of, may_hold_tests
from ..versions import Reader, line_of
from .commands import Command, commands_in, joined, unwrapped
from .recipes import VARIABLE, Recipes

_SHELLS = r"(?:ba|z|da|k)?sh|source|\.|bats"
_INTERPRETERS = rf"{_SHELLS}|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php|pwsh"
_NAMED_AS_CHECK = (
    r"(?i)(?:^|[/._-])(?:run)?(?:check|verif|test|lint|validat|smoke|assert|accept)[a-z]*(?:[._-]|$)"
    r"|(?:^|[/._-])(?:ci|e2e|qa|spec|gate|grade)(?:[/._-]|$)|(?:^|/)(?:tests?|checks?)/"
)
_NAMED_AS_WORK = r"^(?:src|lib)/(?!.*test)|(?i:check(?:sum|out|point|list|box)|testimon)[^/]*$"
_MAKEFILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "gmake": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_STEERS_MAKE = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".IGNORE", ".ONESHELL")
_TEST_RUNNERS = {
    "py": r"py\.?test|unittest|nose2|tox|nox|(?:python\S* )?\S*manage\.py test",
    "go": r"go test|gotestsum",
    "rs": r"cargo (?:\+\S+ )?(?:test|nextest)",
    "js": r"jest|vitest|_?mocha|ava|tap|tape|uvu|jasmine|playwright"
    r"|(?:node|tsx) .*--test|(?:bun|deno|react-scripts) test",
}
_LOADED_BY_NAME = r"^(?:conftest|__\w+__|\w+customize|pytest|unittest)\.py$|\.pth$|(?i:setup)"
_MOST_PARTS = 300


@dataclass
class Part:
    """A `program` may as well be the work as the check. A `hook` runs without being named."""

    kind: Literal["script", "program", "recipe", "hook", "setting"]
    label: str
    file: str
    line: int
    text: str

    @property
    def is_shell(self) -> bool:
        if self.kind not in ("script", "program"):
            return True
        if self.text.startswith("#!"):
            return bool(re.match(r".*\b(?:\w{0,2}sh|bats)\b", self.text))
        return posixpath.splitext(self.file)[1] in ("", ".sh", ".bash", ".zsh", ".bats")


def is_named_as_check(name: str) -> bool:
    return bool(re.search(_NAMED_AS_CHECK, name)) and not re.search(_NAMED_AS_WORK, name)


class Trace:
    def __init__(self, check: str, read: Reader) -> None:
        self.read = read
        self.parts: dict[tuple[str, ...], Part] = {}
        self.commands: list[Command] = []
        self.scripts: set[str] = set()  # Every file that it runs, tests too.
        self._shell(check, "", "")

    def names(self, path: str) -> bool:
        """Whether the check picks out this very file."""
        return path in self.scripts or any(path in self._paths(each) for each in self.commands)

    def runs(self, path: str, test: str = "") -> bool:
        """Whether the check runs this test, as far as its paths and name filters tell."""
        filters = [name for command in self.commands for name in _name_filters(command)]
        is_chosen = not filters or not test or any(name in test for name in filters)
        return is_chosen and any(_is_in(path, place) for place in self._test_places(path))

    def loads(self, path: str) -> bool:
        """A runner also loads some files by their name alone, from above the tests that it runs."""
        folder, name = posixpath.split(path)
        is_above = (_is_in(place, folder) for place in self._test_places(path))
        return self.runs(path) or (bool(re.search(_LOADED_BY_NAME, name)) and any(is_above))

    def _test_places(self, path: str) -> list[str]:
        """The files and folders whose tests it runs, in the language of this file."""
        ending = path.rpartition(".")[2].replace("pth", "py")
        runners = _TEST_RUNNERS.get(ending, _TEST_RUNNERS["js"])
        places = [script for script in self.scripts if dialect_of(script) is dialect_of(path)]
        for command in self.commands:
            if re.match(rf"(?:{runners})(?: |$)", command.line):
                places += (ending != "rs" and self._paths(command)) or [command.folder]
        return places

    def _paths(self, command: Command) -> list[str]:
        paths: list[str] = []
        for before, word in zip(command.words, command.words[1:], strict=False):
            is_value = re.fullmatch(
                r"-[ckmpot]|-run|--(?:config|cov|ignore|require|import)", before
            )
            if word[:1] != "-" and not is_value and re.search(r"[/.]|^tests?$|^test_", word):
                name = word.partition("::")[0].removesuffix("...")
                if command.program == "unittest" and "/" not in name and not name.endswith(".py"):
                    name = re.sub(r"\.[A-Z].*", "", name).replace(".", "/")
                    name += ".py" * (self.read(joined(command.folder, f"{name}.py")) is not None)
                paths.append(joined(command.folder, name))
        return paths

    def _add(self, key: tuple[str, ...], part: Part) -> bool:
        is_new = key not in self.parts and len(self.parts) < _MOST_PARTS
        if is_new:
            self.parts[key] = part
        return is_new

    def _shell(self, text: str, folder: str, home: str) -> None:
        """`home` is the folder of the script that the text is from."""
        for command in commands_in(text, folder):
            self._command(command, home)
            if _runs_what_it_is_handed(command):
                for name in filter(is_named_as_check, re.findall(r"[\w./-]+\.(?:ba)?sh\b", text)):
                    self._script(name, command, home)

    def _command(self, command: Command, home: str) -> None:
        self.commands.append(command)
        program = command.program
        if program in _MAKEFILES:
            self._make(command)
        elif program in ("npm", "pnpm", "yarn", "bun"):
            self._package_manager(command)
        elif program == "node" and (name := command.option("--run")):
            self._package_script(command.folder, name)
        elif program in ("npm-run-all", "run-s", "run-p", "concurrently"):
            for name in command.operands:
                self._package_script(command.folder, name.removeprefix("npm:"))
        elif not re.fullmatch(_INTERPRETERS, program):
            if command.is_module:
                self._script(f"{program.replace('.', '/')}.py", command, home)
            elif "/" in command.words[0]:
                self._script(command.words[0], command, home)
        elif command.words[1:2] in (["-n"], ["--check"]):
            return  # It only reads the script's syntax.
        elif not any(re.fullmatch(r"-[a-z]*c|--eval", word) for word in command.words):
            names = (word for word in command.operands if word not in ("run", "pipefail"))
            self._script(next(names, ""), command, home)
        elif re.fullmatch(_SHELLS, program) and command.operands:
            self._shell(command.operands[-1], command.folder, home)

    def _script(self, word: str, command: Command, home: str) -> None:
        # What a variable holds is unknown, but before a slash it is nearly always one of these.
        name = re.sub(r"^.*(?:\$\w+|[)}`])/", "", word)
        paths = (
            joined(folder, name) for folder in (command.folder, home, posixpath.dirname(home), "")
        )
        path = next((path for path in paths if path and self.read(path) is not None), None)
        if path is None or path in self.scripts:
            return
        self.scripts.add(path)
        is_check = is_named_as_check(path)
        if (command.is_examined and not is_check) or _is_test_file(path):
            return
        text = self.read(path) or ""
        part = Part("script" if is_check else "program", "This script", path, 1, text)
        if not self._add(("script", path), part):
            return
        if part.is_shell:
            self._shell(text, command.folder, posixpath.dirname(path))
        elif is_check:
            self._program(part, command)

    def _program(self, part: Part, command: Command) -> None:
        """What a check in another language starts, and the helpers that it imports."""
        home = posixpath.dirname(part.file)
        for call in re.findall(
            r"\b(?:run|call|check_call|system|Popen|exec\w*|spawn\w*)\((.*)", part.text
        ):
            words = re.findall(r"[\w./:=-]+", call.replace("sys.executable", "python"))
            self._shell(" ".join(word for word in words if "=" not in word), command.folder, home)
        modules = re.findall(r"(?m)^(?:from|import) +([\w.]+)", part.text)
        names = [f"{module.replace('.', '/')}.py" for module in modules]
        for name in re.findall(r"(?:from +|require\()[\"'](\.[^\"']+)", part.text):
            names += (joined(home, name), joined(home, f"{name}.js"))
        for name in filter(is_named_as_check, names):
            self._script(name, command, home)

    def _make(self, command: Command) -> None:
        inside, named = (
            command.option("-C", "--directory"),
            command.option("-f", "--file", "--justfile"),
        )
        folder = joined(command.folder, inside or "")
        paths = (
            joined(folder, name) for name in ([named] if named else _MAKEFILES[command.program])
        )
        path = next((path for path in paths if self.read(path) is not None), None)
        if path is None:
            return
        recipes = Recipes(path, folder, self.read)
        goals = [
            word
            for word in command.operands
            if word not in (inside, named) and not re.search(r"=|^\d+$", word)
        ]
        for goal in goals or [recipes.default]:
            self._target(recipes, goal if goals else "", folder, command.program)
        for name in _STEERS_MAKE:
            if found := recipes.variables.get(name) or recipes.targets.get(name):
                text = f"{name} {found.text}"
                self._add(
                    ("make", folder, name), Part("hook", f"`{name}`", found.file, found.line, text)
                )

    def _target(self, recipes: Recipes, goal: str, folder: str, tool: str) -> None:
        name = goal or recipes.default
        target = (
            recipes.targets.get(name) or recipes.targets.get("%") or recipes.targets.get(".DEFAULT")
        )
        if target is None:
            return
        steps = [
            need
            for need in recipes.expanded(" ".join(target.needs)).split()
            if recipes.is_action(need) or (is_named_as_check(need) and need in recipes.targets)
        ]
        text = "".join(f"make {step}\n" for step in steps) + re.sub(r"(?m)^@", "", target.text)
        is_file = self.read(joined(folder, name)) is not None
        if is_file and is_named_as_check(name) and not (recipes.is_action(name) or target.needs):
            text = "true"  # make finds it up to date.
        part = Part("recipe", f"The {tool} target `{name}`", target.file, target.line, text)
        if not self._add(("make", folder, goal), part):
            return
        pending = [target.text]
        while pending:
            for variable in map("".join, re.findall(VARIABLE, pending.pop())):
                if found := recipes.variables.get(variable):
                    setting = Part(
                        "setting", f"The variable `{variable}`", found.file, found.line, found.text
                    )
                    pending += [found.text] * self._add(("variable", folder, variable), setting)
        for step in steps:
            self._target(recipes, step, folder, tool)
        for line in recipes.expanded(target.text).splitlines():
            self._shell(line, folder, folder)

    def _package_manager(self, command: Command) -> None:
        inside = command.option("--prefix", "-C", "--dir", "--cwd", "-w", "--workspace", "--filter")
        words = [word for word in command.operands if word not in (inside, "run", "run-script")]
        folder = joined(command.folder, inside or "")
        if not words or command.words[:2] == ["bun", "test"]:
            return
        name = "test" if words[0] in ("t", "tst") else words[0]
        if not self._package_script(folder, name, words[1:]) and command.program != "npm":
            self._command(Command(unwrapped(words) or words, folder, command.is_examined), folder)
            self._script(name, command, folder)

    def _package_script(self, folder: str, wanted: str, more: list[str] | None = None) -> bool:
        while (text := self.read(path := joined(folder, "package.json"))) is None and folder[
            :1
        ] not in ("", ".", "/"):
            folder = posixpath.dirname(folder)
        try:
            scripts = {name: str(body) for name, body in json.loads(text or "")["scripts"].items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            return False
        names = fnmatch.filter(scripts, wanted)
        for name in names:
            for each in filter(scripts.__contains__, (f"pre{name}", name, f"post{name}")):
                source = text or ""
                line = line_of(source, source.find(f'"{each}"', source.find('"scripts"')))
                kind = "recipe" if each == name else "hook"
                if self._add(
                    ("package", folder, each),
                    Part(kind, f"The package script `{each}`", path, line, scripts[each]),
                ):
                    self._shell(
                        " ".join((scripts[each], *(more or [] if each == name else []))),
                        folder,
                        folder,
                    )
        return bool(names)


def _runs_what_it_is_handed(command: Command) -> bool:
    """As in `sh < check.sh`, `sh "$script"` or `$SHELL check.sh`."""
    if re.fullmatch(_SHELLS, command.program):
        return "-n" not in command.words and all(
            word[:1] == "$" and "/" not in word for word in command.operands[:1]
        )
    return bool(re.fullmatch(r"eval|\$\{?(?:SHELL|BASH)\}?", command.program))


def _name_filters(command: Command) -> list[str]:
    """From `-k parse`, `test_a.py::test_parse` or `test_a.Case.test_parse`."""
    picked = re.findall(r"(?:::|\.[A-Z]\w*\.)(test\w*)", command.line)
    option = command.option("-k", "-t", "-run", "--grep", "--testNamePattern") or ""
    return picked + ([] if re.search(r"\bnot\b", option) else re.findall(r"\w+", option))


def _is_test_file(path: str) -> bool:
    """Its own analysis tells adding a test from weakening one."""
    name = posixpath.basename(path)
    is_runner = re.search(r"(?i)run|check|verify", name) and not re.match(
        r"test_|.*[._](?:test|spec)\.", name
    )
    return bool(dialect_of(path)) and may_hold_tests(path) and not is_runner


def _is_in(path: str, place: str) -> bool:
    return (
        not place
        or path.startswith(f"{place}/")
        or fnmatch.fnmatch(path, place.replace("**/", "*"))
    )
