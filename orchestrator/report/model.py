"""What a report says. These names are the JSON format, a public contract: see docs/report.md.

Every string has been through `plain`. Nothing is shortened here; the pages do that.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

# Raised when a field is removed or changes its meaning, not when one is added.
FORMAT = 1

Standing = Literal["verified", "claimed", "blocked", "held", "started", "untouched", "done_before"]
Activity = Literal["working", "checking", "waiting", "silent", "stopped"]


@dataclass
class Check:
    command: str
    passed: bool
    exit_code: int | None  # None: it timed out.
    seconds: float
    output: str
    commit: str | None
    at: datetime


@dataclass
class Commit:
    id: str
    subject: str
    at: datetime
    lines_added: int
    lines_removed: int
    on_a_branch: bool


@dataclass
class Entry:
    at: datetime
    text: str


@dataclass
class TaskReport:
    id: str
    title: str
    status: str
    verified: bool
    standing: Standing
    rechecked: bool
    added_by_agent: bool
    done_before: str | None
    blocked_reason: str | None
    started_at: datetime | None
    closed_at: datetime | None
    seconds: float
    attempts: int
    verify: str | None
    last_check: Check | None
    notes: list[Entry]
    commits: list[Commit]
    lines_added: int
    lines_removed: int


@dataclass
class Need:
    kind: str
    summary: str
    detail: str | None = None
    output: str | None = None
    task: str | None = None
    command: str | None = None


@dataclass
class Refusal:
    at: datetime
    guard: str
    rule: str
    mode: str
    tool: str
    subject: str


@dataclass
class Wait:
    at: datetime
    seconds: float
    reason: str
    text: str


@dataclass
class Gap:
    at: datetime
    seconds: float


@dataclass
class Incident:
    at: datetime
    kind: str
    text: str


@dataclass
class Segment:
    activity: Activity
    at: datetime
    seconds: float


@dataclass
class Mark:
    kind: str
    at: datetime
    count: int


@dataclass
class Timeline:
    segments: list[Segment]
    marks: list[Mark]


@dataclass
class ChangedFile:
    status: str
    path: str


@dataclass
class GitWork:
    branch: str | None
    start_commit: str | None
    commit_count: int
    lines_added: int
    lines_removed: int
    other_commits: list[Commit]
    uncommitted: list[ChangedFile]


@dataclass
class TaskFile:
    path: str
    state: Literal["unchanged", "edited", "deleted", "unreadable"]
    reloads: list[Entry]


@dataclass
class Report:
    id: str
    name: str | None
    goal: str | None
    host: str
    state: str
    conversation: str | None
    outcome: str | None
    situation: str
    summary: str
    counts: dict[str, int]
    next: list[str]
    needs_you: list[Need]
    next_command: str | None
    generated_at: datetime
    started_at: datetime
    worked_until: datetime
    ended_at: datetime | None
    seconds: float
    seconds_by_activity: dict[Activity, float]
    cost_usd: float | None
    verify: str | None
    last_check: Check | None
    tasks: list[TaskReport]
    git: GitWork | None
    refusals_by_guard: dict[str, dict[str, int]]
    refusals: list[Refusal]
    stops_blocked: int
    compactions: int
    launches: int
    waits: list[Wait]
    silent_gaps: list[Gap]
    questions: list[Entry]
    host_denials: list[Entry]
    incidents: list[Incident]
    task_file: TaskFile
    damaged_journal_lines: int
    recovered_files: list[str]
    timeline: Timeline


def render_json(report: Report) -> str:
    return json.dumps({"format": FORMAT, **vars(report)}, default=_encoded, indent=2) + "\n"


def _encoded(value: Any) -> Any:
    return value.isoformat(timespec="milliseconds") if isinstance(value, datetime) else vars(value)
