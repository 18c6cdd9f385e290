"""A host that keeps its hooks in the user's JSON settings, and our entries there."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...state.errors import AgentguardError
from .base import Changes, Commands, Finding, Host, Json, Scope, all_of, can_start
from .settings_file import SettingsFile, read_settings
from .status_line import remove_status_line, set_status_line

_OUR_COMMAND = re.compile(r"(?:^|[\s/\\'\"])agentguard(?:\.exe)?['\"]? hook(?:\s|$)")
_HINDERING_KEYS = ("async", "if")


class SettingsHost(Host):
    timeout_unit = 1  # What the host counts for a second.
    settings_may_have_comments = False
    has_status_line = False
    reads_bom = True  # Else a byte order mark makes it ignore or refuse the file.

    def permission_rules(self) -> list[str]:
        """What the host's `permissions.allow` needs, if it has one."""
        return []

    def permissions_path(self, root: Path, scope: Scope) -> Path | None:
        """A permission in the shared file is ignored until the folder is trusted; hooks are not."""
        path = self.settings_path(root, "local" if scope == "project" else scope)
        return path if self.permission_rules() else None

    def hook_groups(self, command: str) -> dict[str, Json]:
        groups: dict[str, Json] = {}
        for event, hook in self.hooks.items():
            timeout = hook.seconds * self.timeout_unit
            handlers = [{"type": "command", "command": command, "timeout": timeout}]
            groups[event] = ({"matcher": hook.matcher} if hook.matcher else {}) | {
                "hooks": handlers
            }
        return groups

    def commands_in(self, path: Path) -> Commands:
        commands: Commands = {}
        for event, _, handler in our_hooks(read_settings(path)):
            commands.setdefault(event, []).append(command_of(handler))
        return commands

    def registering(self, root: Path, scope: Scope, command: str) -> Changes:
        hooks_file, rules_file = self._files(root, scope)
        groups = self.hook_groups(command)
        for event, _, handler in our_hooks(hooks_file.settings):
            if event in groups:
                groups[event]["hooks"] = [_renewed(handler, groups[event]["hooks"][0])]
        set_our_hooks(hooks_file.settings, groups)
        if rules := self.permission_rules():
            alike = list(filter(_is_our_rule, _allowed(rules_file.settings)))
            if not self.registrations(root) and not set(rules) <= set(alike):
                rules_file.users_rules = alike
            theirs = [rule for rule in alike if rule in rules_file.users_rules]
            _set_our_permissions(rules_file.settings, [*theirs, *rules])
        if self.has_status_line:  # Like the permission, it never goes in the shared file.
            others = readable_settings(self, root).values() if scope != "user" else ()
            set_status_line(rules_file.settings, others)
        return hooks_file.after_adding(self.reads_bom) | rules_file.after_adding(self.reads_bom)

    def unregistering(self, root: Path, scope: Scope) -> Changes:
        hooks_file, rules_file = self._files(root, scope)
        if any(our_hooks(hooks_file.settings)):
            set_our_hooks(hooks_file.settings, {})
        needed_in = [
            self.permissions_path(root, each) for each in self.registrations(root) if each != scope
        ]
        if not self.permission_rules() or rules_file.path in needed_in:
            return hooks_file.after_removing(all_of_ours=hooks_file.path not in needed_in)
        theirs = [rule for rule in _allowed(rules_file.settings) if rule in rules_file.users_rules]
        _set_our_permissions(rules_file.settings, theirs)
        remove_status_line(rules_file.settings)
        return hooks_file.after_removing() | rules_file.after_removing()

    def registration_findings(self, root: Path) -> Iterable[Finding]:
        for path in self.scopes_by_path(root):
            try:
                settings = read_settings(path)
            except AgentguardError as error:
                yield Finding("warning" if self.settings_may_have_comments else "fault", str(error))
                continue
            for event, group, handler in our_hooks(settings):
                usual = (None, "", "*", self.hooks[event].matcher if event in self.hooks else None)
                if group.get("matcher") not in usual or any(map(handler.get, _HINDERING_KEYS)):
                    text = (
                        f"In {path}, a `matcher`, `if` or `async` "
                        f"keeps our {event} hook from doing its work."
                    )
                    yield Finding("fault", text, self.install_again)
        if any(len(set(each)) > 1 for each in self.registered_commands(root).values()):
            text = "The hook is registered under two spellings, so it runs twice."
            yield Finding("warning", text, "Remove one with `agentguard uninstall --scope`.")

    def _files(self, root: Path, scope: Scope) -> tuple[SettingsFile, SettingsFile]:
        """For the hooks, and for the permissions. They may be one."""
        hooks_file = SettingsFile(self.settings_path(root, scope))
        path = self.permissions_path(root, scope)
        return hooks_file, SettingsFile(path) if path and path != hooks_file.path else hooks_file


def readable_settings(host: Host, root: Path) -> dict[Path, Json]:
    """Highest precedence first."""
    found: dict[Path, Json] = {}
    for path in host.scopes_by_path(root):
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


def working_command(host: Host, root: Path) -> str | None:
    """A command that is registered already, and can be started."""
    return next(filter(can_start, all_of(host.registered_commands(root))), None)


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
            if unplaced and _holds(group, unplaced[0]):
                groups.append(group)
                unplaced.clear()
            elif theirs or not handlers:
                groups.append(group if theirs == handlers else group | {"hooks": theirs})
            elif unplaced:
                groups.append(unplaced.pop())
        hooks[event] = groups + unplaced
        if not hooks[event]:
            del hooks[event]
    if not hooks:
        del settings["hooks"]


def _holds(group: Json, wanted: Json) -> bool:
    ours = list(filter(is_ours, group.get("hooks", [])))
    return ours == wanted["hooks"] and group.get("matcher") == wanted.get("matcher")


def _renewed(old: Json, new: Json) -> Json:
    """A longer timeout stays, and so does a harmless key of the user's, such as a name."""
    kept = {key: value for key, value in old.items() if key not in ("args", *_HINDERING_KEYS)}
    timeout = old.get("timeout")
    is_longer = isinstance(timeout, int | float) and timeout > new["timeout"]
    return kept | new | ({"timeout": timeout} if is_longer else {})


def _allowed(settings: Json) -> list[Any]:
    return settings.get("permissions", {}).get("allow", [])


def _set_our_permissions(settings: Json, wanted: list[str]) -> None:
    permissions, rules = settings.get("permissions", {}), _allowed(settings)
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
