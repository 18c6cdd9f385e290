"""The one place that asks which workspace a session has."""

from __future__ import annotations

from ...state.sessions.session import Session
from ..checks.runner import Runner
from .branch import Branch
from .checkout import Checkout
from .protocol import Workspace


def workspace_of(session: Session, runner: Runner) -> Workspace:
    return Branch(runner) if session.lanes else Checkout(runner)
