"""Source code as trees, and as tokens that no formatter changes."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

Tokens = tuple[str, ...]

_GRAMMARS = {
    "python": ("tree_sitter_python", "language"),
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),  # It reads JavaScript too.
    "go": ("tree_sitter_go", "language"),
    "rust": ("tree_sitter_rust", "language"),
}
_STRINGS = {
    *("string", "concatenated_string", "template_string", "string_literal"),
    *("raw_string_literal", "interpreted_string_literal"),
}
_NUMBERS = {"integer", "float", "number", "integer_literal", "float_literal", "int_literal"}
_LAYOUT = {
    *("(", ")", ",", ";", "\n", "line_continuation", "comment", "line_comment", "block_comment"),
    *("type_annotation", "type_arguments", "await"),
}
_MEMBERS = ("attribute", "member_expression", "selector_expression")
_CONSTANTS = {"True", "False", "None", "true", "false", "null", "undefined", "nil"}


def parse(grammar: str, text: str) -> Node:
    source = text.replace("\r\n", "\n").encode(errors="replace")
    return Parser(_language(grammar)).parse(source).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra] if node else []


def line(node: Node) -> int:
    return node.start_point.row + 1


def callee(node: Node) -> str:
    """The dotted name that a call calls, with `()` for each call inside it. Else empty."""
    if node.type not in ("call", "call_expression"):
        return ""
    names: list[str] = []
    target = field(node, "function")
    while target and target.type in (*_MEMBERS, node.type):
        names.append("()" if target.type == node.type else f".{text_of(target.children[-1])}")
        target = target.children[0]
    return "".join((text_of(target)[:80], *reversed(names)))


def arguments(call: Node) -> list[Node]:
    listed = field(call, "arguments")
    return [listed] if listed and listed.type == "template_string" else parts(listed)


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += reversed(each.named_children)


def tokens(*nodes: Node | None) -> Tokens:
    """Without layout, comments, brackets that only group, or the style of quotes and numbers."""
    found: list[str] = []
    pending = [node for node in reversed(nodes) if node]
    while pending:
        node = pending.pop()
        if node.type in _LAYOUT and (node.type != "await" or not node.is_named):
            continue
        if template := _template(node):
            found.append(template[0])
            pending += reversed(template[1])
        elif node.type in _STRINGS:
            found.append(_string(node))
        elif node.type in _NUMBERS:
            found.append(_number(text_of(node)))
        elif node.type in ("as_expression", "non_null_expression", "satisfies_expression"):
            pending.append(node.children[0])
        elif node.type == "property_identifier" and node.parent and node.parent.type == "pair":
            found.append(f'"{text_of(node)}')
        elif node.child_count:
            pending += reversed(node.children)
        elif not node.is_missing:
            found.append(text_of(node))
    return tuple(found)


def is_literal(token: str) -> bool:
    return token[:1] == '"' or token[:1].isdigit() or token in _CONSTANTS


def is_name(token: str) -> bool:
    return token.isidentifier() and token not in _CONSTANTS


def is_constant(value: Tokens) -> bool:
    return not any(is_name(token) and token != "vec" for token in value)


@cache
def _language(grammar: str) -> Language:
    module, function = _GRAMMARS[grammar]
    return Language(getattr(importlib.import_module(module), function)())


def _template(node: Node) -> tuple[str, list[Node]] | None:
    """Python's three ways to format a string, as one: the text, and the values that go in."""
    if node.type == "string":
        values = [each.children[1] for each in node.children if each.type == "interpolation"]
        text, holes = node, r"\{[^{}]*\}"
    elif node.type == "call" and text_of(field(node.children[0], "attribute")) == "format":
        values, text, holes = arguments(node), node.children[0].children[0], r"\{[^{}]*\}"
    elif node.type == "binary_operator" and node.children[1].type == "%":
        values, text, holes = node.children[2:], node.children[0], r"%[srd]"
    else:
        return None
    return (
        (re.sub(holes, "{}", _string(text)), values) if values and text.type in _STRINGS else None
    )


def _string(node: Node) -> str:
    if node.type == "concatenated_string":
        return '"' + "".join(_string(part)[1:] for part in parts(node))
    quoted = re.fullmatch(r"(?s)\w*#*(\"\"\"|'''|[\"'`])(.*)\1#*", text_of(node))
    content = re.sub(
        r"\\?['\"]|\\(?=\\)", lambda found: "'" * (found[0] != "\\"), quoted[2] if quoted else ""
    )
    return '"' + re.sub(r"\n[ \t]+", "\n", content)  # A moved test indents its long strings anew.


def _number(text: str) -> str:
    plain = text.lower().replace("_", "")
    return repr(float(plain)) if re.fullmatch(r"\d+\.\d*|\.\d+", plain) else plain
