"""Reads a session's record, its journal and git, once, into a report. It changes none of them."""

from __future__ import annotations

import hashlib
import os
import time
from collections import Counter

from ...state.files import content_of
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.session import Session
from ...state.sessions.tasks import CheckResult, Task, count_tasks, held_ids, working_order
from ...state.text import plain
from . import timing
from .commits import git_work
from .history import History, by_guard, duration, moment
from .model import Check, Commit, Entry, Gap, Report, Standing, TaskFile, TaskReport
from .needs import Advice, needs_of, situation_of
from .timing import Share


def gather(project: Project, session_id: str) -> Report:
    session, now = store.load(project, session_id), time.time()
    history = History(project, session, now)
    situation, summary = situation_of(project, session, history)
    start, checks = session.started_at, activity.running_checks(project, session)
    spans = timing.spans_of(history, start, now if situation == "working" else None, checks)
    # The record's own times stand in for a journal that is lost.
    end = max([spans[-1].end if spans else start, *(task.closed_at or 0 for task in session.tasks)])
    git, commits = git_work(project, session, history)
    tasks = task_reports(session, timing.task_shares(history, spans), commits)
    refusals = history.refusals()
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
        refusals_by_guard=by_guard(refusals),
        refusals=refusals,
        stops_blocked=len(history.named("stop_blocked")),
        compactions=len(history.named("compacted")),
        launches=len(history.named("launched")),
        waits=history.waits(),
        silent_gaps=[
            Gap(moment(span.start), duration(span.end - span.start))
            for span in spans
            if span.activity == "silent"
        ],
        questions=history.entries("question"),
        host_denials=history.entries("permission_denied"),
        incidents=history.incidents(),
        task_file=_task_file(project, session, history),
        damaged_journal_lines=history.damaged_lines,
        recovered_files=[
            plain(os.path.relpath(path, project.root))
            for path in store.recovered_files(project, session.id)
        ],
        timeline=timing.timeline(history, spans, start, end),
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


def task_reports(
    session: Session, shares: dict[str, Share], commits: dict[str, list[Commit]]
) -> list[TaskReport]:
    held = held_ids(session.tasks)
    reports: list[TaskReport] = []
    for task in session.tasks:
        share, own = shares.get(task.id), commits.get(task.id, [])
        report = TaskReport(
            id=plain(task.id),
            title=plain(task.title),
            status=task.status,
            verified=task.verified,
            standing="held" if task.id in held else _standing(task, session, share),
            rechecked=task.verified and session.outcome == "complete",
            added_by_agent=task.origin == "agent",
            done_before=task.done_before,
            blocked_reason=task.blocked_reason and plain(task.blocked_reason),
            started_at=moment(share.started_at) if share else None,
            closed_at=moment(task.closed_at) if task.closed_at else None,
            seconds=round(share.seconds, 3) if share else 0.0,
            attempts=task.attempts,
            verify=task.verify and plain(task.verify),
            last_check=check_report(task.last_check),
            notes=[Entry(moment(note.at), plain(note.text)) for note in task.notes],
            commits=own,
            lines_added=sum(commit.lines_added for commit in own),
            lines_removed=sum(commit.lines_removed for commit in own),
        )
        reports.append(report)
    return reports


def counts_of(session: Session, tasks: list[TaskReport]) -> dict[str, int]:
    """Those of `session status`, then their parts."""
    standings = Counter(task.standing for task in tasks)
    parts = ("claimed", "untouched", "started", "held", "done_before")
    counts = count_tasks(session.tasks) | {part: standings[part] for part in parts}
    return counts | {"verified_before": counts["verified"] - standings["verified"]}


def check_report(result: CheckResult | None) -> Check | None:
    if result is None:
        return None
    return Check(
        command=plain(result.command),
        passed=result.passed,
        exit_code=result.exit_code,
        seconds=duration(result.seconds),
        output=plain(result.output),
        commit=result.commit and plain(result.commit),
        at=moment(result.at),
    )


def _standing(task: Task, session: Session, share: Share | None) -> Standing:
    if task.status == "blocked":
        return "blocked"
    if task.status == "done":
        return "done_before" if task.done_before else "verified" if task.verified else "claimed"
    # Notes are carried over from the last session.
    noted = any(note.at > session.started_at for note in task.notes)
    return "started" if task.attempts or noted or share else "untouched"
