"""The programs that a piece of shell starts, without what only wraps them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from ....hooks.shell import grammar
from ....hooks.shell.grammar import text_of
from ..strict import PASSES_TEXT_ON, program_of

_WRAPPERS = (
    r"(?:env|time|timeout|nice|nohup|exec|command|sudo|xargs|xvfb-run|cross-env|dotenv|npx|bunx|uvx"
    r"|c8|nyc|(?:uv|poetry|pipenv|pdm|hatch|rye|pixi|coverage|conda) run"
    r"|(?:npm|pnpm|yarn|bundle) (?:exec|dlx)|python[\d.]*(?: -\w)* -m)(?= )"
)
_TAKES_VALUE = r"--(?:with|extra|group|python|project|package|source|env-file)|-[un]"


@dataclass
class Command:
    words: list[str]
    folder: str  # From the root of the checkout.
    is_examined: bool  # Its output is judged by another command, and not its exit code.
    is_module: bool = False  # As in `python -m tools.check`.

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    @property
    def line(self) -> str:
        return " ".join((self.program, *self.words[1:]))

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]

    def option(self, *names: str) -> str | None:
        for word, following in zip(self.words, [*self.words[1:], None], strict=True):
            name, equals, value = word.partition("=")
            if name in names:
                return value if equals else following
        return None


def commands_in(script: str, folder: str) -> Iterator[Command]:
    pending = [(grammar.parse(script, []), [folder])]
    while pending:
        node, here = pending.pop()
        here = here.copy() if node.type in ("subshell", "command_substitution") else here
        pending += ((child, here) for child in reversed(node.named_children))
        words = _words(node) if node.type == "command" else []
        if words[:1] in (["cd"], ["pushd"]) and not re.search(r"[$`~]", words[-1]):
            here[0] = joined(here[0], words[-1])
        elif inner := unwrapped(words):
            yield Command(inner, here[0], _is_examined(node), "-m" in words[: -len(inner)])


def shell_tokens(script: str) -> list[tuple[str, int]]:
    """Each word and operator with its line. Comments and layout are left out."""
    found: list[tuple[str, int]] = []
    heredocs = []
    pending = [grammar.parse(script.replace("\r\n", "\n"), heredocs)]
    while pending:
        node = pending.pop()
        if node.child_count and node.type != "string":
            pending += reversed(node.children)
        elif node.type not in ("comment", "program"):
            found.append((text_of(node).strip("\"'"), node.start_point.row + 1))
    return found + [(each.body, script.count("\n", 0, each.origin) + 1) for each in heredocs]


def unwrapped(words: list[str]) -> list[str]:
    while words:
        line = " ".join((posixpath.basename(words[0]), *words[1:]))
        if not (wrapper := re.match(_WRAPPERS, line)):
            break
        words = words[len(wrapper[0].split()) :]
        while words and re.match(r"-|\w+=|[\d.]+[smh]?$", words[0]):
            words = words[2 if re.fullmatch(_TAKES_VALUE, words[0]) else 1 :]
    return words


def joined(folder: str, path: str) -> str:
    """From the root of the checkout, which is the empty path."""
    path = posixpath.normpath(posixpath.join(folder, path))
    return "" if path == "." else path


def _words(command: Node) -> list[str]:
    nodes = (*command.children_by_field_name("name"), *command.children_by_field_name("argument"))
    texts = (text_of(node) for node in nodes)
    return [
        text[1:-1] if re.fullmatch(r"(?s)'[^']*'|\"[^\"]*\"", text) else re.sub("[\"']", "", text)
        for text in texts
    ]


def _is_examined(node: Node) -> bool:
    while parent := node.parent:
        if parent.type in ("command_substitution", "process_substitution"):
            return True
        later = node.next_named_sibling if parent.type == "pipeline" else None
        if later and program_of(later) not in PASSES_TEXT_ON:
            return True
        node = parent
    return False
