"""A conversation starts, gets a prompt, stops or closes: who owns a session, and what they hear."""

from __future__ import annotations

import time

from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.changes import HOOK_PATIENCE, changing
from ...state.sessions.markers import Marker
from ...state.sessions.session import Session
from ...state.text import count
from ..protocol.events import (
    SIGNATURE,
    Closed,
    Event,
    HostNotice,
    Origin,
    Prompted,
    Reply,
    Started,
    Stopping,
)
from . import gate
from .brief import Commands, full_brief
from .notices import take_notice

# How soon after its owner was cleared a session follows it to the new id.
_SECONDS_TO_FOLLOW_CLEAR = 30
_ONLY_IF_ASKED = "Do what the user asks; go back to the tasks only if they ask for that."


def respond(
    event: Event, origin: Origin, project: Project, markers: list[Marker], launched_for: str | None
) -> Reply | None:
    """`launched_for` is the session that the launcher of this conversation named, if any."""
    if len(markers) == 1 and markers[0].owner == origin.conversation:
        return _to_owner(project, markers[0].id, event, origin)
    sessions = _readable(project, markers, origin)
    owned = next((each for each in sessions if each.owner == origin.conversation), None)
    for candidate in sessions:
        if _may_claim(candidate, event, launched_for) and not (
            owned and activity.is_working(project, owned)
        ):
            return _claim(project, candidate.id, event, origin, launched_for, owned)
    return _to_owner(project, owned.id, event, origin) if owned else None


def _to_owner(project: Project, session_id: str, event: Event, origin: Origin) -> Reply | None:
    with changing(project, session_id, HOOK_PATIENCE) as session:
        if session.owner != origin.conversation or session.state == "ended":
            return None
        return _for_owner(event, session, project)


def _readable(project: Project, markers: list[Marker], origin: Origin) -> list[Session]:
    """Damage to another conversation's session is not this one's concern."""
    sessions: list[Session] = []
    for marker in markers:
        try:
            session = store.load_and_repair(project, marker.id)
        except AgentguardError:
            if marker.owner == origin.conversation or (len(markers) == 1 and not marker.owner):
                raise
            continue
        if session.state != "ended":
            sessions.append(session)
    return sessions


def _may_claim(session: Session, event: Event, launched_for: str | None) -> bool:
    if _follows_clear(session, event):
        return True
    arrives = (isinstance(event, Prompted) and event.by_person) or (
        isinstance(event, Started) and event.how != "compacted"
    )
    invited = launched_for == session.id if launched_for else not session.reserved
    return session.state == "waiting" and arrives and invited


def _follows_clear(session: Session, event: Event) -> bool:
    return (
        isinstance(event, Started)
        and event.how == "cleared"
        and session.state != "ended"
        and session.cleared_at is not None
        and abs(time.time() - session.cleared_at) < _SECONDS_TO_FOLLOW_CLEAR
    )


def _claim(
    project: Project,
    session_id: str,
    event: Event,
    origin: Origin,
    launched_for: str | None,
    given_up: Session | None,
) -> Reply | None:
    with changing(project, session_id, HOOK_PATIENCE) as session:
        if not _may_claim(session, event, launched_for):
            return None  # Another conversation was quicker.
        if _follows_clear(session, event):
            session.owner, session.cleared_at = origin.conversation, None
            return _for_owner(event, session, project)
        session.claim(origin.conversation, origin.host)
        session.briefed()
    if given_up:
        disown(project, given_up.id)
    left = count(sum(task.status == "open" for task in session.tasks), "open task")
    return Reply(
        context=full_brief(session, Commands(project, session.id)),
        warning=f"{SIGNATURE} This conversation now works on session {session.id} ({left}). "
        "To let it go, run `agentguard session pause` in a terminal.",
    )


def disown(project: Project, session_id: str) -> None:
    """A conversation owns one session. The one it leaves is paused, for the user to resume."""
    with changing(project, session_id, HOOK_PATIENCE) as session:
        if session.state != "ended":
            session.pause("user")
            session.owner = None


def _for_owner(event: Event, session: Session, project: Project) -> Reply | None:
    commands = Commands(project, session.id)
    match event:
        case Stopping():
            return gate.on_stop(session, event, activity.running_checks(project, session), commands)
        case Started():
            return _on_start(event, session, project, commands)
        case Prompted(by_person=True) if session.state == "running":
            return _on_prompt(session, project, commands)
        case Closed(cleared=True):
            session.cleared_at = time.time()
        case Closed() if session.state == "running" and session.stopped_at is None:
            if trouble := event.trouble():
                _on_notice(trouble, session, project)
            session.stopped_at = time.time()
            session.log("closed")
        case HostNotice() if session.state == "running":
            _on_notice(event, session, project)
    return None


def _on_start(event: Started, session: Session, project: Project, commands: Commands) -> Reply:
    if event.how == "compacted":
        session.log("compacted")
    else:
        session.new_turn()
    if session.state == "paused":
        return Reply(context=_paused_notice(commands))
    session.briefed()
    # A resume comes before its prompt, so it cannot know yet whether this is the morning chat.
    if event.how != "compacted" and activity.long_silent(project, session):
        opening = f"Work on this task list stopped more than an hour ago. {_ONLY_IF_ASKED}"
        return Reply(context=full_brief(session, commands, opening))
    return Reply(context=full_brief(session, commands))


def _on_prompt(session: Session, project: Project, commands: Commands) -> Reply | None:
    session.new_turn()
    session.headless = session.headless and activity.is_supervised(project, session.id)
    if not activity.long_silent(project, session):
        session.back_to_work()
        return None
    session.pause("morning")
    return Reply(
        context=_paused_notice(commands),
        warning=f"{SIGNATURE} The agent stopped more than an hour ago, so session {session.id} is "
        "now paused and this chat is not held. `agentguard session resume`, or closing a task, "
        "wakes it.",
    )


def _on_notice(notice: HostNotice, session: Session, project: Project) -> None:
    # A supervisor reads the host's own output, which says more, and it may yet recover.
    if notice.kind == "permission_prompt" or not activity.is_supervised(project, session.id):
        take_notice(session, notice)


def _paused_notice(commands: Commands) -> str:
    return (
        f"{SIGNATURE} The task session is paused. {_ONLY_IF_ASKED} "
        f"To see where it stands:\n  {commands.task('list')}"
    )
