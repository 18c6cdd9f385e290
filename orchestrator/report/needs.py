"""What a report opens with: where the session stands, what needs the user, and how to go on."""

from __future__ import annotations

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import chain

from ...state.checkpoints import protect, unlandable
from ...state.checkpoints.store import Checkpoints
from ...state.generated import is_cache
from ...state.project import Project
from ...state.sessions import activity
from ...state.sessions.changes import outcome_words
from ...state.sessions.session import Session
from ...state.sessions.tasks import working_order
from ...state.text import count, listed, one_line
from ...state.times import format_moment
from ..workspace import queries
from .history import Event, History, moment
from .model import Check, Command, Entry, Need, Report, TaskReport
from .phrases import check_result

_OUR_PAGE = b'<meta name="generator" content="agentguard">'
_HALF_DONE = {
    "shelved": ("is shelved", "To bring it back:", "task redo"),
    "in_place": ("is still in your files", "To take it out:", "task undo"),
}


def situation_of(project: Project, session: Session, history: History) -> tuple[str, str]:
    """One word for programs, and a sentence or two for people."""
    words = outcome_words(session)
    if session.state == "ended" and session.outcome == "complete" and _has_work_left(session):
        return (
            "complete",
            "The session was complete. Since then you have reopened some of its work.",
        )
    if session.state == "ended":
        return session.outcome or "cancelled", words or "The session has ended."
    if session.state == "paused":
        if session.outcome:
            return session.outcome, f"{words} The session is now paused."
        if session.paused_by == "morning":
            return "paused", "The agent stopped with tasks open, and your next prompt paused it."
        return "paused", "The session is paused, so its agent may stop."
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


def _has_work_left(session: Session) -> bool:
    return bool(working_order(session.tasks))


def _at_work(project: Project, session: Session, history: History) -> str:
    if checks := activity.running_checks(project, session):
        task, since = one_line(checks[0].task), format_moment(checks[0].started_at)
        return f"A check of task {task} has been running since {since}."
    last = history.named("launched", "exited")[-1:]
    if last and last[0].name == "exited" and last[0].text("kind") in ("limit", "outage"):
        cause = "a usage limit" if last[0].text("kind") == "limit" else "an outage"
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
        return "closed", f"The conversation exited {since}, with tasks open."
    cause = " Its supervisor is gone." if session.headless else ""
    return "silent", f"The agent has been silent since {format_moment(seen)}.{cause}"


class Advice:
    """Commands that work as typed, in the folder where the report was asked for."""

    def __init__(self, project: Project, session: Session, history: History) -> None:
        self.project, self.session = project, session
        self.was_supervised = session.headless or bool(history.named("launched"))
        self.is_live = session.state != "ended"
        self._options = [] if project.live_ids() == [session.id] else ["--session", session.id]

    def on_session(self, words: str, *arguments: str) -> Command:
        looks_like_option = any(each.startswith("-") for each in arguments)
        options = [*self._options, "--"] if looks_like_option else self._options
        return _agentguard(*words.split(), *options, *arguments)

    def take_command(self) -> Command | None:
        branch = queries.branch_to_take(self.project, self.session)
        return _command("git", "merge", branch) if branch else None

    def next_command(self, report: Report) -> Command | None:
        session = self.session
        if report.situation in ("working", "waiting"):
            return None
        if report.situation == "complete" and not _has_work_left(session):
            return None
        # The host's arguments may hold credentials, so the session is left to remember them.
        if self.was_supervised and self.is_live:
            return self.on_session(f"run {self._higher_budget()}")
        if session.state == "paused":
            return self.on_session("session resume")
        if report.task_file.state in ("deleted", "unreadable"):
            # The session has its own copy of the tasks, and only a live one can go on from it.
            return self.on_session("run") if self.is_live else None
        file = self._task_file()
        if self.was_supervised:
            return _agentguard("run", *file, "--session", session.id)
        return _agentguard(
            *("session", "start", *file),
            *(["--host", session.host] if session.host != "claude" else []),
            *(["--loop-guard", "progress"] if session.loop_guard == "progress" else []),
            *(["--commit"] if session.work.commit else []),
        )

    def _task_file(self) -> list[str]:
        source = self.session.source
        file = source.path
        if not os.path.isabs(file):
            file = os.path.relpath(os.path.join(self.project.root, file))
        return [
            f"./{file}" if file.startswith("-") else file,
            *(["--tag", source.tag] if source.tag else []),
            *(["--read-as", source.read_as] if source.read_as else []),
        ]

    def _higher_budget(self) -> str:
        """As much again as a budget that is spent: with the same, the run would end at once."""
        session, options = self.session, ""
        cost, tokens = session.spent, session.tokens_used or 0
        if session.max_cost and cost >= session.max_cost:
            options += f" --max-cost {cost + session.max_cost:.6g}"
        if session.max_tokens and tokens >= session.max_tokens:
            options += f" --max-tokens {tokens + session.max_tokens}"
        return options


