"""Each task as the report shows it, and how many there are of each standing."""

from __future__ import annotations

from collections import Counter

from ...state.sessions.session import Session
from ...state.sessions.tasks import CheckResult, Task, count_tasks, held_ids
from ...state.text import plain
from .events import duration, moment
from .model import Check, Commit, Entry, Standing, TaskReport
from .timing import Share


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
