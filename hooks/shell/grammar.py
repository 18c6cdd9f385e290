"""tree-sitter's Bash grammar, and repairs for the valid shell that it trips over."""

from __future__ import annotations

import os
import re
import sys
from importlib.machinery import ExtensionFileLoader, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tree_sitter import Node


def _compiled_part(package: str) -> Any:
    """The packages' Python halves only re-export this, and take longer to import than we run."""
    name = f"{package}._binding"
    if name in sys.modules:
        return sys.modules[name]
    spec = PathFinder.find_spec(name, [os.path.join(folder, package) for folder in sys.path])
    if spec is None or not isinstance(spec.loader, ExtensionFileLoader):
        return __import__(package)
    module = spec.loader.create_module(spec)
    spec.loader.exec_module(module)
    return module


_tree_sitter = _compiled_part("tree_sitter")
_PARSER = _tree_sitter.Parser(_tree_sitter.Language(_compiled_part("tree_sitter_bash").language()))
_REPAIRS = (
    # `cat <<E; cmd`. With `&&` it parses, and the same commands run.
    (
        rb"(?m)((?<!<)<<-? *['\"\\]?\w+['\"]?[^;\n]*);(?= *[^\s;])(.*)$",
        lambda found: found[1] + b" &&" + found[2].replace(b";", b" &&"),
    ),
    # `cmd > file <<< text`, with the two changed round.
    (rb"(\d?>>? *[^\s<>;&|]+) +(<<< *(?:\"[^\"]*\"|'[^']*'|[^\s;&|]+))", rb"\2 \1"),
    (rb"<>", rb">>"),
)


def parse(command: str) -> Node:
    source = command.encode(errors="replace")
    root = _PARSER.parse(source).root_node
    for pattern, replacement in _REPAIRS if root.has_error and len(source) < 100_000 else ():
        source = re.sub(pattern, replacement, source)
        if not (repaired := _PARSER.parse(source).root_node).has_error:
            return repaired
    return root


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
