"""A second night: what it takes over from the last session of its task file, and what not."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ...state.checkpoints import protect
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions.final_files import files_now, work_between
from ...state.sessions.session import Session
from ...state.sessions.tasks import Note, Task
from ...state.text import count, listed
from ..proof.doubts import Doubter
from ..taskfiles import read_task_file
from ..taskfiles.model import id_and_title
from ..workspace import questions
from .finding import readable_sessions
from .matching import Changes, pair

_MOST_NIGHTS_BACK = 20


def reading_to_carry(project: Project, path: str, tag: str | None) -> str | None:
    """The last session's --read-as, unless another plan has since been put in the file."""
    sources = ((each, each.source) for each in readable_sessions(project, []))
    last = next(
        (each for each, source in sources if (source.path, source.tag) == (path, tag)), None
    )
    if last and last.source.read_as:
        with suppress(AgentguardError):
            file = read_task_file(Path(project.root, path), tag, last.source.read_as)
            if len(pair(last.tasks, file.task_list.tasks)[1]) <= len(last.tasks) / 2:
                return last.source.read_as
    return None


def carry_over(
    project: Project, last: Session, older: Iterable[Session], session: Session
) -> list[str]:
    """Start `session` from what `last` finished. Returns what to tell the user."""
    pairs, dropped = pair(last.tasks, session.tasks)
    gone = _gone_titles(project, last, older, at_head=bool(session.lanes))
    changes = Changes()
    for old, new in pairs:
        if old is None:
            changes.add("New in the file", new)
            continue
        new.notes = old.notes
        if old.status == "done" and old.done_before != "file":
            if not (why_not := _why_not(old, new, gone)):
                _take_over(old, new)
            elif new.status == "open":
                changes.add(f"Not carried over, as {why_not}", new)
        elif old.skipped and new.status == "open":
            _keep_skipped(old, new, changes)
        elif old.status == "blocked" and new.status == "open":
            new.notes.append(Note(f"Was blocked: {old.blocked_reason}", session.started_at))
            changes.add("Blocked last time, open again", new)
    for old in dropped:
        if old.origin == "file":
            changes.add("No longer in the file", old)
        elif old.status != "done":
            added = Task(session.new_id(), old.title, origin=old.origin, notes=old.notes)
            session.tasks.append(added)
            if old.skipped:
                _keep_skipped(old, added, changes)
            else:
                who = "you" if old.origin == "user" else "the agent"
                changes.add(f"Added by {who} last time, still open", added)
    carried = count(sum(task.done_before == "last session" for task in session.tasks), "done task")
    return [f"Carried over from session {last.id}: {carried}. --restart starts afresh.", *changes]


def changed_by_agent(project: Project, last: Session, session: Session) -> Iterator[str]:
    """Tonight's checks and protected files are taken as they now are, so the user must hear."""
    protected = protect.changed_if_known(project, last.id) if last.work.protect else []
    still_changed: list[str] = []
    checks: list[str] = []
    with suppress(AgentguardError, OSError):
        if night := questions.session_change(project, last):
            now = files_now(project, last.id).tree or night[1]
            since_start = work_between(project, last.id, night[0], now)
            still_changed = sorted(
                set(work_between(project, last.id, *night)).intersection(since_start)
            )
            commands = filter(None, (session.work.verify, *(task.verify for task in session.tasks)))
            found = Doubter(project, last).changed_checks(commands, *night) if still_changed else []
            checks = [str(each) for each in found if each.file in still_changed]
    if last.outcome == "complete":
        protected = [name for name in protected if name in still_changed]
    if protected:
        yield (
            f"Warning: protected files have changed since the last start: {listed(protected)}. "
            "They are protected as they are now. If the agent changed them, put them back and "
            "run `agentguard session reload`."
        )
    if session.source.path in still_changed and _checks_differ(last, session):
        checks.append(f"{session.source.path}: The task file has other checks than it had.")
    if checks:
        yield f"Warning: a check was changed during session {last.id}, and is now taken as it is."
        yield from (f"  {each}" for each in checks)


def _why_not(old: Task, new: Task, gone: set[str]) -> str | None:
    if old.title != new.title and id_and_title(old) != id_and_title(new):
        return "the title has changed"
    if old.verify != new.verify:
        return "the check has changed"
    return "the work is no longer in the checkout" if old.title in gone else None


def _keep_skipped(old: Task, new: Task, changes: Changes) -> None:
    new.status, new.skipped, new.blocked_reason = "blocked", True, old.blocked_reason
    changes.add("Still skipped, until `agentguard task reopen ID`", new)


def _take_over(old: Task, new: Task) -> None:
    new.status, new.done_before, new.last_check = "done", "last session", old.last_check
    new.verified, new.baseline = old.verified, old.baseline
    new.doubts = [replace(doubt, from_final_pass=False) for doubt in old.doubts]


def _gone_titles(
    project: Project, last: Session, older: Iterable[Session], at_head: bool
) -> set[str]:
    """Only the session in which a task was done has its checkpoints. Lanes start `at_head`."""
    wanted = {
        task.title for task in last.tasks if task.status == "done" and task.done_before != "file"
    }
    gone: set[str] = set()
    for session in islice(chain([last], older), _MOST_NIGHTS_BACK):
        done = [task for task in session.tasks if task.status == "done" and not task.done_before]
        tasks = [task for task in done if task.title in wanted]
        with suppress(AgentguardError, OSError):
            ids = questions.gone_from_checkout(project, session, tasks, at_head) if tasks else set()
            gone.update(task.title for task in tasks if task.id in ids)
        if not (wanted := wanted - {task.title for task in tasks}):
            break
    return gone


def _checks_differ(last: Session, session: Session) -> bool:
    pairs, _ = pair(last.tasks, session.tasks)
    differs = (old and old.verify and old.verify != new.verify for old, new in pairs)
    return last.work.verify != session.work.verify or any(differs)
