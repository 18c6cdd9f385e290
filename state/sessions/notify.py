"""Runs the user's `notify` command. Nothing that it does can harm a session."""

from __future__ import annotations

import json
import os
import subprocess
import time

from ..config.policy import session_policy
from ..errors import AgentguardError
from ..masking import without_secrets
from ..project import Project
from . import journal
from .activity import RUN_VARIABLE
from .session import Session
from .tasks import count_tasks

# A slower command is left to finish by itself, because a hook must not wait on it.
_SECONDS_WAITED = 1.0
_EVENTS = {"deadline": "limit", "budget": "limit"}


def send(project: Project, session: Session, kind: str, message: str) -> None:
    event = {
        "event": _EVENTS.get(kind, kind),
        "message": without_secrets(message, project),
        "session": session.id,
        "name": session.name,
        "project": project.root,
        "outcome": session.outcome,
        "counts": count_tasks(session.tasks),
        "at": time.time(),
    }
    try:
        if command := session_policy(project, session.id).notify:
            _run(command, project.root, json.dumps(event) + "\n")
    except subprocess.TimeoutExpired:
        pass
    except (AgentguardError, OSError, ValueError, subprocess.CalledProcessError) as error:
        journal.record(project, session.id, "notify_failed", kind=kind, text=str(error))


def _run(command: str, folder: str, event: str) -> None:
    """The event goes through a pipe, since the disk may be full."""
    process = subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        # Not marked as a part of the run, so that it may outlive the host.
        env={name: value for name, value in os.environ.items() if name != RUN_VARIABLE},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    process.communicate(event.encode(), _SECONDS_WAITED)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
