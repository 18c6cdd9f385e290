"""Trouble on the host's side: what it means for the session, and when the user hears of it."""

from __future__ import annotations

import time

from ...state.masking import masked
from ...state.sessions.session import Session
from ..protocol.events import HostNotice

REPEATED_DENIALS = 3


def take_notice(session: Session, notice: HostNotice) -> None:
    text = masked(notice.text)
    session.log(notice.kind, text=text)
    if notice.kind == "failed":
        session.stop("failed", text)
    elif notice.kind == "limit":
        session.stopped_at = time.time()
        session.alert("limit", text)
    elif notice.kind == "permission_prompt":
        session.alert("permission_prompt", f"A permission prompt is waiting: {text}")
    else:
        session.denials += 1
        if session.denials == REPEATED_DENIALS:
            message = f"The host has denied {session.denials} calls, the last: {text}"
            session.alert("permission_denials", message)
