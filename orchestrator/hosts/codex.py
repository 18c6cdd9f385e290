"""Codex CLI: where its hooks go, whether the user has approved them, and driving it headless."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import threading
import time
import tomllib
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from ... import __version__
from ...state.files import real_path
from ...state.project import common_git_folder, git_folder, main_checkout
from ...state.times import next_clock_time
from ..processes import end_tree
from .base import FORMATTER_SECONDS, Finding, Hook, Json, Scope
from .driver import Driver, Ending, Launch, Observed
from .settings import SettingsHost, is_ours, our_hooks, readable_settings

_APPROVE = "Start `codex` in this project, open /hooks, and approve agentguard's entries."
_NO_COMMITS = "Codex's sandbox keeps .git read-only, so the agent cannot commit."


class Codex(SettingsHost):
    name, title, package = "codex", "Codex CLI", "@openai/codex"
    shell_variables = ("CODEX_SESSION_ID",)
    conversation_variable = "CODEX_SESSION_ID"
    hooks: Mapping[str, Hook] = {
        "SessionStart": Hook(),
        "UserPromptSubmit": Hook(),
        "PreToolUse": Hook(),
        "PostToolUse": Hook(seconds=FORMATTER_SECONDS),
        "Stop": Hook(),
        "SessionEnd": Hook(seconds=3),  # Codex allows it no longer.
    }

    def settings_path(self, root: Path, scope: Scope) -> Path:
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        return (home if scope == "user" else root / ".codex") / "hooks.json"

    def driver(self, root: Path, arguments: list[str], sandbox: bool = False) -> CodexDriver:
        return CodexDriver(root, arguments, sandbox)

    def advice(self) -> Iterable[str]:
        yield f"Codex skips each hook that you have not approved, and says nothing. {_APPROVE}"
        yield f"{_NO_COMMITS} To let it, launch Codex with `--add-dir .git`."

    def cautions(self) -> Iterable[str]:
        yield "An approval is lost when the entry is edited, or another is put in before it."
        yield (
            "A linked worktree runs no project hooks without a .codex folder of its own. "
            "`--scope user` covers it."
        )
        yield f"{_NO_COMMITS} To let it, launch Codex with `--add-dir .git`."

    def settings_findings(self, root: Path) -> Iterable[Finding]:
        files = readable_settings(self, root)
        for path, settings in files.items():
            if any(our_hooks(settings)) and (strays := set(settings) - {"hooks", "description"}):
                text = f"Codex ignores all of {path}, for its top-level key {min(strays)!r}."
                yield Finding("fault", text, "Remove that key.")
        in_project = any(our_hooks(files.get(self.settings_path(root, "project"), {})))
        if in_project and not self._trusts(root):
            text = "Codex does not trust this project, so it loads none of the project's hooks."
            yield Finding("fault", text, "Start `codex` here and trust the folder.", ("--trust",))

    def program_findings(self, root: Path) -> Iterable[Finding]:
        listed = self.listed_hooks(root)
        if listed is None:
            yield Finding("warning", "Codex did not say which hooks are approved.", _APPROVE)
        elif not listed:
            yield Finding(
                "fault",
                "Codex lists none of agentguard's hooks.",
                "Trust the project, and see that config.toml does not turn hooks off.",
                ("--trust",),
            )
        elif skipped := [hook for hook in listed if not _will_run(hook)]:
            text = (
                f"Codex will skip {len(skipped)} of our {len(listed)} hooks: "
                "they are not approved, or are switched off."
            )
            yield Finding("fault", text, _APPROVE, ("--dangerously-bypass-hook-trust",))
        else:
            yield Finding("ok", "Codex has agentguard's hooks as approved.")

    def listed_hooks(self, root: Path) -> list[Json] | None:
        """Our hooks, as Codex's own server lists them. This only asks; it approves nothing."""
        client = {"clientInfo": {"name": "agentguard", "version": __version__}}
        requests = (
            {"id": 1, "method": "initialize", "params": client},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
        )
        with subprocess.Popen(
            [shutil.which(self.name) or self.name, "app-server"],
            cwd=root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        ) as server:
            assert server.stdin and server.stdout
            watchdog = threading.Timer(20, end_tree, [server.pid])
            watchdog.start()
            try:
                server.stdin.write("".join(f"{json.dumps(each)}\n" for each in requests).encode())
                answer = next(
                    each for each in map(json.loads, server.stdout) if each.get("id") == 2
                )
                return [hook for hook in answer["result"]["data"][0]["hooks"] if is_ours(hook)]
            except (OSError, ValueError, LookupError, StopIteration):
                return None
            finally:
                watchdog.cancel()
                end_tree(server.pid)

    def _trusts(self, root: Path) -> bool:
        path = self.settings_path(root, "user").with_name("config.toml")
        try:
            projects = tomllib.loads(path.read_text("utf-8-sig")).get("projects", {})
        except (OSError, ValueError):
            return False
        folders = (str(root), main_checkout(str(root)))
        return any(projects.get(each, {}).get("trust_level") == "trusted" for each in folders)


