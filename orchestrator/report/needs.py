"""What needs the user now, and the commands to go on with."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator

from ...state.checkpoints import protect
from ...state.masking import masked
from ...state.project import Project
from ...state.sessions.session import Session
from ...state.text import count, listed, plain
from .events import History
from .model import Check, Entry, Need, Report
from .phrases import check_result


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
        if self.session.state == "paused" and not self.was_supervised:
            return self.on_session("session", "resume")
        if report.task_file.state in ("deleted", "unreadable"):
            # The session has its own copy of the tasks, and only a live one can go on from it.
            return self.on_session("run") if self.is_live else None
        source = self.session.source
        file = source.path
        if not os.path.isabs(file):
            file = os.path.relpath(os.path.join(self.project.root, file))
        return _command(
            *(["run"] if self.was_supervised else ["session", "start"]),
            f"./{file}" if file.startswith("-") else file,
            *(["--tag", source.tag] if source.tag else []),
            *(["--host", self.session.host] if self.session.host != "claude" else []),
            *self._settings(),
        )

    def _settings(self) -> list[str]:
        """Those that the night had. A report may be passed on, so credentials are masked."""
        session = self.session
        if not self.was_supervised:
            return ["--loop-guard", "progress"] if session.loop_guard == "progress" else []
        cap = ["--max-cost", f"{session.max_cost:g}"] if session.max_cost else []
        return [*cap, *["--"] * bool(session.host_arguments), *map(masked, session.host_arguments)]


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
    return plain(shlex.join(["agentguard", *words]))