def needs_of(
    report: Report, history: History, advice: Advice, users_own: Container[str]
) -> Iterator[Need]:
    """The gravest first. `users_own` are uncommitted files that the night did not touch."""
    yield from _of_commits(report, history, advice)
    if report.lost_files:
        gone = f"Your uncommitted work in {count(len(report.lost_files), 'file')} is gone"
        bring_back = advice.on_session("session undo --lost")
        yield Need("lost_files", gone, listed(report.lost_files), command=bring_back)
    if beyond_undo := queries.lost_for_good(advice.project, advice.session):
        summary = f"No checkpoint holds {count(len(beyond_undo), 'file')} that went missing"
        detail = f"{listed(beyond_undo)}. No copy was kept, for their size."
        yield Need("lost_for_good", summary, detail)
    if seen := [each.key for each in report.exposed_secrets if not each.masked]:
        summary = f"The model saw the value of {count(len(seen), 'secret')}"
        yield Need("exposed", summary, f"Consider rotating {listed(seen)}.")
    last = history.named("permission_prompt", "active", "stopped", "closed", "exited")[-1:]
    if report.state == "running" and last and last[0].name == "permission_prompt":
        yield Need("permission_prompt", "A permission prompt may be waiting", last[0].text("text"))
    for task in report.tasks:
        if task.standing == "blocked":
            yield from _blocked(task, advice)
    yield from _unproven(report, history, advice)
    works_here = advice.is_live and not report.lanes
    if works_here and (touched := protect.changed_if_known(advice.project, report.id)):
        restore = advice.on_session("task restore")
        yield Need("protected", "Protected files were changed", listed(touched), command=restore)
    yield from _repeated("question", "The agent wanted to ask", _open_questions(report, history))
    yield from _repeated("host_denial", "The host denied a call", report.host_denials)
    if report.git and report.situation != "working":
        paths = [file.path for file in report.git.uncommitted if file.path not in users_own]
        if paths := [path for path in paths if _is_work(advice.project, path)]:
            summary = f"Uncommitted work in {count(len(paths), 'file')}"
            yield Need("uncommitted", summary, listed(paths, 5), command=Command("git status"))
    if report.task_file.state == "edited" and advice.is_live:
        summary = "The task file was edited, and the session still has its old copy"
        yield Need("task_file", summary, command=advice.on_session("session reload"))


def _of_commits(report: Report, history: History, advice: Advice) -> Iterator[Need]:
    if not (report.git and advice.session.trees):
        return
    made = [*report.git.other_commits, *(each for task in report.tasks for each in task.commits)]
    ids = [each.id for each in made if each.on_a_branch]
    checkpoints = Checkpoints(advice.project, report.id)
    with_secrets = [] if report.lanes else unlandable.commits_with_secrets(checkpoints, ids)
    for commit, path in with_secrets[:5]:
        detail = f"It is in {path}. Take it out of the history before you push, or rotate it."
        yield Need("secret_committed", f"Commit {commit[:10]} holds a secret", detail)
    if unsigned := {event.text("commit") for event in history.named("unsigned")}.intersection(ids):
        span = (report.git.start_commit or "--root", report.git.branch or "HEAD")
        sign = _command("git", "rebase", "--force-rebase", "--gpg-sign", *span)
        yield Need("unsigned", f"Signing failed for {count(len(unsigned), 'commit')}", command=sign)


