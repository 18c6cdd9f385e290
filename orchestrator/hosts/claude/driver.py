"""Driving Claude Code headless."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path
from typing import Any

from ....hooks.protocol.claude import summary_of
from ....hooks.protocol.spelling import own_command
from ....state.errors import AgentguardError
from ..base import Json
from ..driver import Driver, Ending, Launch, Observed
from ..settings import (
    SettingsHost,
    parse_settings,
    readable_settings,
    set_our_hooks,
    working_command,
    write_settings,
)
from .rules import covers, rules_in

_KNOWS_ON_FAILURE = (2, 1, 295)
_CONTEXT_FULL = ("blocking_limit", "rapid_refill_breaker", "prompt_too_long")


class ClaudeDriver(Driver):
    reports_cost = exits_on_interrupt = True
    needs_saved_hooks = False
    reserved_options = (
        *("--bare", "--safe-mode", "--no-session-persistence", "--output-format"),
        *("--resume", "-r", "--continue", "-c", "--session-id", "--fork-session"),
    )

    def __init__(
        self, host: SettingsHost, root: Path, arguments: list[str], sandbox: bool = False
    ) -> None:
        super().__init__(root, arguments, sandbox)
        self.host = host
        self.settings = self._with_our_hooks(self._users_settings())
        self._folder = tempfile.TemporaryDirectory(prefix="agentguard-")

    def denied_work(self, commands: list[str]) -> tuple[str, list[str]] | None:
        files = [*readable_settings(self.host, self.root).values(), self.settings]
        against = [
            *rules_in(files, "deny", "ask"),
            *self.values("--disallowedTools", "--disallowed-tools"),
        ]
        if forbidden := [command for command in commands if covers(against, command)]:
            return f"A `deny` or `ask` rule keeps the agent from: {', '.join(forbidden)}.", []
        if self._mode() in ("bypassPermissions", "auto"):
            return None
        allowed = self._allowing_rules()
        if not (denied := [command for command in commands if not covers(allowed, command)]):
            return None
        rules = ",".join(f"Bash({command} *)" for command in denied)
        return f"Claude Code will deny the agent: {', '.join(denied)}.", ["--allowedTools", rules]

    def command(self, launch: Launch) -> list[str]:
        ours = ["-p", launch.prompt, "--output-format", "stream-json", "--verbose"]
        ours += ["--resume" if launch.resume else "--session-id", str(launch.conversation)]
        # Settings given here cannot be switched off by an edit to any file during the night.
        ours += ["--settings", self._settings_file()]
        if self._mode() is None:
            ours += ["--permission-mode", "acceptEdits"]
        if launch.budget is not None and not self.given("--max-budget-usd"):
            ours += ["--max-budget-usd", f"{launch.budget:.6f}"]
        return ours + self.without("--settings")

    def read(self, event: dict[str, Any], seen: Observed) -> None:
        match event.get("type"), event.get("subtype"):
            case "assistant", _ if not event.get("error"):
                seen.model_answered = True
                for block in event["message"]["content"]:
                    if block["type"] == "tool_use":
                        call = {"tool_name": block["name"], "tool_input": block["input"]}
                        seen.expect(block["id"], summary_of(call))
            case "system", "permission_denied":
                seen.denials.append(seen.calls.get(event["tool_use_id"]) or event["tool_name"])
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                seen.resets_at = limit.get("resetsAt") if limit["status"] == "rejected" else None
            case "result", _:
                seen.cost, seen.ending = event.get("total_cost_usd"), _ending(event, seen)

    def close(self) -> None:
        self._folder.cleanup()

    def _settings_file(self) -> str:
        """A private file, since the user's settings may hold keys. Written anew for each launch."""
        path = Path(self._folder.name, "settings.json")
        write_settings(path, self.settings)
        return str(path)

    def _mode(self) -> str | None:
        """The permission mode that the user has asked for."""
        if self.given("--dangerously-skip-permissions"):
            return "bypassPermissions"
        in_settings = self.settings["permissions"].get("defaultMode")
        return [in_settings, *self.values("--permission-mode")][-1]

    def _allowing_rules(self) -> list[str]:
        files = readable_settings(self.host, self.root)
        if not self._trusted():
            files.pop(self.host.settings_path(self.root, "project"), None)
        given = self.values("--allowedTools", "--allowed-tools")
        return [*given, *rules_in([*files.values(), self.settings], "allow")]

    def _trusted(self) -> bool:
        folder = self.host.settings_path(self.root, "user").parent
        for path in (folder / ".claude.json", Path.home() / ".claude.json"):
            try:
                projects = json.loads(path.read_bytes())["projects"]
                return projects[str(self.root)]["hasTrustDialogAccepted"]
            except (OSError, ValueError, KeyError, TypeError):
                continue
        return False

    def _users_settings(self) -> Json:
        given = ["{}", *self.values("--settings")][-1]
        try:
            inline = given.lstrip().startswith("{")
            return parse_settings(given if inline else (self.root / given).read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise AgentguardError(f"Your --settings cannot be read: {error}.") from None

    def _with_our_hooks(self, settings: Json) -> Json:
        # The host runs a command once even if it is also in saved settings, if it is spelled alike.
        command = working_command(self.host, self.root) or self.host.hook_command(own_command())
        groups = self.host.hook_groups(command)
        version = re.match(r"(\d+)\.(\d+)\.(\d+)", self.host.ask_program(self.root, "--version"))
        if version and tuple(map(int, version.groups())) >= _KNOWS_ON_FAILURE:
            groups["PreToolUse"]["hooks"][0]["onFailure"] = "block"
        set_our_hooks(settings, groups)
        permissions = settings.setdefault("permissions", {})
        permissions["allow"] = [*permissions.get("allow", []), *self.host.permission_rules()]
        return settings | {"disableAllHooks": False}


def _ending(result: Json, seen: Observed) -> Ending:
    """`subtype` and the exit code are no guide: an API error is reported as a "success"."""
    text = str(result.get("result") or " ".join(result.get("errors") or []))
    reason, status = result.get("terminal_reason"), result.get("api_error_status")
    if not result.get("is_error") or reason == "max_turns":
        return Ending("quit")
    if reason == "budget_exhausted":
        return Ending("budget", text)
    if reason in _CONTEXT_FULL or re.search("(?i)prompt is too long|no conversation found", text):
        return Ending("lost", text)
    if reason != "api_error":
        return Ending("crash", text)
    if seen.resets_at:
        return Ending("limit", text, seen.resets_at)
    if status in (401, 402, 403, 404) or re.search("(?i)credit balance|api key|/login", text):
        return Ending("fatal", text)
    # The host has sent a refused request several times already, so its history is at fault.
    return Ending("lost" if status in (400, 413) else "outage", text)
