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
    from ..effects.manifests import declared
    from ..guards.packages import committed_text, finding, newly_banned

    findings: list[Finding] = []
    is_first_look = not seen
    for path, stamp in changed.items():
        before = seen.get(path, [0, []])[1]
        seen[path] = entry(path, stamp)
        found = newly_banned(before, seen[path][1], path, context)
        # One that is committed came with a branch, unless this very call is seen to commit it.
        if found and (is_first_look or not made_commits):
            before += declared(path, committed_text(path))
            found = newly_banned(before, seen[path][1], path, context)
        for name, ban in found:
            findings.append(finding(f"{name} was added to {context.shown(path)}", ban))
    remember({path: each for path, each in seen.items() if os.path.exists(path)}, context.project)
    return findings
