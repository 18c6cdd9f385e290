"""What can be found wrong before the first launch, while the user is still awake."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import takewhile

from ...hooks.shell.grammar import parse, text_of
from ...hooks.shell.syntax import CHAINS
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions.tasks import TaskList
from ..hosts.base import Host
from ..hosts.driver import Driver
from ..setup.install import bring_up_to_date, install_if_missing

_INTERPRETERS = r"(?:\S*/)?(?:(?:ba|da|z)?sh|python[\d.]*|node|ruby|perl|php)"
_NOT_WORTH_A_RULE = ("cd", "test", "true", "false", "echo", "exit", "sleep", "set", ":")


def program_of(host: Host) -> str:
    if program := shutil.which(host.name):
        return os.path.abspath(program)
    raise AgentguardError(
        f"{host.title} is not installed: there is no `{host.name}` on PATH. Install it with "
        f"`npm install -g {host.package}`, or choose another host with --host."
    )


def from_the_root(arguments: list[str], project: Project) -> list[str]:
    """The host starts in the project's root, where a path typed in a subfolder would miss."""
    if os.path.samefile(".", project.root):
        return arguments
    is_path = (("." in word or "/" in word) and os.path.exists(word) for word in arguments)
    return [os.path.abspath(w) if yes else w for w, yes in zip(arguments, is_path, strict=True)]


def ensure_hooks(host: Host, driver: Driver) -> Iterator[str]:
    if not driver.needs_saved_hooks:
        yield from bring_up_to_date(host, driver.root)
        return
    yield from install_if_missing(host, driver.root)
    findings = (*host.settings_findings(driver.root), *host.program_findings(driver.root))
    faults = (each for each in findings if each.level == "fault")
    if standing := [str(each) for each in faults if not driver.given(*each.lifted_by)]:
        raise AgentguardError("\n".join(("The agent would run without our hooks.", *standing)))


def foretell_denials(driver: Driver, work: TaskList) -> Iterator[str]:
    for_git = [] if work.commit else ["git add", "git commit"]  # Else agentguard commits.
    if not (denied := driver.denied_work([*for_git, *_check_commands(work)])):
        return
    warning, remedy = denied
    yield f"Warning: {warning}"
    if remedy:
        yield "To permit that, press Ctrl-C and go on with this, adding what else the work needs:"
        yield f"  agentguard run -- {shlex.join([*driver.arguments, *remedy])}"


def _check_commands(work: TaskList) -> list[str]:
    """Such as `pytest` or `npm run test`: the agent will want to run them by itself."""
    checks = dict.fromkeys(filter(None, (*work.list_checks, *(task.verify for task in work.tasks))))
    starts = (_start_of(command) for check in checks for command in _commands_in(check))
    return list(dict.fromkeys(filter(None, starts)))[:8]


def _commands_in(script: str) -> Iterator[list[str]]:
    """The words of each command, as written. No rule lets a loop or a `$(...)` through."""
    pending = [parse(script, [])]
    while pending:
        node = pending.pop()
        if node.type == "command":
            yield [text_of(each) for each in node.children if not each.type.endswith("_redirect")]
        elif node.type in ("program", "negated_command", *CHAINS):
            pending += reversed(node.children)


def _start_of(words: list[str]) -> str | None:
    """What a permission rule has to name: an interpreter and its script, or the subcommands."""
    # A rule needs the variables that come before, but for the few that a host passes over.
    words = [word for word in words if not word.startswith("CI=")]
    variables = list(takewhile(lambda word: re.match(r"\w+=", word), words))
    program, *rest = words[len(variables) :] or [":"]
    if program in _NOT_WORTH_A_RULE or (program.endswith("sh") and rest[:1] == ["-c"]):
        return None
    if re.fullmatch(_INTERPRETERS, program):
        named = rest[: 2 if rest[:1] == ["-m"] else 1]
    else:
        named = takewhile(lambda word: re.fullmatch(r"[a-z][\w:-]*", word), rest[:2])
    plain = list(takewhile(_fits_in_a_rule, (*variables, program, *named)))
    return " ".join(plain) if len(plain) > len(variables) else None


def _fits_in_a_rule(word: str) -> bool:
    return bool(re.fullmatch(r"[\w./:=@+-]+", word))
