"""The ban list: the config's entries, and those in the team's rules document."""

from __future__ import annotations

import os
import re

from ..files import content_of
from ..project import Project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .settings import Policy

ECOSYSTEMS = {
    **dict.fromkeys(("pypi", "pip", "python"), "pypi"),
    **dict.fromkeys(("npm", "node", "js"), "npm"),
    **dict.fromkeys(("cargo", "crates", "rust"), "cargo"),
    "go": "go",
}
_DOCUMENTS = ("AGENTS.md", "CLAUDE.md")
_HEADING = "Banned packages"


class Ban:
    """`entry` is a name, perhaps with its ecosystem in front and `*` in it."""

    def __init__(self, entry: str, reason: str = "", source: str = "") -> None:
        self.entry = entry
        self.reason = reason
        self.source = source

    def covers(self, ecosystem: str, name: str) -> bool:
        prefix, _, banned = self.entry.rpartition(":")
        if prefix and ECOSYSTEMS.get(prefix.lower()) != ecosystem:
            return False
        banned, name = _normal(ecosystem, banned), _normal(ecosystem, name)
        if "*" in banned:
            from fnmatch import fnmatchcase

            return fnmatchcase(name, banned)
        # A Go module is installed by the path of any package in it.
        return name == banned or (ecosystem == "go" and name.startswith(f"{banned}/"))


def may_have_bans(project: Project, policy: Policy) -> bool:
    """Cheap enough for every tool call: no Markdown is parsed."""
    listed = policy.items("packages", "banned") or policy.items("packages", "copied")
    return bool(listed) or any(_documents(project, policy))


def all_bans(project: Project, policy: Policy) -> list[Ban]:
    """Those with a reason come first."""
    copied = [Ban(**fields) for fields in policy.items("packages", "copied")]
    listed = [Ban(entry, "", ".agentguard.yaml") for entry in policy.items("packages", "banned")]
    return [*documented_bans(project, policy), *copied, *listed]


def documented_bans(project: Project, policy: Policy) -> list[Ban]:
    bans: list[Ban] = []
    for name, heading, text in _documents(project, policy):
        from .ban_document import entries_under

        bans += (Ban(entry, reason, name) for entry, reason in entries_under(heading, text))
    return bans


def document_warnings(project: Project, policy: Policy) -> list[str]:
    warnings: list[str] = []
    for name, _ in _sources(policy):
        if b"\0" in (content_of(os.path.join(project.root, name)) or b""):
            warnings.append(f"Warning: {name} is not UTF-8, so no ban list can be read from it.")
    texts = ((name, text) for name, _, text in _documents(project, policy))
    headed = [name for name, text in texts if re.search(r"(?im)^#.*banned.packages", text)]
    source = policy.option("packages", "from") or " or ".join(dict.fromkeys(headed))
    if source and not documented_bans(project, policy):
        warnings.append(
            f"Warning: no banned packages were found in {source}. Give each a bullet or a table "
            "row, with its name in backticks."
        )
    return warnings


def _sources(policy: Policy) -> list[tuple[str, str]]:
    if source := policy.option("packages", "from"):
        name, _, heading = source.partition("#")
        return [(name.strip(), heading.strip("# ") or _HEADING)]
    return [(name, _HEADING) for name in _DOCUMENTS]


def _documents(project: Project, policy: Policy) -> Iterator[tuple[str, str, str]]:
    for name, heading in _sources(policy):
        for root in dict.fromkeys((project.root, project.checkout)):
            text = (content_of(os.path.join(root, name)) or b"").decode("utf-8-sig", "replace")
            lowered = text.lower()
            if all(word in lowered for word in heading.lower().replace("-", " ").split()):
                yield name, heading, text


def _normal(ecosystem: str, name: str) -> str:
    """PyPI takes `-`, `_` and `.` for the same, and crates.io the first two."""
    return re.sub(r"[-_.]+", "-", name.lower()) if ecosystem in ("pypi", "cargo") else name.lower()
