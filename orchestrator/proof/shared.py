"""Files that hold both code and what judges it: manifests, and Rust with its inline tests."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from .reading import end_of, masked

SHARED = r"(?:^|/)(?:package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|vite\.config\.\w+)$|\.rs$"
Judging = Callable[[str], bool]  # Given a tool's name, or `scripts.NAME`.


def parts(path: str, text: str, judging: Judging) -> tuple[str, str]:
    """The code, and what judges it. Both serve to compare, and neither need be a valid file."""
    if path.endswith(".json"):
        code, judges = (json.dumps(each, indent=0) if each else "" for each in _keys(text, judging))
        return code, judges
    spans = _spans(path, text, judging)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = [text[start:end] for start, end in pairwise(edges)]
    return "".join(pieces[::2]), "\n".join(pieces[1::2])


def mixed(path: str, code_from: str, judges_from: str, judging: Judging) -> str:
    if path.endswith(".json"):
        code, judges = _keys(code_from, judging)[0], _keys(judges_from, judging)[1]
        for key, value in judges.items():
            group = code.setdefault("scripts", {}) if key.startswith("scripts.") else code
            group[key.removeprefix("scripts.")] = value
        indent = re.search(r"\n([ \t]+)", code_from)
        return json.dumps(code, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    places, spans = (_spans(path, text, judging) for text in (code_from, judges_from))
    pieces = [judges_from[start:end] for start, end in spans]
    if len(places) == len(pieces):  # In place, so that a formatter in the check finds no fault.
        for (start, end), piece in zip(places[::-1], pieces[::-1], strict=True):
            ending = "\n" * (code_from[end - 1] == "\n" != piece[-1])
            code_from = code_from[:start] + piece + ending + code_from[end:]
        return code_from
    code, judges = parts(path, code_from, judging)[0], "\n".join(pieces)
    if "vite.config" not in path:
        return f"{code.rstrip()}\n\n{judges}".strip() + "\n"
    if places:
        return code[: places[0][0]] + "test: {}" + code[places[0][0] :]
    return re.sub(
        r"(?:default|Config\(|exports =) *\{", lambda m: f"{m[0]}{judges},", code, count=1
    )


def _keys(text: str, judging: Judging) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        code = dict(json.loads(text))
        scripts = code["scripts"] = dict(code.get("scripts", {}))
    except (ValueError, TypeError):
        return {"": text} if text else {}, {}
    judges = {key: code.pop(key) for key in list(code) if judging(key.removesuffix("Config"))}
    names = [name for name in scripts if judging(f"scripts.{name}")]
    return code, judges | {f"scripts.{name}": scripts.pop(name) for name in names}


def _spans(path: str, text: str, judging: Judging) -> list[tuple[int, int]]:
    if path.endswith(".rs"):
        code = masked(path, text)
        marks = r"#\[(?:cfg\((?:all\()?test\b|[\w:]*test\b).*?\]"
        items = rf"(?m)^(?:#\[.*\]\s*\n)*{marks}(?:\s*#\[.*\])*\s*"
        spans = [(m.start(), end_of(code, m.end())) for m in re.finditer(items, code)]
        return [span for at, span in enumerate(spans) if all(span[0] >= e for _, e in spans[:at])]
    if "vite.config" in path:
        code = masked(path, text)
        found = re.search(r"\btest: *\{", code)
        return [(found.start(), end_of(code, found.end() - 1, closing=True))] if found else []
    sections = re.finditer(r"(?ms)^\[+(?:tool[.:])?([\w-]+)[^\n]*\].*?(?=^\[+[a-z]|\Z)", text)
    return [each.span() for each in sections if judging(each[1])]
