"""Proof that the hooks fire: the registered commands are run against scratch state."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..hooks.guards import GUARDS
from ..state import store
from ..state.errors import AgentguardError
from ..state.policy import check_config, current_policy
from ..state.project import Project
from ..state.text import one_line
from .hosts.base import Finding, Host, Json
from .hosts.settings import (
    our_hooks,
    read_settings,
    readable_settings,
    registered_commands,
    settings_paths,
)
from .rehearsal import context_in, payload, scratch_repository
from .sessions import health, starting
from .sessions.finding import Caller, readable_sessions

_TASK = "Rehearse the night"


def examine(host: Host, project: Project) -> Iterator[Finding]:
    root = Path(project.root)
    yield from _config(project)
    store.repair_markers(project)
    problems: list[str] = []
    for session in readable_sessions(project, problems, project.live_ids()):
        problems += health.damage_in(project, session)
    yield from (Finding("fault", problem.removeprefix("Warning: ")) for problem in problems)
    yield from _registration(host, root)
    yield from host.settings_findings(root)
    if commands := registered_commands(host, root):
        yield from _Probes(host, root, commands).findings()
    if not shutil.which(host.name):
        yield Finding(
            "warning", f"`{host.name}` is not on PATH, so {host.title} itself was not asked."
        )
    elif commands:
        yield from host.program_findings(root)
    yield from (Finding("note", caution) for caution in host.cautions())


def _config(project: Project) -> Iterator[Finding]:
    try:
        yield from (
            Finding("warning", each.removeprefix("Warning: ")) for each in check_config(project)
        )
    except AgentguardError as error:
        yield Finding("fault", str(error), "Until it is mended, the last good policy stays on.")
        return
    policy = current_policy(project)
    for guard in GUARDS:
        if (mode := policy.mode(guard)) in ("log", "off"):
            yield Finding(
                "warning", f"The {guard} guard is in mode `{mode}`, so it refuses nothing."
            )


def _registration(host: Host, root: Path) -> Iterator[Finding]:
    install = f"Run `agentguard install --host {host.name}`."
    for path in settings_paths(host, root):
        try:
            read_settings(path)
        except AgentguardError as error:
            yield Finding("warning" if host.settings_may_have_comments else "fault", str(error))
    commands = registered_commands(host, root)
    if missing := [event for event in host.hooks if event not in commands]:
        events = ", ".join(missing) if commands else "any event"
        yield Finding(
            "fault", f"No agentguard hook is registered with {host.title} for {events}.", install
        )
    else:
        yield Finding(
            "ok", f"Hooks are registered with {host.title} for all {len(host.hooks)} events."
        )
    if any(len(set(each)) > 1 for each in commands.values()):
        text = "The hook is registered under two spellings, so it runs twice."
        yield Finding("warning", text, "Remove one with `agentguard uninstall --scope`.")
    for path, settings in readable_settings(host, root).items():
        for event, group, handler in our_hooks(settings):
            usual = (None, "", "*", host.hooks[event].matcher if event in host.hooks else None)
            if group.get("matcher") not in usual or handler.get("async") or handler.get("if"):
                text = (
                    f"In {path}, a `matcher`, `if` or `async` "
                    f"keeps our {event} hook from doing its work."
                )
                yield Finding("fault", text, install)


class _Probes:
    def __init__(self, host: Host, root: Path, commands: dict[str, list[str]]) -> None:
        self.host, self.root, self.commands = host, root, commands

    def findings(self) -> Iterator[Finding]:
        fix = f"Run `agentguard install --host {self.host.name}`."
        try:
            with scratch_repository({"tasks.yaml": f"- {_TASK}\n"}) as scratch:
                project = Project(str(scratch))
                plan = starting.read_plan(project, scratch / "tasks.yaml", None, Caller())
                starting.start(project, plan, starting.Options(self.host.name, "once"))
                for claim, event, fields, holds in self._probes():
                    for command in self.commands.get(event, [])[:1]:
                        if holds(self._answer(command, payload(scratch, event, **fields))):
                            yield Finding("ok", f"{claim}.")
                        else:
                            yield Finding(
                                "fault",
                                f"Not so: {claim.lower()}. `{command}` answered wrongly.",
                                fix,
                            )
        except AgentguardError as error:
            yield Finding("fault", str(error), fix)

    def _probes(self) -> Iterator[tuple[str, str, Json, Callable[[Json], Any]]]:
        host = self.host

        def shell(command: str) -> Json:
            return {"tool_name": host.shell_tool, "tool_input": {"command": command}}

        def briefs(answer: Json) -> bool:
            return _TASK in context_in(answer)

        def blocks(answer: Json) -> bool:
            return answer.get("decision") == "block" and _TASK in answer.get("reason", "")

        yield "A new conversation is briefed", "SessionStart", {"source": "startup"}, briefs
        yield "An early stop is blocked", host.stop_event, {"stop_hook_active": False}, blocks
        yield (
            "The loop guard lets a second stop through",
            host.stop_event,
            {"stop_hook_active": True},
            lambda answer: "decision" not in answer,
        )
        yield (
            "A resumed conversation is briefed again",
            "SessionStart",
            {"source": "resume"},
            briefs,
        )
        yield "A secret file is refused", host.before_tool_event, shell("cat .env"), host.refusal_in
        yield (
            "A commit on main is refused",
            host.before_tool_event,
            shell("git commit -m x"),
            host.refusal_in,
        )
        yield (
            "The sample .env.example is readable",
            host.before_tool_event,
            shell("cat .env.example"),
            lambda answer: not answer,
        )

    def _answer(self, command: str, stdin: str) -> Json:
        env = {name: value for name, value in os.environ.items() if name != "AGENTGUARD_SESSION"}
        env |= {self.host.project_variable: str(self.root)} if self.host.project_variable else {}
        try:
            done = subprocess.run(
                command,
                shell=True,
                cwd=self.root,
                env=env,
                input=stdin.encode(),
                capture_output=True,
                timeout=10,
            )
        except subprocess.TimeoutExpired:
            raise AgentguardError(f"`{command}` did not answer within 10 seconds.") from None
        said = one_line((done.stderr or done.stdout).decode(errors="replace")[-300:], 300)
        if done.returncode:
            raise AgentguardError(f"`{command}` exits with code {done.returncode}: {said}")
        try:
            return dict(json.loads(done.stdout.strip() or b"{}"))
        except (ValueError, TypeError):
            raise AgentguardError(
                f"`{command}` prints more than JSON, so the host ignores it: {said}"
            ) from None
