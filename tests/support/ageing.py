"""Lets time pass for a session, by moving its recorded moments back."""

from agentguard.state.project import Project
from agentguard.state.sessions import store

_MOMENTS = ("started_at", "active_at", "stopped_at", "waiting_since", "deadline")


def age(box, hours):
    project = Project(str(box.root))
    for session_id in project.live_ids():
        with store.transaction(project, session_id) as session:
            for name in _MOMENTS:
                if getattr(session, name) is not None:
                    setattr(session, name, getattr(session, name) - hours * 3600)
    for heartbeat in box.root.glob(".agentguard/sessions/*/heartbeat"):
        heartbeat.write_text(str(float(heartbeat.read_text()) - hours * 3600))
