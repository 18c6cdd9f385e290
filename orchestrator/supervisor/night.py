"""From a request to a supervised session: a new one, or the live one taken over."""

from __future__ import annotations

import os
import shlex
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from ...state import locks
from ...state.errors import AgentguardError
from ...state.project import Project, project_here
from ...state.sessions import activity, store
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ..hosts import host_named
from ..hosts.base import Host
from ..processes import end_orphans, on_termination
from ..sessions import starting
from ..sessions.finding import find_session, identify_caller, readable_sessions
from . import preflight
from .awake import kept_awake
from .loop import Limits, Supervisor
from .pacing import Finish
from .progress import Display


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
    remembered = earlier.host_arguments if earlier and same_host else []
    arguments = preflight.from_the_root(request.host_arguments, project) or remembered
    program = preflight.program_of(host)
    with closing(host.driver(Path(project.root), arguments)) as driver:
        if request.max_cost is not None and not driver.reports_cost:
            raise AgentguardError(f"{host.title} reports no cost for --max-cost. Use --until.")
        display.say(*preflight.ensure_hooks(host, driver))
        for each in readable_sessions(project, [], project.live_ids()):
            end_orphans(project, each)
        session = _started(project, plan, host, request, display) if plan else earlier
        if session is None:
            return None
        busy = f"Another `agentguard run` is supervising session {session.id}."
        with locks.holding(project.supervisor_lock(session.id), 0.5, busy), kept_awake():
            _take_over(project, session.id, host, arguments, request, display)
            display.say(*preflight.foretell_denials(driver, session.work))
            supervisor = Supervisor(project, session.id, program, driver, display, request.limits)
            return _supervise(supervisor, project)


def _supervise(supervisor: Supervisor, project: Project) -> Session:
    try:
        with on_termination(supervisor.interrupt), supervisor.display:
            supervisor.display.say(
                *preflight.leave_protected_branch(project, supervisor.session.id)
            )
            return supervisor.run()
    except (AgentguardError, OSError) as error:
        return supervisor.conclude(Finish("failed", str(error)))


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


def _started(
    project: Project, plan: starting.Plan, host: Host, request: Request, display: Display
) -> Session | None:
    options = starting.Options(
        host.name, "progress", request.name, request.deadline, request.restart, supervised=True
    )
    start = starting.start(project, plan, options)
    display.say(*plan.remarks, *start.remarks)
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
        if not session.headless or session.host != host.name or not session.workers:
            session.wait(reserved=True)
        elif session.state == "paused":
            session.resume()
        session.host, session.host_arguments, session.loop_guard = host.name, arguments, "progress"
        session.alerted.clear()
    log = os.path.relpath(project.session_path(session_id, "host.log"))
    display.say(
        f"Session {session_id}, with the `progress` loop guard. The host's output goes to {log}."
    )