def _is_work(project: Project, path: str) -> bool:
    """A tool's output is not, nor is the page of an earlier `session report -o`."""
    if path.endswith(".html") and os.path.isfile(file := os.path.join(project.root, path)):
        with suppress(OSError), open(file, "rb") as page:
            if _OUR_PAGE in page.read(200):
                return False
    return not is_cache(path)


def _blocked(task: TaskReport, advice: Advice) -> Iterator[Need]:
    answer = advice.on_session("task answer", task.id, "YOUR ANSWER")
    summary = f"Task {task.id} is blocked: {task.title}"
    yield Need("blocked", summary, task.blocked_reason, task=task.id, command=answer)
    if task.files and task.work in _HALF_DONE:
        where, what_then, words = _HALF_DONE[task.work]
        if advice.session.lanes and task.work == "shelved":  # A redo would land it unchecked.
            what_then, words = (
                "After your answer its agent goes on from it. To see it:",
                "task diff",
            )
        summary = f"The half-done work of task {task.id} {where}"
        detail = f"{listed(task.files, 5)}. {what_then}"
        command = advice.on_session(words, task.id)
        yield Need("blocked_work", summary, detail, task=task.id, command=command)


def _unproven(report: Report, history: History, advice: Advice) -> Iterator[Need]:
    """What keeps finished work from counting."""
    check_again = advice.on_session("session check")
    if report.last_check and not report.last_check.passed:
        yield _failing("The task list's own check fails", report.last_check)
    reopened = {event.text("task"): event for event in history.named("task_reopened")}
    for task in report.tasks:
        was_broken = task.id in reopened and reopened[task.id].fields.get("regression")
        if was_broken and task.status == "open" and task.last_check and not task.last_check.passed:
            summary = f"Task {task.id} was done, and its check fails now: {task.title}"
            yield _failing(summary, task.last_check, task.id)
        for doubt in task.doubts:
            if doubt.kind == "other_worktree":
                summary = f"The work of task {task.id} is not in this checkout"
                detail = doubt.detail
                yield Need("other_worktree", summary, detail, task=task.id, command=check_again)
    kept = (e for e in history.named("left_out") if os.path.isdir(e.text("folder") or os.curdir))
    left_out = {event.text("task"): event.text("text") for event in kept}
    for task_id, text in left_out.items():
        yield Need("not_landed", f"Some files of task {task_id} did not land", text, task=task_id)
    stale = [task for task in report.tasks if task.standing == "verified" and not task.rechecked]
    if stale and advice.session.delivery and report.situation != "working":
        summary = "Files have changed since the checks last ran, by an undo or by the agent"
        yield Need("not_rechecked", summary, "To run the checks on them:", command=check_again)


def _open_questions(report: Report, history: History) -> list[Entry]:
    """The agent got past a question if the next task that it closed is done, or set aside."""
    if report.outcome == "complete":
        return []
    settled = {task.id for task in report.tasks if task.standing != "blocked"}
    still_open: list[Event] = []
    since_a_close: dict[int, list[Event]] = defaultdict(list)
    for event in history.named("question", "task_done", "task_blocked"):
        if event.name == "question":
            since_a_close[event.lane].append(event)
        elif (asked := since_a_close.pop(event.lane, [])) and event.text("task") not in settled:
            still_open += asked
    still_open += chain.from_iterable(since_a_close.values())
    return [Entry(moment(event.at), event.text("text")) for event in still_open]


def _failing(summary: str, check: Check, task_id: str | None = None) -> Need:
    detail = f"{check.command}: {check_result(check)}"
    return Need("failing_check", summary, detail, check.output, task_id)


def _repeated(kind: str, summary: str, entries: list[Entry]) -> Iterator[Need]:
    for text, times in Counter(entry.text for entry in entries).items():
        yield Need(kind, summary if times == 1 else f"{summary} ({times:,} times)", text)


def _agentguard(*words: str) -> Command:
    return _command("agentguard", *words)


def _command(*words: str) -> Command:
    """A shell reads it back as exactly these words."""
    return Command(" ".join(map(_quoted, words)))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(spelled)}'"
