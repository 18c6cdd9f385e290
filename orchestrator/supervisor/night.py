"""Before the first launch: everything that can be found wrong while the user is still awake."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ...hooks.guards.queries import is_protected_branch
from ...hooks.outcomes import changing
from ...state import activity, git, journal, locks, store
from ...state.errors import AgentguardError
from ...state.project import Project, project_here
from ...state.session import Session
from ...state.tasks import TaskList
from ..hosts import host_named
from ..hosts.base import Host
from ..hosts.driver import Driver
from ..install import install_if_missing
from ..processes import end_tree, on_termination
from ..progress import Display
from ..sessions import starting
from ..sessions.finding import find_session, identify_caller, readable_sessions
from .awake import kept_awake
from .launch import run_mark
from .loop import Limits, Supervisor
from .pacing import Finish


@dataclass
class Request:
    file: Path | None = None
    session: str | None = None
    host: str | None = None
    name: str | None = None
    tag: str | None = None
    restart: bool = False
    deadline: float | None = None
    max_cost: float | None = None
    host_arguments: list[str] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)


def run_night(request: Request, display: Display) -> Session | None:
    """None if the file's tasks are all done already."""
    if request.file:
        project, earlier = project_here(os.getcwd()), None
        plan = starting.read_plan(project, request.file, request.tag, identify_caller())
    else:
        project, session_id = find_session(request.session)
        earlier, plan = _continuable(project, session_id), None
    host = host_named(request.host or (earlier.host if earlier else "claude"))
    same_host = earlier is not None and earlier.host == host.name
    arguments = request.host_arguments or (earlier.host_arguments if earlier and same_host else [])
    program = _program_of(host)
    with closing(host.driver(Path(project.root), arguments)) as driver:
        _check_host(host, driver, request, display)
        _end_orphans(project)
        session = _started(project, plan, host, request, display) if plan else earlier
        if session is None:
            return None
        busy = f"Another `agentguard run` is supervising session {session.id}."
        with locks.holding(store.supervisor_lock(project, session.id), 0.5, busy), kept_awake():
            _take_over(project, session.id, host, arguments, request, display)
            _warn_of_denials(driver, session.work, display)
            supervisor = Supervisor(project, session.id, program, driver, display, request.limits)
            return _supervise(supervisor, project)


def _supervise(supervisor: Supervisor, project: Project) -> Session:
    try:
        with on_termination(supervisor.interrupt), supervisor.display:
            _leave_protected_branch(project, supervisor.session.id, supervisor.display)
            return supervisor.run()
    except (AgentguardError, OSError) as error:
        return supervisor.conclude(Finish("failed", str(error)))


def _program_of(host: Host) -> str:
    if program := shutil.which(host.name):
        return os.path.abspath(program)
    raise AgentguardError(
        f"{host.title} is not installed: there is no `{host.name}` on PATH. Install it with "
        f"`npm install -g {host.package}`, or choose another host with --host."
    )


def _continuable(project: Project, session_id: str) -> Session:
    session = store.load_and_repair(project, session_id)
    if session.state == "ended":
        raise AgentguardError(
            f"Session {session.id} has ended ({session.outcome}). To start its task file again: "
            f"agentguard run {shlex.quote(session.source.path)}"
        )
    if activity.is_supervised(project, session.id):
        raise AgentguardError(f"Another `agentguard run` is supervising session {session.id}.")
    if not session.headless and activity.is_working(project, session):
        raise AgentguardError(
            f"An agent is working on session {session.id}. To take the session from it, first "
            "run `agentguard session pause`."
        )
    return session


def _check_host(host: Host, driver: Driver, request: Request, display: Display) -> None:
    if request.max_cost is not None and not driver.reports_cost:
        raise AgentguardError(
            f"{host.title} reports no cost, so --max-cost cannot work. Use --until."
        )
    if not driver.needs_saved_hooks:
        return
    for line in install_if_missing(host, driver.root):
        display.say(line)
    findings = (*host.settings_findings(driver.root), *host.program_findings(driver.root))
    if faults := [
        str(each)
        for each in findings
        if each.level == "fault" and not driver.given(*each.lifted_by)
    ]:
        raise AgentguardError("\n".join(("The agent would run without our hooks.", *faults)))


def _end_orphans(project: Project) -> None:
    """The host of a supervisor that was killed may still be at work."""
    live = project.live_ids()
    for session in readable_sessions(project, [], live):
        if (session.headless or session.reserved) and not activity.is_supervised(
            project, session.id
        ):
            end_tree(None, run_mark(project, session.id))


def _started(
    project: Project, plan: starting.Plan, host: Host, request: Request, display: Display
) -> Session | None:
    options = starting.Options(
        host.name, "progress", request.name, request.deadline, request.restart, supervised=True
    )
    start = starting.start(project, plan, options)
    for line in (*plan.remarks, *start.remarks):
        display.say(line)
    return start.session


def _take_over(
    project: Project,
    session_id: str,
    host: Host,
    arguments: list[str],
    request: Request,
    display: Display,
) -> None:
    with changing(project, session_id) as session:
        session.require_live()
        if session.past_deadline and request.file is None:
            session.deadline = None
            display.say("The session's deadline has passed, and is dropped.")
        session.deadline = request.deadline or session.deadline
        session.max_cost = request.max_cost or session.max_cost
        if not session.headless or session.host != host.name or not session.owner:
            session.wait(reserved=True)
        elif session.state == "paused":
            session.resume()
        session.host, session.host_arguments, session.loop_guard = host.name, arguments, "progress"
        session.alerted.clear()
    log = os.path.relpath(project.session_path(session_id, "host.log"))
    display.say(
        f"Session {session_id}, with the `progress` loop guard. The host's output goes to {log}."
    )


def _leave_protected_branch(project: Project, session_id: str, display: Display) -> None:
    """On a detached HEAD too, where commits are easily lost."""
    branch = git.current_branch(project.root)
    if not (is_protected_branch(project, branch) if branch else git.head_commit(project.root)):
        return
    work = f"agentguard/{session_id}"
    if (
        git.git(project.root, "switch", "-c", work) is None
        and git.git(project.root, "switch", work) is None
    ):
        raise AgentguardError(f"Git could not switch to a work branch. Try `git switch -c {work}`.")
    journal.record(project, session_id, "branched", branch=work)
    display.say(f"Moved from {branch or 'a detached HEAD'} to the work branch {work}.")


def _warn_of_denials(driver: Driver, work: TaskList, display: Display) -> None:
    checks = filter(None, (work.verify, *(task.verify for task in work.tasks)))
    # The start of each check, such as `pytest` or `npm run test`.
    starts = (re.match(r"[\w./-]+(?: -m)?(?: [a-z][\w:-]*(?= |$)){0,2}", check) for check in checks)
    tests = list(dict.fromkeys(start[0] for start in starts if start))[:8]
    if denied := driver.denied_work(["git add", "git commit", *tests]):
        warning, remedy = denied
        display.say(
            f"Warning: {warning} To permit that, press Ctrl-C and go on with this, adding any "
            "other command that the work needs:\n"
            f"  agentguard run -- {shlex.join([*driver.arguments, *remedy])}"
        )
