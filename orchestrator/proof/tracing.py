"""Follows a check through a checkpoint's scripts and recipes, with the hooks' reader of shell."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import Any, NamedTuple

from tree_sitter import Node

from ...hooks.effects.paths import UNKNOWN
from ...hooks.effects.world import PastLimit, World
from ...hooks.shell.grammar import text_of
from ...hooks.shell.options import Options
from ...hooks.shell.programs import handler_of
from ...hooks.shell.programs.recipes import Justfile, Makefile
from ...hooks.shell.scope import Scope
from ...hooks.shell.walker import Walker
from .names import is_named_as_check
from .trees import Tree

_ROOT = "/dev/null/tree"  # Nothing on the disk can be mistaken for a file of the checkpoint.
_FOLLOWED = ("wrappers", "project_tasks", "python", "scripts", "other_packages.java", "builtins")
_IDLE = r"true|:|echo|printf|set|sleep|cd|export|local|dirname|pwd|(?:exit|return)(?= 0$|$)"
_BUILDS = r"cc|gcc|[cg]\+\+|clang\S*|ld|ar|javac|mkdir|cp|mv|rm|ln|chmod|\S+ (?:build|install|sync)"
_WORKSPACES = r"turbo|lerna|nx|-r|-F|-w|--recursive|--filter.*|(?:--)?workspaces?(?:=.*)?"


class Command(NamedTuple):
    file: str  # The script or the file of recipes that it stands in. Empty for the check itself.
    words: tuple[str, ...]
    paths: tuple[str, ...]  # Its operands, read as paths from the root.

    @property
    def builds(self) -> bool:
        return bool(re.match(rf"(?:{_BUILDS})(?: |$)", " ".join(self.words)))


class _Files(World):
    """Offers the checkpoint's files as if the command had written them, so they are followed."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.written: Any = trace

    def write(self, effect: Any) -> None:
        pass

    def aside(self) -> Any:
        return nullcontext([])


