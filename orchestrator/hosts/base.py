"""What each host must say about itself."""

from __future__ import annotations

import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .driver import Driver

Scope = Literal["local", "project", "user"]
SCOPES: tuple[Scope, ...] = ("local", "project", "user")
Json = dict[str, Any]


@dataclass(frozen=True)
class Hook:
    """One event that we listen to."""

    matcher: str | None = None
    seconds: int = 10


FORMATTER_SECONDS = 60


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "warning", "fault"]
    text: str
    fix: str | None = None
    lifted_by: tuple[str, ...] = ()  # Host arguments with which it does not apply.

    def __str__(self) -> str:
        return f"{self.text} {self.fix}" if self.fix else self.text


class Host(ABC):
    name: str  # Also the name of its program.
    title: str
    package: str  # On npm.
    hooks: Mapping[str, Hook]
    shell_variables: tuple[str, ...]  # Any of these marks an agent's shell.
    conversation_variable: str | None = None
    project_variable: str | None = None
    stop_event, before_tool_event, shell_tool = "Stop", "PreToolUse", "Bash"
    timeout_unit = 1  # What the host counts for a second.
    settings_may_have_comments = False

    @abstractmethod
    def settings_path(self, root: Path, scope: Scope) -> Path: ...

    @abstractmethod
    def driver(self, root: Path, arguments: list[str]) -> Driver: ...

    @abstractmethod
    def settings_findings(self, root: Path) -> Iterable[Finding]:
        """Reasons, seen in files and variables, for which our hooks would not load."""

    def program_findings(self, root: Path) -> Iterable[Finding]:
        """Such reasons that only the host's own program can give."""
        return ()

    def cautions(self) -> Iterable[str]:
        """Ways to lose the hooks that lie in how the host is launched, and so cannot be checked."""
        return ()

    def advice(self) -> Iterable[str]:
        """What the user must do or know after an install."""
        return ()

    def permission_rules(self) -> list[str]:
        """What the host's `permissions.allow` needs, if it has one."""
        return []

    def hook_command(self, spelling: str) -> str:
        return f"{spelling} hook --host {self.name}"

    def hook_groups(self, command: str) -> dict[str, Json]:
        groups: dict[str, Json] = {}
        for event, hook in self.hooks.items():
            timeout = hook.seconds * self.timeout_unit
            handlers = [{"type": "command", "command": command, "timeout": timeout}]
            groups[event] = ({"matcher": hook.matcher} if hook.matcher else {}) | {
                "hooks": handlers
            }
        return groups

    def refusal_in(self, answer: Json) -> str | None:
        """The reason, if the host would take this answer as the refusal of a tool call."""
        output = answer.get("hookSpecificOutput", {})
        denies = output.get("permissionDecision") == "deny" and "hookEventName" in output
        return output.get("permissionDecisionReason") if denies else None

    def ask_program(self, root: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """What the host's program prints. Empty if it is missing or does not answer."""
        try:
            return subprocess.run(
                [shutil.which(self.name) or self.name, *arguments],
                cwd=root,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=30,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return ""
