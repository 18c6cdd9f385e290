"""What can be found wrong before the first launch, while the user is still awake."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator

from ...hooks.guards.queries import is_protected_branch
from ...state import git
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.tasks import TaskList
from ..hosts.base import Host
from ..hosts.driver import Driver
from ..setup.install import bring_up_to_date, install_if_missing

# The start of a command: an interpreter with its script, or a program with its subcommands.
_START = (
    r"(?:\S*/)?(?:(?:ba|z)?sh|python[\d.]*|node) (?:-m )?[\w./]\S*"
    r"|[\w./-]+(?: [a-z][\w:-]*(?!\S)){0,2}"
)
_NOT_WORTH_A_RULE = (
    r"(?:cd|test|true|false|echo|exit|sleep|export)(?: .*)?|(?:ba|z)?sh|python[\d.]*|node"
)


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


def leave_protected_branch(project: Project, session_id: str) -> Iterator[str]:
    """On a detached HEAD too, where commits are easily lost."""
    root, work = project.root, f"agentguard/{session_id}"
    branch = git.current_branch(root)
    if not (is_protected_branch(project, branch) if branch else git.head_commit(root)):
        return
    exists = git.git(root, "show-ref", "--verify", "-q", f"refs/heads/{work}") is not None
    git.run_git(root, "switch", *["-c"] * (not exists), work)
    journal.record(project, session_id, "branched", branch=work)
    yield f"Moved from {branch or 'a detached HEAD'} to the work branch {work}."


def foretell_denials(driver: Driver, work: TaskList) -> Iterator[str]:
    if not (denied := driver.denied_work(["git add", "git commit", *_check_commands(work)])):
        return
    warning, remedy = denied
    yield f"Warning: {warning}"
    if remedy:
        yield "To permit that, press Ctrl-C and go on with this, adding what else the work needs:"
        yield f"  agentguard run -- {shlex.join([*driver.arguments, *remedy])}"


def _check_commands(work: TaskList) -> list[str]:
    """Such as `pytest` or `npm run test`: the agent will want to run them by itself."""
    checks = dict.fromkeys(filter(None, (work.verify, *(task.verify for task in work.tasks))))
    commands = (part for check in checks for part in re.split(r"&&|\|\|?|[;\n]", check))
    starts = (re.match(rf"\s*(?:\w+=\S* +)*({_START})", command) for command in commands)
    found = dict.fromkeys(start[1] for start in starts if start)
    return [each for each in found if not re.fullmatch(_NOT_WORTH_A_RULE, each)][:8]
