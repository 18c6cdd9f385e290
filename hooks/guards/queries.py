"""The guards' answers, for commands that a person runs. Nothing is logged."""

from __future__ import annotations

from ...state.project import Project
from ...state.sessions.markers import live_markers
from ..effects.repository import Repository
from ..protocol.actions import RunShell
from .before_tool import judge
from .context import Context
from .git import is_protected


def context_of(
    project: Project, conversation: str | None = None, as_worker: bool = False
) -> Context:
    return Context(project, live_markers(project), conversation, can_ask=True, as_worker=as_worker)


def refusal_of(command: str, project: Project) -> str | None:
    """As for a worker, since the command is to run in a session."""
    context = context_of(project, as_worker=True)
    findings = judge([RunShell(command)], project.checkout, context)
    return next((str(finding) for finding in findings if finding.mode != "log"), None)


def is_protected_branch(project: Project, branch: str) -> bool:
    return is_protected(
        branch, Repository(project.checkout), context_of(project, as_worker=True).policy
    )
