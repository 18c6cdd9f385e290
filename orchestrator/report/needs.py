"""What a report opens with: where the session stands, what needs the user, and how to go on."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator

from ...state.checkpoints import protect
from ...state.project import Project
from ...state.sessions import activity
from ...state.sessions.changes import outcome_words
from ...state.sessions.session import Session
from ...state.text import count, listed, one_line, plain
from ...state.times import format_moment
from .history import History
from .model import Check, Entry, Need, Report
from .phrases import check_result


def situation_of(project: Project, session: Session, history: History) -> tuple[str, str]:
    """One word for programs, and a sentence or two for people."""
    words = plain(outcome_words(session))
    if session.state == "ended":
        return session.outcome or "cancelled", words or "The session has ended."
    if session.state == "paused":
        if session.outcome:
            return session.outcome, f"{words} The session is now paused."
        if session.paused_by == "morning":
            return "paused", "The agent stopped with tasks open, and your next prompt paused it."
        return "paused", "The session is paused, and holds no agent."
    if session.state == "waiting":
        since = format_moment(session.waiting_since or session.started_at)
        return (
            "waiting",
            f"{words} The session has waited for a conversation since {since}.".strip(),
        )
    # Under a supervisor, or with a check running, an earlier stop is not the last word.
    if activity.is_working(project, session):
        return "working", _at_work(project, session, history)
    if session.outcome:
        return session.outcome, words
    return _gone_quiet(project, session, history)


def _at_work(project: Project, session: Session, history: History) -> str:
    if checks := activity.running_checks(project, session):
        task, since = one_line(checks[0].task), format_moment(checks[0].started_at)
        return f"A check of task {task} has been running since {since}."
    last = history.named("launched", "exited")[-1:]
    if last and last[0].name == "exited" and last[0].raw("kind") in ("limit", "outage"):
        cause = "a usage limit" if last[0].raw("kind") == "limit" else "an outage"
        return f"The run has been waiting out {cause} since {format_moment(last[0].at)}."
    seen = format_moment(activity.last_seen(project, session))
    return f"The agent is at work, and was last seen {seen}."


def _gone_quiet(project: Project, session: Session, history: History) -> tuple[str, str]:
    seen = activity.last_seen(project, session)
    if session.stopped_at is not None and session.stopped_at >= seen:
        since = format_moment(session.stopped_at)
        last = history.named("limit", "active", "claimed")[-1:]
        if last and last[0].name == "limit":
            return "limit", f"The agent hit a usage limit {since}, and has not worked since."
        return "closed", f"The conversation was closed {since}, with tasks open."
    cause = " Its supervisor is gone." if session.headless else ""
    return "silent", f"The agent has been silent since {format_moment(seen)}.{cause}"


class Advice:
    """Commands that work as typed, in the folder where the report was asked for."""

    def __init__(self, project: Project, session: Session, history: History) -> None:
        self.project, self.session = project, session
        self.was_supervised = session.headless or bool(history.named("launched"))
        self.is_live = session.state != "ended"

    def on_session(self, *words: str, argument: str | None = None) -> str:
        is_only = self.project.live_ids() == [self.session.id]
        options = [] if is_only else ["--session", self.session.id]
        if argument is None:
            return _command(*words, *options)
        return _command(*words, *options, *(["--"] if argument[:1] == "-" else []), argument)

    def next_command(self, report: Report) -> str | None:
        if report.situation in ("complete", "working", "waiting"):
            return None
        session = self.session
        # The host's arguments may hold credentials, so the session is left to remember them.
        if self.was_supervised and self.is_live:
            return self.on_session("run", *self._higher_budget())
        if session.state == "paused":
            return self.on_session("session", "resume")
        if report.task_file.state in ("deleted", "unreadable"):
            # The session has its own copy of the tasks, and only a live one can go on from it.
            return self.on_session("run") if self.is_live else None
        file = [self._task_file(), *(["--tag", session.source.tag] if session.source.tag else [])]
        if self.was_supervised:
            return _command("run", *file, "--session", session.id)
        return _command(
            *("session", "start", *file),
            *(["--host", session.host] if session.host != "claude" else []),
            *(["--loop-guard", "progress"] if session.loop_guard == "progress" else []),
        )

    def _task_file(self) -> str:
        file = self.session.source.path
        if not os.path.isabs(file):
            file = os.path.relpath(os.path.join(self.project.root, file))
        return f"./{file}" if file.startswith("-") else file

    def _higher_budget(self) -> list[str]:
        """As much again: with the same one, the run would end at once."""
        cap, spent = self.session.max_cost, self.session.cost or 0
        if cap is None or (spent < cap and self.session.outcome != "budget"):
            return []
        return ["--max-cost", f"{spent + cap:.6g}"]


def needs_of(report: Report, history: History, advice: Advice) -> Iterator[Need]:
    last = history.named("permission_prompt", "active", "stopped", "closed", "exited")[-1:]
    if report.state == "running" and last and last[0].name == "permission_prompt":
        yield Need("permission_prompt", "A permission prompt may be waiting", last[0].text("text"))
    for task in report.tasks:
        if task.status == "blocked":
            # An ended session cannot be changed; starting its file again reopens the task.
            reopen = (
                advice.on_session("task", "reopen", argument=task.id) if advice.is_live else None
            )
            summary = f"Task {task.id} is blocked: {task.title}"
            yield Need("blocked", summary, task.blocked_reason, task=task.id, command=reopen)
    if report.last_check and not report.last_check.passed and report.outcome != "complete":
        yield _failing("The task list's own check fails", report.last_check)
    if advice.is_live and (changed := protect.changed_if_known(advice.project, report.id)):
        restore = advice.on_session("task", "restore")
        yield Need("protected", "Protected files were changed", listed(changed), command=restore)
    yield from _repeated("question", "The agent wanted to ask", report.questions)
    yield from _repeated("host_denial", "The host denied a call", report.host_denials)
    if report.git and report.git.uncommitted and report.situation != "working":
        paths = [file.path for file in report.git.uncommitted]
        summary = f"Uncommitted work in {count(len(paths), 'file')}"
        yield Need("uncommitted", summary, listed(paths, 5), command="git status")
    if report.task_file.state == "edited" and advice.is_live:
        summary = "The task file was edited, and the session still has its old copy"
        yield Need("task_file", summary, command=advice.on_session("session", "reload"))


def _failing(summary: str, check: Check) -> Need:
    return Need("failing_check", summary, f"{check.command}: {check_result(check)}", check.output)


def _repeated(kind: str, summary: str, entries: list[Entry]) -> Iterator[Need]:
    for text, times in Counter(entry.text for entry in entries).items():
        yield Need(kind, summary if times == 1 else f"{summary} ({times:,} times)", text)


def _command(*words: str) -> str:
    """One line that a shell reads back as exactly these words. No page may shorten it."""
    return " ".join(map(_quoted, ("agentguard", *words)))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(spelled)}'"
