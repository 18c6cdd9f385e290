"""tree-sitter's Bash grammar, and repairs for the valid shell that it trips over."""

from __future__ import annotations

import os
import re
import sys

from .scope import HEREDOC

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tree_sitter import Node

    from .scope import Heredoc


def _compiled_part(package: str) -> Any:
    """The packages' Python halves only re-export this, and take longer to import than we run."""
    name = f"{package}._binding"
    if name in sys.modules:
        return sys.modules[name]
    folders = [os.path.join(folder, package) for folder in sys.path]
    spec = next(filter(None, (finder.find_spec(name, folders) for finder in sys.meta_path)), None)
    if not (spec and spec.loader and (module := spec.loader.create_module(spec))):
        return __import__(package)
    spec.loader.exec_module(module)
    return module


_tree_sitter = _compiled_part("tree_sitter")
_PARSER = _tree_sitter.Parser(_tree_sitter.Language(_compiled_part("tree_sitter_bash").language()))
_REPAIRS = (
    # `cmd > file <<< text`, with the two changed round.
    (rb"(\d?>>? *[^\s<>;&|]+) +(<<< *(?:\"[^\"]*\"|'[^']*'|[^\s;&|]+))", rb"\2 \1"),
    (rb"<>", rb">>"),
    (rb"([\w*?\]])\([ND./@^om]{1,6}\)(?=[\s;|&]|$)", rb"\1"),  # zsh qualifies a glob: `**/x(N)`.
)


def parse(command: str, heredocs: list[Heredoc]) -> Node:
    """Each heredoc is added to `heredocs`, and a marker with its index takes its place."""
    if "<<" not in command:
        return _parse(command)
    from .heredocs import lifted

    only_text: set[int] = set()
    for _ in range(5):
        source, found = lifted(command.replace(HEREDOC, " "), only_text, len(heredocs))
        root = _parse(source)
        markers = re.finditer(f"<{HEREDOC}".encode(), root.text or b"")
        nodes = (
            root.descendant_for_byte_range(at := root.start_byte + m.start(), at + 1)
            for m in markers
        )
        in_text = {
            heredoc.origin
            for heredoc, node in zip(found, nodes, strict=False)
            if not (node and node.parent and node.parent.type in ("file_redirect", "ERROR"))
        }
        if not in_text:
            heredocs += found
            return root
        only_text |= in_text
    return _parse(command)


def _parse(command: str) -> Node:
    # The grammar joins a line that starts with a backslash to the line before.
    source = command.replace("\n\\", "\n \\").encode(errors="replace")
    root = _PARSER.parse(source).root_node
    for pattern, replacement in _REPAIRS if root.has_error and len(source) < 20_000 else ():
        source = re.sub(pattern, replacement, source)
        if not (repaired := _PARSER.parse(source).root_node).has_error:
            return repaired
    return root


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