class CodexDriver(Driver):
    reserved_options = ("--ephemeral", "resume", "fork")

    def new_conversation(self) -> None:
        return None

    def denied_work(self, commands: list[str]) -> tuple[str, list[str]] | None:
        unconfined = self.given("--dangerously-bypass-approvals-and-sandbox", "--yolo")
        if unconfined or "danger-full-access" in self.values("--sandbox", "-s"):
            return None
        opened = [real_path(self.root / each) for each in self.values("--add-dir")]
        needed = dict.fromkeys((common_git_folder(str(self.root)), git_folder(str(self.root))))
        closed = [folder for folder in needed if os.path.isdir(folder) and folder not in opened]
        words = [
            word for each in closed for word in ("--add-dir", os.path.relpath(each, self.root))
        ]
        return (_NO_COMMITS, words) if words else None

    def command(self, launch: Launch) -> list[str]:
        chosen = self.given(
            *("--sandbox", "-s", "--approve-for-me"),
            *("--dangerously-bypass-approvals-and-sandbox", "--yolo"),
        )
        sandbox = [] if chosen else ["--sandbox", "workspace-write"]
        resuming = ["resume", str(launch.conversation)] if launch.resume else []
        return ["exec", *self.arguments, "--json", *sandbox, *resuming, launch.prompt]

    def read(self, event: dict[str, Any], seen: Observed) -> None:
        match event.get("type"):
            case "thread.started":
                seen.conversation = event["thread_id"]
            case "item.started" | "item.completed" if event["item"]["type"] != "error":
                seen.model_answered = True
            case "turn.completed":
                seen.ending = Ending("quit")
            case "turn.failed":
                seen.ending = _failure(event["error"]["message"])

    def ending(self, exit_code: int, errors: str, seen: Observed) -> Ending:
        if not seen.ending and re.search("no rollout found|thread/resume", errors):
            return Ending("lost", errors)
        return super().ending(exit_code, errors, seen)


def _will_run(hook: Json) -> bool:
    return hook.get("trustStatus") not in ("untrusted", "modified") and hook.get("enabled", True)


def _failure(message: str) -> Ending:
    """Every API failure exits with 1. Only the message tells them apart."""
    if "usage limit" in message:
        return Ending("limit", message, reset_time(message, time.time()))
    if re.search(r"Quota exceeded|status 40[1-4]|Missing environment variable", message):
        return Ending("fatal", message)
    lost = re.search(r"context window|context_length_exceeded|invalid_request_error", message)
    return Ending("lost" if lost else "outage", message)


def reset_time(message: str, now: float) -> float | None:
    """Codex states it in local time, cut to the minute, with a date if it is not today."""
    stated = re.search(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message)
    if not stated:
        return None
    day, year, clock = stated.groups()
    if day:
        return datetime.strptime(f"{day} {year} {clock}", "%b %d %Y %I:%M %p").timestamp()
    # From a little earlier, so that a reset within this very minute is not put off to tomorrow.
    return next_clock_time(clock, now - 300)
