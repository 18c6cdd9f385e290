"""The package that a requirement or a specifier names. A local path names none."""

from __future__ import annotations

import re


def python_name(requirement: str) -> str | None:
    """Managers take more than the standard allows: `channel::name=1`, `name@latest`, bare URLs."""
    requirement = requirement.strip().rpartition("::")[2]
    if egg := re.search(r"[#&]egg=([\w.-]+)", requirement):
        return egg[1]
    if archive := re.search(r"(?:^|/)([\w.-]+?)-\d[^/]*\.(?:whl|tar\.gz|zip)$", requirement):
        return archive[1]
    if re.match(r"[\w+]+://", requirement):
        return _repository_name(requirement)
    found = re.match(r"([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~;@(^, #\\])", requirement)
    return found[1] if found else None


def javascript_name(specifier: str) -> str | None:
    specifier = specifier.rpartition("npm:")[2]  # An alias installs what follows.
    if archive := re.search(r"(?:^|/)([\w.-]+?)-\d[^/]*\.tgz$", specifier):
        return archive[1]
    if re.match(r"(?:github:|git[+:@]|https?:)|\w[\w-]*/[\w.-]+(?:#|$)", specifier):
        return _repository_name(specifier)
    found = re.match(r"((?:@[\w.-]+/)?\w[\w.-]*)(?:$|@)", specifier)
    return found[1] if found else None


def python_package(requirement: str) -> tuple[str, str] | None:
    return _with_version(python_name(requirement), requirement)


def javascript_package(specifier: str) -> tuple[str, str] | None:
    return _with_version(javascript_name(specifier), specifier.rpartition("npm:")[2])


def _with_version(name: str | None, text: str) -> tuple[str, str] | None:
    """What follows the name, less its extras and a comment."""
    if not name:
        return None
    return name, re.sub(r"^\[[^\]]*\]|\s(?:#|--).*", "", text.partition(name)[2]).strip(" @-\\")


def _repository_name(url: str) -> str:
    return re.split("[#@]", url.partition("#")[0].rstrip("/").rpartition("/")[2])[0].removesuffix(
        ".git"
    )
