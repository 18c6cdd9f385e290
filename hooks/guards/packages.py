"""A banned package is not installed, run or added to a manifest. One that is there may stay."""

from __future__ import annotations

import os
import re

from ...state.config.bans import Ban, all_bans, may_have_bans
from ...state.files import content_of
from ...state.project import ancestors, is_within
from ..effects.kinds import Effect, Install, InstallList, Write
from ..effects.manifests import declared, ecosystem_of
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator

    from ..effects.manifests import Package

_MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt", "Cargo.toml", "go.mod")


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    if not context.once("has bans", lambda: may_have_bans(context.project, context.policy)):
        return
    match effect:
        case Install():
            for name, ban in banned_among(
                [(effect.name, effect.version)], effect.ecosystem, context
            ):
                if not _was_there(name, ban, effect.ecosystem, _declared_around(effect, context)):
                    yield finding(f"installing or running {name}", ban)
        case InstallList():
            now = text_of(effect.path) if effect.text is None else effect.text
            has_any = added("requirements.txt", "", now, context)
            before = committed_text(effect.path) if has_any else ""
            for name, ban in added("requirements.txt", before, now, context):
                yield finding(f"installing {name} from {context.shown(effect.path)}", ban)
        case Write() if ecosystem_of(effect.path):
            before = text_of(effect.path)
            for name, ban in added(effect.path, before, _text_after(effect, before), context):
                yield finding(f"adding {name} to {context.shown(effect.path)}", ban)


def finding(what: str, ban: Ban) -> Finding:
    reason = f": {ban.reason}" if ban.reason else "."
    why = (
        f"{ban.shown if ban.versions else 'It'} is on the team's ban list, in {ban.source}{reason}"
    )
    instead = "Use the replacement named there, another package, or the standard library."
    instead = "Use another version of it." if ban.versions else instead
    found = Finding("banned", what, why, instead)
    found.exception = ban.entry
    return found


def added(path: str, before: str, after: str, context: Context) -> list[tuple[str, Ban]]:
    return newly_banned(declared(path, before), declared(path, after), path, context)


def newly_banned(
    before: Collection[Package], after: Iterable[Package], path: str, context: Context
) -> list[tuple[str, Ban]]:
    ecosystem = ecosystem_of(path) or ""
    found = banned_among(after, ecosystem, context)
    return [(name, ban) for name, ban in found if not _was_there(name, ban, ecosystem, before)]


def banned_among(
    packages: Iterable[Package], ecosystem: str, context: Context
) -> Iterator[tuple[str, Ban]]:
    bans: list[Ban] = context.once("bans", lambda: all_bans(context.project, context.policy))
    allowed = [Ban(entry) for entry in context.policy.items("packages", "allow")]
    for name, version in sorted(packages):
        ban = next((ban for ban in bans if ban.covers(ecosystem, name, version)), None)
        if ban and not any(each.covers(ecosystem, name) for each in allowed):
            yield name, ban


def _was_there(name: str, ban: Ban, ecosystem: str, before: Iterable[Package]) -> bool:
    """The same package, in a version that was banned too."""
    return any(
        ban.covers(ecosystem, *each) and Ban(each[0].lower()).covers(ecosystem, name)
        for each in before
    )


def text_of(path: str) -> str:
    return (content_of(path) or b"").decode("utf-8-sig", "replace")


def committed_text(path: str) -> str:
    from ...state.git import git, has_git

    folder, name = os.path.split(path)
    if not has_git(folder):
        return ""
    return git(folder, "show", f"HEAD:./{name}", no=(128,), timeout=4) or ""


def _text_after(write: Write, before: str) -> str:
    """Where the whole cannot be known, the words that are added, each dressed as an entry."""
    after = write.result(before)
    if after is not None:
        return after
    new = " ".join((write.fragment, *(text for _, text in write.changes or ())))
    words = re.findall(r"[@\w][\w./-]*", re.sub(r"(?m)(^|\s)#.*", "", new))
    layouts = {".mod": "require {}\n", ".txt": "{}\n", ".in": "{}\n"}
    entry = layouts.get(os.path.splitext(write.path)[1], '"{}" \n')
    return "".join(map(entry.format, words)) + "?"


def _text_before(path: str) -> str:
    """As committed: what a script has only just added was not there before."""
    return (committed_text(path) or text_of(path)) if os.path.isfile(path) else ""


def _declared_around(install: Install, context: Context) -> Iterator[Package]:
    folders = [
        each for each in ancestors(install.folder) if is_within(each, context.project.checkout)
    ]
    paths = [os.path.join(folder, name) for folder in folders for name in _MANIFESTS]
    return (
        package
        for path in paths
        if ecosystem_of(path) == install.ecosystem
        for package in context.once(path, lambda path=path: declared(path, _text_before(path)))
    )
