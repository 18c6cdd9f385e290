"""JSON text to a tree. libyaml will not do: it rejects the escapes that JSON uses for emoji."""

from __future__ import annotations

import json
import re

from .model import BadSyntax, too_deep
from .tree import Node, TreeBuilder

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:"\[\]{}]+')
_VISIBLE = re.compile(r"\S")


def parse_json(text: str) -> Node:
    """One value, or the list of values in JSON Lines."""
    _check_syntax(text)
    # `json` knows no lines and rewrites numbers (1.10), so the checked text is walked again.
    builder = TreeBuilder(merge_keys=False)
    line = 1
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            builder.open(token == "{", line)
        elif token in ("}", "]"):
            builder.close()
        else:
            quoted = token.startswith('"')
            value = json.loads(token) if quoted else token
            builder.add(Node(value, line, bare=not quoted, size=len(value)))
    return builder.roots[0] if len(builder.roots) == 1 else Node(builder.roots, 1)


def _check_syntax(text: str) -> None:
    decoder = json.JSONDecoder(parse_int=str, object_pairs_hook=len)
    end = 0
    while start := _VISIBLE.search(text, end):
        try:
            _, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            cause = f"this is not valid JSON ({error.msg}: column {error.colno})."
            if text.startswith("/", error.pos) or text[: error.pos + 1].rstrip("]} \n").endswith(
                ","
            ):
                cause += " JSON allows no comments and no trailing commas."
            raise BadSyntax(cause, error.lineno) from None
        except RecursionError:
            raise too_deep(text.count("\n", 0, start.start()) + 1) from None
