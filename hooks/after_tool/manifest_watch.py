"""Notices a banned package that a script put into a manifest, unseen by any guard."""

from __future__ import annotations

import os

from ..guards.seen_manifests import entry, is_watching, last_seen, remember, stamps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..guards.context import Context, Finding


def banned_additions(context: Context, made_commits: bool) -> list[Finding]:
    """Each is reported once."""
    if not is_watching(context):
        return []
    seen, now = last_seen(context.project), stamps(context.project)
    changed = {path: stamp for path, stamp in now.items() if seen.get(path, [None])[0] != stamp}
    if not changed:
        return []
    from ..effects.manifests import declared, ecosystem_of
    from ..guards.packages import banned_among, committed_text, finding

    findings: list[Finding] = []
    for path, stamp in changed.items():
        before, seen[path] = set(seen.get(path, [None, []])[1]), entry(path, stamp)
        for name, ban in banned_among(
            set(seen[path][1]) - before, ecosystem_of(path) or "", context
        ):
            # One that is committed came with a branch, unless this very call committed it.
            if made_commits or name not in declared(path, committed_text(path)):
                findings.append(finding(f"{name} was added to {context.shown(path)}", ban))
    remember({path: each for path, each in seen.items() if os.path.exists(path)}, context.project)
    return findings
