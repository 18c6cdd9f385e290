"""Bringing what a session knows of its tasks into a freshly read task list."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace

from ...state.sessions.session import Session
from ...state.sessions.tasks import Note, Task
from ...state.text import count, listed, one_line

_FROM_THE_FILE = (
    *("title", "explicit_id", "id_in_file", "origin"),
    *("details", "verify", "timeout", "needs"),
)


def carry_over(last: Session, session: Session) -> list[str]:
    """Start `session` from what `last` finished. Returns what to tell the user."""
    pairs, dropped = _pair(last.tasks, session.tasks)
    changes = _Changes()
    for old, new in pairs:
        if old is None:
            changes.add("New in the file", new)
            continue
        new.notes = old.notes
        if old.status == "done" and old.done_before != "file":
            new.status, new.done_before, new.last_check = "done", "last session", old.last_check
            new.verified = old.verified and old.verify == new.verify
            if old.title != new.title:
                changes.add("Counted as done by id, though the title has changed", new)
        elif old.status == "blocked" and new.status == "open":
            new.notes.append(Note(f"Was blocked: {old.blocked_reason}", session.started_at))
            changes.add("Blocked last time, open again", new)
    for old in dropped:
        if old.origin == "file":
            changes.add("No longer in the file", old)
        elif old.status != "done":
            session.tasks.append(Task(session.new_id(), old.title, origin="agent", notes=old.notes))
            changes.add("Added by the agent last time, still open", session.tasks[-1])
    carried = count(sum(task.done_before == "last session" for task in session.tasks), "done task")
    return [f"Carried over from session {last.id}: {carried}. --restart starts afresh.", *changes]


def merge(session: Session, fresh: list[Task]) -> list[str]:
    """Make `fresh` the session's tasks, keeping their ids and all that was done to them."""
    pairs, dropped = _pair(session.tasks, fresh)
    changes = _Changes()
    ids = _lasting_ids(session, pairs)
    tasks: list[Task] = []
    for old, new in pairs:
        if new.explicit_id and ids[new.id] != new.id:
            new.id_in_file = new.id
        new.id, new.needs = ids[new.id], [ids[need] for need in new.needs]
        tasks.append(new if old is None else _updated(old, new))
        if tasks[-1] != old:
            changes.add("Changed" if old else "Added", new)
    for old in dropped:
        if old.origin == "agent":
            tasks.append(old)
        elif old.status == "done" and not old.done_before:
            tasks.append(replace(old, needs=[], verify=None, verified=False))
            changes.add("No longer in the file, kept as done", old)
        else:
            changes.add("Removed", old)
    session.work.tasks = tasks
    return list(changes)


def _pair(old: list[Task], new: list[Task]) -> tuple[list[tuple[Task | None, Task]], list[Task]]:
    """Each new task with the old one that it is, and the old ones that are left.

    By explicit id, else by title, and never by position: a line put in above would shift them all.
    """
    by_id = {task.id_in_file or task.id: task for task in old if task.explicit_id}
    new_ids = {task.id for task in new if task.explicit_id}
    by_title: dict[str, deque[Task]] = defaultdict(deque)
    for task in old:
        if not (task.explicit_id and (task.id_in_file or task.id) in new_ids):
            by_title[task.title].append(task)
    pairs: list[tuple[Task | None, Task]] = []
    for task in new:
        same = by_id.get(task.id) if task.explicit_id else None
        if same is None and by_title[task.title]:
            same = by_title[task.title].popleft()
        pairs.append((same, task))
    paired = {same.id for same, _ in pairs if same}
    return pairs, [task for task in old if task.id not in paired]


def _lasting_ids(session: Session, pairs: list[tuple[Task | None, Task]]) -> dict[str, str]:
    """From each id in the file to the task's id in the session."""
    taken = {task.id for task in session.tasks}
    ids = {new.id: old.id for old, new in pairs if old}
    wanted = [new for old, new in pairs if not old and new.explicit_id and new.id not in taken]
    ids |= {new.id: new.id for new in wanted}
    session.note_ids(wanted)
    return {new.id: ids.get(new.id) or session.new_id() for _, new in pairs}


def _updated(old: Task, new: Task) -> Task:
    ticked_in_file = new.status == "done" and old.status != "done"
    unticked_in_file = new.status == "open" and old.done_before == "file"
    if ticked_in_file or unticked_in_file:
        return replace(new, notes=old.notes, attempts=old.attempts)
    verified = old.verified and old.verify == new.verify
    return replace(old, verified=verified, **{name: getattr(new, name) for name in _FROM_THE_FILE})


class _Changes:
    def __init__(self) -> None:
        self._tasks: dict[str, list[str]] = defaultdict(list)

    def add(self, change: str, task: Task) -> None:
        self._tasks[change].append(f"[{task.id}] {one_line(task.title, 60)}")

    def __iter__(self) -> Iterator[str]:
        return (f"{change}: {listed(tasks)}" for change, tasks in self._tasks.items())
