"""A host's JSON settings file, and our entries in it."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...state.errors import AgentguardError
from ...state.files import real_path, replace_file
from .base import SCOPES, Host, Json

SettingsHost = Host
_OUR_COMMAND = re.compile(r"(?:^|[\s/\\'\"])agentguard(?:\.exe)?['\"]? hook(?:\s|$)")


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


def write_settings(path: Path, settings: Json) -> None:
    target = Path(real_path(path))  # A link into a dotfiles folder stays a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    mode = target.stat().st_mode if target.exists() else None
    replace_file(str(target), content.encode(errors="backslashreplace"), mode)


def settings_paths(host: Host, root: Path) -> list[Path]:
    """Highest precedence first."""
    return list(dict.fromkeys(host.settings_path(root, scope) for scope in SCOPES))


def readable_settings(host: Host, root: Path) -> dict[Path, Json]:
    found: dict[Path, Json] = {}
    for path in settings_paths(host, root):
        try:
            found[path] = read_settings(path)
        except AgentguardError:
            continue  # `doctor` reports it.
    return found


def command_of(handler: Json) -> str:
    command, arguments = str(handler.get("command", "")), handler.get("args")
    return shlex.join([command, *map(str, arguments)]) if isinstance(arguments, list) else command


def is_ours(handler: Json) -> bool:
    return bool(_OUR_COMMAND.search(command_of(handler)))


def our_hooks(settings: Json) -> Iterator[tuple[str, Json, Json]]:
    """The event, group and handler of each of our entries."""
    for event, groups in settings.get("hooks", {}).items():
        for group in groups:
            yield from ((event, group, each) for each in group.get("hooks", []) if is_ours(each))


def registered_commands(host: Host, root: Path) -> dict[str, list[str]]:
    """For each event, the commands of ours that the host would run."""
    commands: dict[str, list[str]] = {}
    for settings in readable_settings(host, root).values():
        for event, _, handler in our_hooks(settings):
            commands.setdefault(event, []).append(command_of(handler))
    return commands


def can_start(command: str) -> bool:
    """Whether its program exists. One that a shell variable leads to gets the benefit of doubt."""
    try:
        program = shlex.split(command)[0]
    except ValueError:
        return False
    return "$" in program or "=" in program or bool(shutil.which(os.path.expanduser(program)))


def working_command(host: Host, root: Path, apart_from: Path | None = None) -> str | None:
    """A command that is registered already, and can be started."""
    for path, settings in readable_settings(host, root).items():
        for _, _, handler in our_hooks(settings):
            if path != apart_from and can_start(command_of(handler)):
                return command_of(handler)
    return None


def set_our_hooks(settings: Json, wanted: dict[str, Json]) -> None:
    """Make `wanted`, a group for each event, our only entries.

    A group of ours keeps its place and a new one goes last, because Codex ties the user's approval
    of a hook to its position.
    """
    had_ours = {event for event, _, _ in our_hooks(settings)}
    hooks = settings.setdefault("hooks", {})
    for event in dict.fromkeys((*wanted, *had_ours)):
        unplaced = [wanted[event]] if event in wanted else []
        groups: list[Json] = []
        for group in hooks.get(event, []):
            handlers = group.get("hooks", [])
            theirs = [handler for handler in handlers if not is_ours(handler)]
            if theirs or not handlers:
                groups.append(group if theirs == handlers else group | {"hooks": theirs})
            elif unplaced:
                groups.append(unplaced.pop())
        hooks[event] = groups + unplaced
        if not hooks[event]:
            del hooks[event]
    if not hooks:
        del settings["hooks"]


def set_our_permissions(settings: Json, wanted: list[str]) -> None:
    permissions = settings.get("permissions", {})
    rules = permissions.get("allow", [])
    kept = [rule for rule in rules if rule in wanted or not _is_our_rule(rule)]
    kept += (rule for rule in wanted if rule not in kept)
    if kept == rules:
        return
    settings["permissions"] = permissions | {"allow": kept}
    if not kept:
        del settings["permissions"]["allow"]
    if not settings["permissions"]:
        del settings["permissions"]


def _is_our_rule(rule: object) -> bool:
    return bool(re.fullmatch(r"Bash\((.*[/ ])?agentguard'? task \*\)", str(rule)))


def _require(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be {'an object' if kind is dict else 'a list'}")
    return value
