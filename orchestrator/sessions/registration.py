"""The hooks' registration goes into a live session's backup, since `git clean -x` deletes both."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from ...hooks.protocol import HOSTS
from ...state.files import content_of
from ...state.project import Project
from ...state.sessions import backup

# A settings file may also hold keys, which must not reach git's folder.
_KEPT_KEYS = ("version", "hooks", "permissions", "sandbox")


def back_up_registration(project: Project) -> None:
    """As it is now. One that was taken out is not brought back."""
    names = [name for files in HOSTS.values() for name in files if not name.endswith(".toml")]
    with suppress(OSError):
        if project.live_ids():
            backup.keep_outside(project, {name: _ours(project, name) for name in names})


def _ours(project: Project, name: str) -> bytes | None:
    content = content_of(os.path.join(project.root, name))
    if content is None or b"agentguard" not in content:
        return None
    if not name.endswith(".json"):
        return content
    try:
        settings = json.loads(content)
        kept = {key: value for key, value in settings.items() if key in _KEPT_KEYS}
    except (ValueError, AttributeError):
        return None
    return content if kept == settings else json.dumps(kept, indent=2).encode() + b"\n"
