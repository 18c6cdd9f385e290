"""What no checkpoint can bring back is left to the user."""

from __future__ import annotations

import re
import shlex

from ..effects.kinds import Effect, Kill, Outside, WipeData
from .context import Context, Finding
from .rules import matches_command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_LEAVE_IT = "If the task needs it, block the task and say which command the user should run."
# Each rule: why the call is refused, and what to do instead.
_RULES = {
    "database": (
        "It destroys data that nothing here can bring back.",
        "Use a forward migration, a WHERE clause, or a database that is made for tests.",
    ),
    "cloud": (
        "It changes live infrastructure, which cannot be taken back.",
        "Stop at the plan, the diff or a dry run.",
    ),
    "volume": (
        "A volume may hold the only copy of a database.",
        "Stop, remove or rebuild the containers, and leave their volumes.",
    ),
    "process": (
        "It stops more than this work started, and nobody is there to start it again.",
        "End your own process by its id, its job, its port or its full command line.",
    ),
    "publish": ("What is published cannot be called back.", "Stop at the build or a dry run."),
    "forge": (
        "It changes what the whole team shares, and cannot be taken back.",
        "Push a work branch and open a pull request.",
    ),
    "settings": (
        "It changes the user's own settings, outside the project.",
        "Give the setting to the one command, by an option or a variable.",
    ),
    "remote-files": ("Nothing here can bring back another machine's files.", "Leave them."),
}
# Programs of which any machine may be running several, for the user or for the agent's own host.
_SHARED = """
    node nodejs npm npx yarn pnpm bun deno python python2 python3
    pip uv ruby bundle java php php-fpm perl go cargo dotnet beam.smp sh bash zsh fish tmux screen
    ssh sshd ssh-agent git vim nvim emacs code cursor electron chrome chromium google-chrome firefox
    safari terminal iterm2 finder dock docker dockerd containerd podman postgres postgresql mysql
    mysqld mariadbd mongod redis-server nginx apache2 httpd systemd cron claude codex gemini copilot
    opencode xcode simulator slack teams zoom outlook spotify msedge brave explorer idea pycharm
"""
_SHARED_APPS = ("google chrome", "docker desktop", "visual studio code", "microsoft edge")
# What does not narrow a name down: the system's folder before it, and a version after it.
_DECORATION = r"^(?:/usr|/usr/local|/opt/homebrew)?/s?bin/|(?<=\w\w\w)\d\.\d+$"


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    if (
        isinstance(effect, Outside)
        and _does_harm(effect, context)
        and not _is_allowed(effect, context)
    ):
        why, instead = _RULES[effect.kind]
        finding = Finding(effect.kind, effect.what, why, f"{instead} {_LEAVE_IT}")
        finding.is_for_workers = True
        for run in effect.runs[-1:]:
            finding.exception = shlex.join((run.program, *run.arguments[:6]))
        yield finding


def _does_harm(effect: Outside, context: Context) -> bool:
    if isinstance(effect, WipeData):
        from .scratch_databases import is_for_tests

        return not is_for_tests(effect.target, context)
    return _is_shared(effect.pattern) if isinstance(effect, Kill) else True


def _is_shared(pattern: str) -> bool:
    from ..effects.line_matcher import Matcher

    name = re.sub(_DECORATION, "", pattern.strip().removeprefix("bin/"))
    matcher = Matcher([f"^({name})"])
    matcher.ignore_case = True
    return bool(matcher.selected([*_SHARED.split(), *_SHARED_APPS]))


def _is_allowed(effect: Outside, context: Context) -> bool:
    """By this guard's list, or as an exception to one of the user's own rules."""

    def is_among(commands: list[list[str]]) -> bool:
        return any(matches_command(words, run) for words in commands for run in effect.runs)

    rules = context.policy.items("rules", "list")
    is_excepted = any(is_among([r["command"]]) and is_among(r.get("allow", [])) for r in rules)
    return is_excepted or is_among(context.policy.items("outside", "allow"))
