"""From the syntax of a word to the text that a program would be given."""

from __future__ import annotations

import re

from ..effects.paths import UNKNOWN, wildcard
from ..effects.world import LONGEST_VALUE
from .expansion import EMPTY, from_variable, quoted, unquoted, with_home, words_of
from .grammar import parse, text_of
from .scope import UNSET, Scope, printed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from tree_sitter import Node

    from .scope import Output

_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_IN_HEREDOC = (
    r"(?s)\\[$`\\]|\$\((?>(?:[^()]++|\((?>(?:[^()]++|\([^()]*+\))*)\))*)\)"
    r"|`[^`]*+`|\$\{[^{}]*+\}|\$\w+"
)


class Words:
    """`substitute` walks the commands inside a `$(...)`, and gives their output."""

    def __init__(self, substitute: Callable[[Node, Scope], Output]) -> None:
        self._substitute = substitute

    def expand(self, nodes: list[Node], scope: Scope) -> list[str]:
        texts: list[str] = []
        for index, node in enumerate(nodes):
            text = self._text(node, scope)
            if index and _is_one_word(nodes[index - 1], node):
                texts[-1] += text
            else:
                texts.append(text)
        return [word for text in texts for word in words_of(text, scope)]

    def value(self, node: Node | None, scope: Scope) -> str:
        """As on the right of an assignment: not split, and not globbed."""
        return unquoted(with_home(self._text(node, scope), scope)) if node else ""

    def heredoc(self, body: str, scope: Scope) -> str:
        if "$" not in body and "`" not in body:
            return body

        known: dict[str, str] = {}

        def expanded(found: re.Match[str]) -> str:
            if found[0][0] == "\\":
                return found[0][1]
            if found[0][1:].isidentifier():
                return scope.value(found[0][1:])
            if found[0] not in known:
                node = parse(f"x={found[0]}", scope.heredocs).named_children[0]
                known[found[0]] = self.value(node.child_by_field_name("value") or node, scope)
            return known[found[0]]

        return re.sub(_IN_HEREDOC, expanded, body)

    def _text(self, node: Node, scope: Scope) -> str:
        kind = node.type
        if kind in _EXPANSIONS:
            return from_variable(" ".join(self._values(node, scope)))
        if kind == "raw_string":
            return quoted(text_of(node)[1:-1])
        if kind == "ansi_c_string":
            return quoted(unescaped(text_of(node)[2:-1]))
        if kind == "string":
            return self._string(node, scope)
        if kind in ("process_substitution", "subshell"):  # The latter after `time`.
            path = f"/dev/fd/{len(scope.world.written) + 63}"
            scope.world.written[path] = printed(self._substitute(node, scope))
            return path
        if node.named_child_count and kind != "brace_expression":
            if kind in ("concatenation", "command_name"):
                return _bounded("".join(self._text(child, scope) for child in node.children))
            with scope.world:
                return _bounded("".join(self._text(child, scope) for child in node.children))
        text = text_of(node)
        if "\\" in text:
            return re.sub(r"(?s)\\(.)", lambda found: quoted(found[1]) * (found[1] != "\n"), text)
        return text

    def _string(self, node: Node, scope: Scope) -> str:
        source, position, pieces = node.text or b"", 1, list[str]()
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar can count the spaces before an expansion as a part of it.
                start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
                pieces.append(_literal(source[position:start]))
                pieces.append(" ".join(map(quoted, self._values(child, scope))))
                position = child.end_byte - node.start_byte
        return _bounded("".join((*pieces, _literal(source[position:-1])))) or EMPTY * (not pieces)

    def _values(self, node: Node, scope: Scope) -> list[str]:
        if node.type == "command_substitution":
            output = printed(self._substitute(node, scope))
            return [UNKNOWN if output is None else output.rstrip("\n")]
        text = text_of(node).strip()
        if node.type == "simple_expansion":
            return scope.values(text[1:]) if text == "$@" else [scope.value(text[1:])]
        with scope.world:
            inner = [self.value(child, scope) for child in node.named_children]
        if indirect := re.fullmatch(r"\$\{!(\w+)(?::?-.*)?\}", text):
            return [scope.value(scope.value(indirect[1]))]
        found = re.match(r"\$\{(\w+|[@*])(?:\[([@*]|\d{1,4})\])?(:?[-=+?]|##?|%%?|\})", text)
        if not found:
            return [UNKNOWN]
        name, index, operator = found.groups()
        values = scope.values(name)
        if (index or name) in "@*":
            return values
        value = "".join(values[int(index or 0) :][:1])
        return [_operated(value, operator.lstrip(":"), "".join(inner[1:]))]


def unescaped(text: str) -> str:
    """Backslash escapes, as `$'...'`, `printf` and `echo -e` read them."""

    def character(found: re.Match[str]) -> str:
        escape = found[1]
        if len(escape) > 1:
            return chr(int(escape[1:], 16) if escape[0] == "x" else int(escape, 8))
        return {"n": "\n", "t": "\t", "r": "\r", "0": "\n"}.get(escape, escape)

    return re.sub(r"\\(x[0-9a-fA-F]{2}|[0-7]{3}|[ntr0\\'\"])", character, text)


def _operated(value: str, operator: str, operand: str) -> str:
    is_empty = value in ("", UNSET)
    if operator in "-=":
        return operand if is_empty else value
    if operator == "+":
        return "" if is_empty else operand
    if operator == "?" and is_empty:
        return UNKNOWN  # The shell would stop here, so it is never empty.
    if operator[0] not in "#%" or len(value) > 1000:
        return value
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut = size if operator[0] == "#" else len(value) - size
        dropped, kept = (value[:cut], value[cut:])[:: 1 if operator[0] == "#" else -1]
        if wildcard(dropped, operand):
            return kept
    return value


def _literal(source: bytes) -> str:
    text = source.decode(errors="replace")
    if "\\" in text:
        text = re.sub(r'\\([$`"\\])|\\\n', lambda found: found[1] or "", text)
    return quoted(text) if text else ""


def _bounded(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else UNKNOWN


def _is_one_word(first: Node, second: Node) -> bool:
    """The grammar splits a word at a backslash-newline, and at some other places."""
    gap = second.start_byte - first.end_byte
    if gap != 2 or not (parent := second.parent) or parent.start_byte > first.end_byte:
        return gap == 0
    start = first.end_byte - parent.start_byte
    return (parent.text or b"")[start : start + 2] == b"\\\n"
