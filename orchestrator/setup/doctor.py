"""Each known way in which the hooks silently do not work, with its fix."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from ...hooks.guards import GUARDS
from ...state.config.policy import check_config, current_policy
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import store
from ..hosts.base import Finding, Host
from ..hosts.settings import (
    our_hooks,
    read_settings,
    readable_settings,
    registered_commands,
    settings_paths,
)
from ..sessions.finding import readable_sessions
from . import health
from .probes import Probes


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
        yield from Probes(host, root, commands).findings()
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
