"""The ban list: the config's entries, and those in the team's rules document."""

from __future__ import annotations

import os
import re

from ..files import content_of
from ..project import Project
from ..text import listed, one_line
from .ban_titles import may_have_title

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .ban_document import BanList
    from .settings import Policy

ECOSYSTEMS = {
    **dict.fromkeys(("pypi", "pip", "python"), "pypi"),
    **dict.fromkeys(("npm", "node", "js"), "npm"),
    **dict.fromkeys(("cargo", "crates", "rust"), "cargo"),
    "go": "go",
}
_DOCUMENTS = ("AGENTS.md", "CLAUDE.md")
_MOST_NAMES_SHOWN = 100
# Most projects that are called Something.js are `something` on npm. These are not.
_NAMED_WITH_JS = (
    "big bignumber bn chart clipboard dash decimal discord driver fuse highlight hls "
    "intro mark particles pixi plotly popper reveal shepherd spin sql tesseract tippy "
    "typed video wavesurfer zone"
)


class Ban:
    """`entry` is a name, perhaps with its ecosystem in front and `*` in it."""

    def __init__(self, entry: str, reason: str = "", source: str = "", versions: str = "") -> None:
        self.entry = entry
        self.reason = reason
        self.source = source
        self.versions = versions  # A range, as npm writes it. Empty for all.

    @property
    def shown(self) -> str:
        return f"{self.entry} {self.versions}".strip()

    def covers(self, ecosystem: str, name: str, version: str | None = None) -> bool:
        """`version` is as it was asked for: "" for the newest, None to go by the name alone."""
        if not self._names(ecosystem, name):
            return False
        if version is None or not self.versions:
            return True
        from .versions import installs_one_of

        return installs_one_of(self.versions, version, ecosystem)

    def _names(self, ecosystem: str, name: str) -> bool:
        prefix, _, typed = self.entry.rpartition(":")
        if prefix and ECOSYSTEMS.get(prefix.lower()) != ecosystem:
            return False
        banned, name = _normal(ecosystem, typed), _normal(ecosystem, name)
        if "*" in banned:
            from fnmatch import fnmatchcase

            return fnmatchcase(name, banned)
        if ecosystem == "npm" and (banned.endswith(".js") or typed.endswith("JS")):
            stem = banned[:-2].rstrip(".")
            if stem not in _NAMED_WITH_JS.split():
                return name in (stem, f"{stem}.js", f"{stem}js", f"{stem}-js")
            return name in (banned, f"{stem}.js")
        if typed.endswith("-SDK") and name == banned.removesuffix("-sdk"):
            return True
        if not typed.islower() and name == banned.replace("-", ""):
            return True  # A product's name, as Tailwind CSS is for `tailwindcss`.
        # A Go module is installed by the path of any package in it.
        return name == banned or (ecosystem == "go" and name.startswith(f"{banned}/"))


def may_have_bans(project: Project, policy: Policy) -> bool:
    """Cheap enough for every tool call: no Markdown is parsed."""
    configured = policy.items("packages", "banned") or policy.items("packages", "copied")
    return bool(configured) or any(_documents(project, policy))


def all_bans(project: Project, policy: Policy) -> list[Ban]:
    """Those with a reason come first."""
    copied = [Ban(**fields) for fields in policy.items("packages", "copied")]
    configured = [
        Ban(entry, "", ".agentguard.yaml") for entry in policy.items("packages", "banned")
    ]
    return [*documented_bans(project, policy), *copied, *configured]


def documented_bans(project: Project, policy: Policy) -> list[Ban]:
    return [
        Ban(entry.name, entry.reason, name, entry.versions)
        for name, ban_list in _ban_lists(project, policy)
        for entry in ban_list.entries
    ]


def bans_read(project: Project, policy: Policy) -> list[str]:
    """A line for each source, so that the user can see whether it was read as they meant it."""
    names: dict[str, dict[str, None]] = {}
    for ban in all_bans(project, policy):
        names.setdefault(ban.source, {})[ban.shown] = None
    return [
        f"Banned packages, from {source}: {listed(list(each), _MOST_NAMES_SHOWN)}."
        for source, each in names.items()
    ]


def document_warnings(project: Project, policy: Policy) -> list[str]:
    warnings: list[str] = []
    for name, _ in _sources(policy):
        if b"\0" in (content_of(os.path.join(project.root, name)) or b""):
            warnings.append(f"Warning: {name} is not UTF-8, so no ban list can be read from it.")
    lists = list(_ban_lists(project, policy))
    places = [
        f"{name}, under {one_line(each.title, 60)!r} (line {each.line})"
        for name, each in lists
        if not each.entries
    ]
    if not lists and (source := policy.option("packages", "from")):
        places.append(source)
    return warnings + [
        f"Warning: no banned packages were found in {place}. Give each a bullet or a table row "
        "that starts with its name in backticks."
        for place in dict.fromkeys(places)
    ]


def _ban_lists(project: Project, policy: Policy) -> Iterator[tuple[str, BanList]]:
    for name, heading, text in _documents(project, policy):
        from .ban_document import ban_lists

        yield from ((name, each) for each in ban_lists(text, heading))


def _sources(policy: Policy) -> list[tuple[str, str]]:
    """Each document, and its heading if that is not one of the usual."""
    if source := policy.option("packages", "from"):
        name, _, heading = source.partition("#")
        return [(name.strip(), heading.strip("# "))]
    return [(name, "") for name in _DOCUMENTS]


def _documents(project: Project, policy: Policy) -> Iterator[tuple[str, str, str]]:
    seen = {""}  # CLAUDE.md is often a link to AGENTS.md.
    for name, heading in _sources(policy):
        for root in dict.fromkeys((project.root, project.checkout)):
            text = (content_of(os.path.join(root, name)) or b"").decode("utf-8-sig", "replace")
            if text not in seen and may_have_title(text, heading):
                yield name, heading, text
            seen.add(text)


def _normal(ecosystem: str, name: str) -> str:
    """PyPI takes `-`, `_` and `.` for the same, and crates.io the first two."""
    return re.sub(r"[-_.]+", "-", name.lower()) if ecosystem in ("pypi", "cargo") else name.lower()