class Trace(Walker):
    def __init__(self, check: str, tree: Tree) -> None:
        super().__init__()
        self.tree = tree
        self.commands: list[Command] = []  # Those that can fail, and start nothing that we follow.
        self.texts: list[tuple[str, str]] = []  # All the shell that it runs, each with its file.
        self.runs: dict[str, bool] = {}  # Each file, and whether only its output is looked at.
        self.scripts: set[str] = set()  # The names of the package scripts that it runs.
        self._file, self._is_examined, self._steps = "", False, 0
        scope = Scope(_Files(self), _ROOT)
        scope.exits_on_error = True  # So that a `cd` is taken to work.
        with suppress(PastLimit, RecursionError):
            self.script(check, scope)

    def get(self, path: str) -> str | None:
        """The text of a file that is about to be run."""
        name = _relative(path)
        if "*" in name:
            found = fnmatch.filter(self.tree.files, name)
            self.tree.load(found)
            self.runs |= dict.fromkeys(found, self._is_examined)
            return "".join(f"'{_ROOT}/{each}'\n" for each in found if each.endswith("sh"))
        beside = posixpath.join(posixpath.dirname(self._file), name)
        if not self.tree.entry(name) and not (
            name.endswith("sh") and self.tree.entry(name := beside)
        ):
            return None
        self.runs[name] = self.runs.get(name, True) and self._is_examined
        self._file, self._steps = name, self._steps + name.endswith("sh")
        is_program = re.search(r"\.(?:py|[cm]?[jt]s|rb|pl|php)$", name)
        return None if is_program and not is_named_as_check(name) else self.tree.text(name)

    def script(self, text: str, scope: Scope, stdin: Any = None) -> Any:
        self.texts.append((self._file, text))
        self.scripts.update(scope.arguments[:1])
        self._steps += 1
        return super().script(text, scope, stdin)

    def statement(self, node: Node, scope: Scope, stdin: Any, redirects: list[Node]) -> Any:
        outer = self._file, self._is_examined
        self._is_examined |= _is_examined(node, redirects)
        output = super().statement(node, scope, stdin, redirects)
        self._file, self._is_examined = outer
        return output

    def run(self, words: list[str], scope: Scope, stdin: Any) -> Any:
        if not words:
            return ""
        file, program, output = self._file, posixpath.basename(words[0]), None
        steps = self._steps = self._steps + 1
        handler = handler_of(program)
        scope.world.spend()
        if program in ("make", "gmake", "just"):
            self._make(program, words[1:], scope)
        elif handler.startswith(_FOLLOWED) or words[0] in scope.functions:
            output = super().run(words, scope, stdin)
            if "package" in handler or "tasks" in handler:
                self._workspaces(words, scope)
        elif self.tree.entry(_relative(scope.path(words[0]))) or re.search("/|sh$", words[0]):
            text = self.get(scope.path(words[0]))
            if (
                text
                and not re.match(r"#!.*(?:python|node|ruby|perl)", text)
                and re.search(r"(?:sh|/[^./]+)$", f"/{words[0]}")
            ):
                inner = scope.copy()
                inner.arguments = words
                self.script(text, inner, stdin)
        elif not handler and not re.match("shellcheck|shfmt", program):
            if self.tree.entry(_relative(module := scope.path(f"{words[0].replace('.', '/')}.py"))):
                self.run(["python", module], scope, stdin)  # It came after `python -m`.
            for word in (word for word in words[1:] if word.endswith(".sh")):
                self.run([word], scope, stdin)  # Under a wrapper that we do not know.
        self._file = file
        if self._steps == steps and not re.match(rf"(?:{_IDLE})(?: |$)", " ".join(words)):
            operands = (re.sub(r"::.*|\.\.\.$", "", word) for word in words[1:] if word[:1] != "-")
            paths = tuple(_relative(scope.path(word or ".")) for word in operands)
            self.commands.append(Command(file, (program, *words[1:]), paths))
        return output

    def _make(self, program: str, arguments: list[str], scope: Scope) -> None:
        options = Options(arguments, "-C --directory -f --file --justfile")
        scope = scope.copy()
        scope.move_to(scope.path(options.value("-C --directory") or "."))
        usual = (
            "justfile Justfile .justfile" if program == "just" else "GNUmakefile makefile Makefile"
        )
        names = options.values("-f --file --justfile") or usual.split()
        goals = [word for word in options.operands if not re.search(r"=|^\d+$", word)]
        settings = tuple(word for word in options.operands if "=" in word)
        for path in [each for each in map(scope.path, names) if self.tree.entry(_relative(each))][
            :1
        ]:
            files, readings = _recipes(self.tree, path, program == "just", settings)
            self.runs |= dict.fromkeys(files, False)
            for recipes in readings:
                for line in (line for _, lines in recipes.commands(goals) for line in lines):
                    self._file = _relative(path)
                    with scope.world:
                        self.script(line, scope.copy())

    def _workspaces(self, words: list[str], scope: Scope) -> None:
        """Of the packages of a monorepo, only one whose scripts changed can matter."""
        if any(re.fullmatch(_WORKSPACES, word) for word in words):
            for path in (path for path in self.tree.changed if path.endswith("/package.json")):
                folder = f"{_ROOT}/{posixpath.dirname(path)}"
                for name in (word for word in words[1:] if word[:1] != "-"):
                    super().run(["npm", "--prefix", folder, "run", name], scope, None)


@lru_cache(maxsize=8)
def _recipes(
    tree: Tree, path: str, is_just: bool, settings: tuple[str, ...]
) -> tuple[list[str], list[Makefile]]:
    """The files read. The environment may pick any branch, so one reading takes them all."""
    files: list[str] = []

    def read(name: str) -> str:
        files.append(_relative(name))
        return tree.text(files[-1])

    def read_all(name: str) -> str:
        return re.sub(r"(?m)^ *(?:ifn?def|ifn?eq|else|endif)\b.*", "", read(name))

    kind, given = Justfile if is_just else Makefile, dict(each.split("=", 1) for each in settings)
    readers = [read] if read(path) == read_all(path) else [read, read_all]
    return files, [kind(path, given, reader) for reader in readers]


def _relative(path: str) -> str:
    """What an unknown variable holds before a slash is nearly always the root."""
    return posixpath.normpath(path).rpartition(f"{UNKNOWN}/")[2].removeprefix(_ROOT).lstrip("/")


def _is_examined(node: Node, redirects: list[Node]) -> bool:
    """Whether what it prints is what counts, as with a program under test."""
    if node.type in ("command_substitution", "process_substitution"):
        return True
    if any(re.match(r"1?>+ *(?!/dev/|&|.*log\b)[^ >]", text_of(each)) for each in redirects):
        return True
    if redirects and node.parent and node.parent.type == "redirected_statement":
        node = node.parent
    pipe = node.next_sibling
    reader = pipe.next_sibling if pipe and pipe.type in ("|", "|&") else None
    return bool(reader) and not re.fullmatch(r"(?:tail|head|tee|cat)\b[^|]*", text_of(reader))
