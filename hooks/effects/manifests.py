"""The packages that a manifest declares."""

from __future__ import annotations

import json
import os
import re

from .package_names import javascript_package, python_package

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Package = tuple[str, str]  # A name, and the versions that are asked for.

_ECOSYSTEMS = {
    "package.json": "npm",
    "pyproject.toml": "pypi",
    "Pipfile": "pypi",
    "Cargo.toml": "cargo",
    "go.mod": "go",
}
# The keys under which a JSON or TOML manifest lists packages, and those that hold groups of lists.
_LISTS = ("requires", "packages", "dev-packages", "extra-dependencies")
_GROUPS = ("optional-dependencies", "dependency-groups")


def ecosystem_of(path: str) -> str | None:
    folder, name = os.path.split(path)
    is_list = name.endswith((".txt", ".in")) and (
        "requirements" in name or folder.endswith("requirements")
    )
    return "pypi" if is_list else _ECOSYSTEMS.get(name)


def declared(path: str, text: str) -> set[Package]:
    """Text that does not parse is searched for anything shaped like an entry."""
    name, text = os.path.basename(path), text.removeprefix("\ufeff")
    if name == "go.mod":
        return _go_modules(text)
    if name not in _ECOSYSTEMS:
        lines = (re.sub(r"^\s*(?:-e|--editable)\s+|\s+#.*", "", line) for line in text.splitlines())
        return set(filter(None, map(python_package, lines)))
    import tomllib

    try:
        tree = json.loads(text) if name == "package.json" else tomllib.loads(text)
        return set(filter(None, _names(tree, _ECOSYSTEMS[name], "")))
    except (ValueError, RecursionError):
        uncommented = re.sub(r"(?m)(^|\s)#.*", "", text)
        entries = re.findall(
            r"""(?m)["']([@\w][\w./-]*)["'<>=~!\[ ;]|^\s*([\w-]+)\s*=""", uncommented
        )
        return {(quoted or bare, "") for quoted, bare in entries}


def _names(tree: Any, ecosystem: str, parent: str) -> Iterator[Package | None]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        is_list = key.lower().endswith("dependencies") or (
            key in _LISTS and parent in ("", "build-system")
        )
        holds_groups = isinstance(value, dict) and (
            key in _GROUPS or (parent, key) == ("pdm", "dev-dependencies")
        )
        if holds_groups:
            for group in value.values():
                yield from _entries(group, ecosystem)
        elif is_list and not key.startswith(("constraint", "override", "exclude")):
            yield from _entries(value, ecosystem)
        elif ecosystem != "npm":
            yield from _names(value, ecosystem, key)


def _entries(entries: Any, ecosystem: str) -> Iterator[Package | None]:
    if isinstance(entries, list):
        yield from (python_package(each) for each in entries if isinstance(each, str))
    for name, version in entries.items() if isinstance(entries, dict) else ():
        if ecosystem == "npm" and isinstance(version, str) and version.startswith("npm:"):
            yield javascript_package(version)
        elif isinstance(version, dict):
            yield str(version.get("package", name)), str(version.get("version", ""))
        else:
            yield name, str(version)


def _go_modules(text: str) -> set[Package]:
    """What another module needs is not the project's choice."""
    blocks = re.findall(r"(?ms)^require *\((.*?)(?:^\)|\Z)|^require +([^\n]*)", text)
    lines = (line for block in blocks for line in "".join(block).splitlines())
    return {
        (found[1], found[2])
        for line in lines
        if "// indirect" not in line and (found := re.match(r'\s*"?(\w[^\s"]*)"?\s*(\S*)', line))
    }
