"""Reads a session's record, its journal and git, once, into a report. It changes none of them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from ...state.checkpoints import differences, taking
from ...state.checkpoints.store import Checkpoints
from ...state.checkpoints.users_files import AtStart
from ...state.errors import AgentguardError, GitFailed
from ...state.masking import known_secrets
from ...state.project import Project
from ...state.sessions import activity, store
from ...state.sessions.grades import Grades
from ...state.sessions.proof import Run
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task, count_tasks, working_order
from ...state.text import plain
from ..sessions.finding import identify_caller
from ..taskfiles import current_digest
from ..workspace import queries
from . import diffs, timing
from .commits import git_work
from .history import History, by_guard, duration, moment
from .model import (
    Check,
    Command,
    Diff,
    Doubt,
    Entry,
    Gap,
    Incident,
    Note,
    Proof,
    Report,
    TaskFile,
    TaskReport,
    Work,
)
from .needs import Advice, needs_of, situation_of
from .outline import by_interest
from .timing import Share

# These hold words of our own, which stay even if a weak password happens to be one of them.
_OUR_WORDS = {
    *("state", "outcome", "situation", "status", "standing", "grade", "work"),
    *("kind", "mode", "activity", "by"),
}


def gather(project: Project, session_id: str, with_diffs: bool = False) -> Report:
    session, now = store.load(project, session_id), time.time()
    history = History(project, session, now)
    advice = Advice(project, session, history)
    report = _from_the_records(project, session, history, now)
    users_own: set[str] = set()
    try:
        _add_commits(report, advice, history)
        if session.trees:
            _add_files(report, project, session)
            users_own = _users_own(report, project, session.trees.start)
        if session.trees and with_diffs:
            _add_diffs(report, advice)
    except (GitFailed, OSError) as error:
        text = f"Commits and files may be missing from this report. {error}"
        report.incidents.append(Incident(moment(now), "git_failed", text))
    report.needs_you = list(needs_of(report, history, advice, users_own))
    report.next_command = advice.next_command(report)
    if identify_caller().host:  # How to lift a refusal is not for an agent to read.
        for refusal in report.refusals:
            refusal.lift = None
    secrets = known_secrets(project)
    return _cleaned(report, cache(lambda text: secrets.mask(plain(text))))


def _from_the_records(project: Project, session: Session, history: History, now: float) -> Report:
    situation, summary = situation_of(project, session, history)
    start, working_until = session.started_at, now if situation == "working" else None
    checks = activity.running_checks(project, session)
    spans = timing.spans_of(history, start, working_until, checks)
    stints = timing.lane_stints(history, working_until) if session.lanes else []
    shares = timing.lane_shares(stints) if session.lanes else timing.task_shares(history, spans)
    # The record's own times stand in for a journal that is lost.
    closes = (task.closed_at or 0 for task in session.tasks if not task.skipped)
    end = max([spans[-1].end if spans else start, *closes])
    grades = queries.grades_of(project, session)
    tasks, refusals = _tasks(grades, history, shares), history.refusals()
    return Report(
        id=session.id,
        name=session.name,
        goal=session.work.goal,
        host=session.host,
        state=session.state,
        conversation=session.conversation,
        outcome=session.outcome,
        situation=situation,
        summary=summary,
        counts=_counts(grades),
        next=[task.id for task in working_order(session.tasks)[:3]],
        needs_you=[],
        next_command=None,
        lost_files=[],
        generated_at=moment(now),
        started_at=moment(start),
        worked_until=moment(end),
        ended_at=moment(session.ended_at) if session.ended_at else None,
        seconds=duration(end - start),
        seconds_by_activity=timing.totals(spans),
        cost_usd=None if session.cost is None else round(session.cost, 6),
        tokens=session.tokens_used,
        lanes=session.lanes or None,
        verify=session.work.verify or session.work.final,
        last_check=_check(grades.last_run_of_list()),
        tasks=tasks,
        git=None,
        refusals_by_guard=by_guard(refusals),
        refusals=refusals,
        exposed_secrets=history.exposures(),
        messages=[Entry(moment(each.at), each.text) for each in session.messages],
        last_words=history.last_words(),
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
            os.path.relpath(path, project.root)
            for path in store.recovered_files(project, session.id)
        ],
        timeline=timing.timeline(history, spans, stints, start, end),
    )


def _tasks(grades: Grades, history: History, shares: dict[str, Share]) -> list[TaskReport]:
    session, merges = grades.session, history.merges()
    reports: list[TaskReport] = []
    for task in session.tasks:
        share = shares.get(task.id)
        report = TaskReport(
            id=task.id,
            title=task.title,
            status=task.status,
            verified=task.verified,
            standing=grades.standing(task),
            rechecked=grades.is_rechecked(task),
            grade=grades.grade(task),
            proof=_proof(grades, task),
            doubts=[
                Doubt(each.kind, str(each), each.file, each.line, each.removed)
                for each in grades.doubts(task)
            ],
            added_by_agent=task.origin == "agent",
            done_before=task.done_before,
            on_the_branch=task.on_the_branch,
            blocked_reason=task.blocked_reason,
            started_at=moment(share.started_at) if share else None,
            closed_at=moment(task.closed_at) if task.closed_at else None,
            seconds=round(share.seconds, 3) if share else 0.0,
            attempts=task.attempts,
            verify=task.verify,
            last_check=_check(grades.last_run(task)),
            notes=[Note(moment(each.at), each.text, each.by, each.question) for each in task.notes],
            commits=[],
            lines_added=0,
            lines_removed=0,
            files=[],
            work=_where_the_work_is(task),
            left_uncommitted=[
                path for change in task.changes if change.in_place for path in change.uncommitted
            ],
            merges=merges.get(task.id, []),
            review=task.review,
        )
        reports.append(report)
    return reports


def _where_the_work_is(task: Task) -> Work | None:
    if any(change.in_place for change in task.changes):
        return "in_place"
    if not task.changes:
        return None
    return "shelved" if queries.last_taken_out(task)[-1].state == "shelved" else "undone"


def _proof(grades: Grades, task: Task) -> Proof | None:
    if task.status != "done" or task.done_before == "file":
        return None
    shown = task.proof if task.proof and task.proof.result == "needed" else None
    return Proof(
        shown and shown.by, list(shown.tests) if shown else [], grades.why_not_proven(task)
    )


def _counts(grades: Grades) -> dict[str, int]:
    """Those of `session status`, then their parts."""
    totals, parts = count_tasks(grades.session.tasks), grades.tally()
    return {
        **grades.counts(),
        **parts,
        **totals,
        "verified_before": totals["verified"] - parts["verified"],
    }


def _check(result: Run | None) -> Check | None:
    return result and Check(
        command=result.command,
        passed=result.passed,
        exit_code=result.exit_code,
        seconds=duration(result.seconds),
        output=result.output,
        commit=result.commit,
        at=moment(result.at),
    )


def _task_file(project: Project, session: Session, history: History) -> TaskFile:
    path = session.source.path
    reloads = [
        Entry(moment(event.at), "; ".join(event.texts("changes")))
        for event in history.named("reloaded")
    ]
    if not os.path.exists(file := Path(project.root, path)):
        return TaskFile(path, "deleted", reloads)
    try:
        is_same = current_digest(file) == session.source.digest
    except (AgentguardError, OSError):
        return TaskFile(path, "unreadable", reloads)
    return TaskFile(path, "unchanged" if is_same else "edited", reloads)


def _add_commits(report: Report, advice: Advice, history: History) -> None:
    report.git, commits = git_work(advice.project, advice.session, history)
    for task in report.tasks:
        task.commits = commits.get(task.id, [])
        task.lines_added = sum(commit.lines_added for commit in task.commits)
        task.lines_removed = sum(commit.lines_removed for commit in task.commits)
    if report.git:
        report.git.take_command = advice.take_command()


def _add_files(report: Report, project: Project, session: Session) -> None:
    files = diffs.files_by_task(Checkpoints(project, session.id), session.tasks)
    for task in report.tasks:
        task.files = files[task.id]
    report.lost_files = sorted(
        {*queries.lost_files(project, session), *queries.lost_ignored(project, session)[0]}
    )


def _users_own(report: Report, project: Project, start: str) -> set[str]:
    """The files that were uncommitted before the night, and are still as they were."""
    checkpoints = Checkpoints(project, report.id)
    if not (report.git and report.git.uncommitted and checkpoints.holds(start)):
        return set()
    changed = differences.changed(checkpoints, start, taking.take(checkpoints, project.root).tree)
    return set(AtStart(checkpoints).uncommitted) - set(differences.paths_of(changed))


def _add_diffs(report: Report, advice: Advice) -> None:
    records = {task.id: task for task in advice.session.tasks}
    tasks = [task for task in by_interest(report.tasks) if task.files]
    found = diffs.diffs_by_task(
        Checkpoints(advice.project, report.id), [(records[task.id], task.doubts) for task in tasks]
    )
    for task in tasks:
        if task.id in found:
            undo = advice.on_session("task undo", task.id) if task.work == "in_place" else None
            task.diff = Diff(*found[task.id], advice.on_session("task diff", task.id), undo)


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    """Done once for the whole report, so that no field can be forgotten."""
    if isinstance(value, str):
        return value if isinstance(value, Command) else clean(value)
    if isinstance(value, list):
        return [_cleaned(item, clean) for item in value]
    if isinstance(value, dict):
        return {plain(key): item for key, item in value.items()}  # These hold only counts.
    if is_dataclass(value):
        for name, item in vars(value).items():
            if item and not isinstance(item, int | float | datetime):
                vars(value)[name] = plain(item) if name in _OUR_WORDS else _cleaned(item, clean)
    return value
