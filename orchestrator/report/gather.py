"""Reads a session's record, its journal and git, once, into a report. It changes none of them."""

from __future__ import annotations

import hashlib
import os
import time

from ...state.files import content_of
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.session import Session
from ...state.sessions.tasks import working_order
from ...state.text import plain
from . import incidents, timing
from .commits import git_work
from .events import History, duration, moment
from .model import Entry, Gap, Report, TaskFile
from .needs import Advice, needs_of
from .situation import situation_of
from .task_reports import check_report, counts_of, task_reports
from .timeline import timeline


def gather(project: Project, session_id: str) -> Report:
    session, now = store.load(project, session_id), time.time()
    history = History(project, session, now)
    situation, summary = situation_of(project, session, history)
    start, checks = session.started_at, activity.running_checks(project, session)
    spans = timing.spans_of(history, start, now if situation == "working" else None, checks)
    # The record's own times stand in for a journal that is lost.
    end = max([spans[-1].end if spans else start, *(task.closed_at or 0 for task in session.tasks)])
    git, commits = git_work(project, session, history, end)
    tasks = task_reports(session, timing.task_shares(history, spans), commits)
    refusals = incidents.refusals(history)
    report = Report(
        id=session.id,
        name=session.name and plain(session.name),
        goal=session.work.goal and plain(session.work.goal),
        host=plain(session.host),
        state=session.state,
        conversation=session.owner and plain(session.owner),
        outcome=session.outcome,
        situation=situation,
        summary=summary,
        counts=counts_of(session, tasks),
        next=[plain(task.id) for task in working_order(session.tasks)[:3]],
        needs_you=[],
        next_command=None,
        generated_at=moment(now),
        started_at=moment(start),
        worked_until=moment(end),
        ended_at=moment(session.ended_at) if session.ended_at else None,
        seconds=duration(end - start),
        seconds_by_activity=timing.totals(spans),
        cost_usd=None if session.cost is None else round(session.cost, 6),
        verify=session.work.verify and plain(session.work.verify),
        last_check=check_report(session.last_check),
        tasks=tasks,
        git=git,
        refusals_by_guard=incidents.by_guard(refusals),
        refusals=refusals,
        stops_blocked=len(history.named("stop_blocked")),
        compactions=len(history.named("compacted")),
        launches=len(history.named("launched")),
        waits=incidents.waits(history),
        silent_gaps=[
            Gap(moment(span.start), duration(span.end - span.start))
            for span in spans
            if span.activity == "silent"
        ],
        questions=incidents.entries(history, "question"),
        host_denials=incidents.entries(history, "permission_denied"),
        incidents=incidents.incidents(history),
        task_file=_task_file(project, session, history),
        damaged_journal_lines=history.damaged_lines,
        recovered_files=[
            plain(os.path.relpath(path, project.root))
            for path in store.recovered_files(project, session.id)
        ],
        timeline=timeline(history, spans, start, end),
    )
    advice = Advice(project, session, history)
    report.needs_you = list(needs_of(report, history, advice))
    report.next_command = advice.next_command(report)
    return report


def _task_file(project: Project, session: Session, history: History) -> TaskFile:
    path = plain(session.source.path)
    reloads = [
        Entry(moment(event.at), "; ".join(event.texts("changes")))
        for event in history.named("reloaded")
    ]
    try:
        content = content_of(os.path.join(project.root, session.source.path))
    except OSError:
        return TaskFile(path, "unreadable", reloads)
    if content is None:
        return TaskFile(path, "deleted", reloads)
    is_same = hashlib.sha256(content).hexdigest() == session.source.digest
    return TaskFile(path, "unchanged" if is_same else "edited", reloads)
