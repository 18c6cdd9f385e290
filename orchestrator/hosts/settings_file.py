"""A user's JSON settings file: taking our entries out again gives back the same bytes."""

from __future__ import annotations

import json
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...state.errors import AgentguardError
from ...state.files import content_of, encode_record, read_record, real_path, replace_file
from ...state.git import git, has_git
from ...state.project import checkout_root, git_folder
from .base import Changes, Json
from .json_text import JsonText


class SettingsFile:
    """Change `settings`, then ask what that makes of the file.

    Once our entries are in, the user's own empty `hooks` looks like one that we made, and so does
    their own rule for agentguard. A note remembers such things, and a BOM that had to go.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings, self._before = read_settings(path), read_settings(path)
        self._content = content_of(str(path))
        checkout = checkout_root(str(path.parent))
        folder = Path(git_folder(checkout)) if checkout else path.parent
        self._note_path = folder / f"agentguard-note{path.parent.name}.{path.name}"
        note: Json = {}
        if b"agentguard" in (self._content or b""):  # Else it is of a file that was since replaced.
            with suppress(AgentguardError):
                note = read_record(str(self._note_path))
        self._blanks: dict[str, str] = note.get("blanks", {})
        self._had_bom: bool = note.get("bom", False)
        self.users_rules: list[str] = note.get("rules", [])

    def after_adding(self, keeps_bom: bool) -> Changes:
        drops_bom = not keeps_bom and (self._content or b"").startswith(BOM_UTF8)
        if self.settings == self._before and not drops_bom:
            return {}
        content = self._edited().removeprefix(BOM_UTF8 * drops_bom)
        blanks = {} if self._content is None else self._blanks
        note = {"blanks": blanks, "rules": self.users_rules, "bom": self._had_bom or drops_bom}
        if not (any(note.values()) or self._note_path.exists()):
            return {self.path: content}
        return {self._note_path: encode_record(note), self.path: content}

    def after_removing(self, all_of_ours: bool = True) -> Changes:
        forgetting = all_of_ours and self._note_path.exists()
        changes: Changes = {self._note_path: None} if forgetting else {}
        if self.settings == self._before:
            return changes
        for path in self._blanks:
            _keep_container(path.split("/")[:-1], self._before, self.settings)
        is_users = self.settings or "" in self._blanks or self.path.is_symlink()
        stays = is_users or is_tracked(self.path)
        content = self._edited()
        if self._had_bom:
            content = BOM_UTF8 + content.removeprefix(BOM_UTF8)
        return {self.path: content if stays else None} | changes

    def _edited(self) -> bytes:
        text = "\n" if self._content is None else self._content.decode()
        return JsonText(text, self._blanks).edited(self.settings).encode(errors="backslashreplace")


def _keep_container(keys: list[str], before: Any, after: Any) -> None:
    for key in keys:
        if key not in before:
            return
        before = before[key]
        after = after.setdefault(key, type(before)())


def is_tracked(path: Path) -> bool:
    checkout = checkout_root(str(path.parent))
    return bool(
        checkout and has_git(checkout) and git(checkout, "ls-files", "--", str(path), no=(128,))
    )


def read_settings(path: Path) -> Json:
    """Empty if there is no file. One that cannot be understood is never written over."""
    try:
        return parse_settings(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise AgentguardError(
            f"{path} cannot be read as settings: {error}. It was left as it is. Make it plain "
            "JSON, without comments or trailing commas, and try again."
        ) from None


def parse_settings(text: str) -> Json:
    settings = json.loads(text.strip() or "{}")
    _require(settings, dict, "the top level")
    _require(settings.get("permissions", {}), dict, "permissions")
    _require(settings.get("permissions", {}).get("allow", []), list, "permissions.allow")
    _require(settings.get("env", {}), dict, "env")
    for event, groups in _require(settings.get("hooks", {}), dict, "hooks").items():
        for group in _require(groups, list, f"hooks.{event}"):
            handlers = _require(group, dict, f"each entry of hooks.{event}").get("hooks", [])
            for handler in _require(handlers, list, f"`hooks` in hooks.{event}"):
                _require(handler, dict, f"each hook in hooks.{event}")
    return settings


def write_content(path: Path, content: bytes) -> None:
    target = Path(real_path(path))  # A link into a dotfiles folder stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    replace_file(str(target), content, target.stat().st_mode if target.exists() else None)


def _require(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be {'an object' if kind is dict else 'a list'}")
    return value
