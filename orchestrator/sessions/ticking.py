"""Marking a session's done tasks in the user's task file. Nothing else writes to that file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import store
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import count, listed, one_line
from ..taskfiles.loading import contents_of, digest_of, read_contents
from ..taskfiles.marking import NOTHING_CHANGED, changed_paths, with_ticks, write_ticked
from ..taskfiles.model import id_and_title
from ..workspace import queries
from ..workspace.moves import working_on
from ..workspace.users_edits import as_the_users_edit, takes_checkpoints

_IDENTITIES: tuple[Callable[[Task], object], ...] = (
    lambda task: (task.title, task.details),
    id_and_title,
    lambda task: task.title,
)


def tick(project: Project, session_id: str) -> list[str]:
    """Returns what to tell the user."""
    # A task that is closed meanwhile would move the checkpoint that this edit is carried into.
    is_live = takes_checkpoints(store.load(project, session_id))
    alone = working_on(project, session_id) if is_live else nullcontext()
    with alone, changing(project, session_id) as session:
        source, tasks = session.source, [task for task in session.tasks if task.origin == "file"]
        path, name = Path(project.root, source.path), one_line(source.path)
        finished = [task for task in tasks if task.status == "done" and task.done_before != "file"]
        if gone := queries.taken_out_by_hand(project, session) if finished else set():
            finished = [task for task in finished if task.id not in gone]
        why = "Not marked, as their work has been taken out"
        reverted = [f"{why}: {listed(sorted(gone))}."] if gone else []
        if not finished:
            return [f"Session {session.id} has no done task to mark in {name}.", *reverted]

        before = contents_of(path)
        file = read_contents(path, before, source.tag, source.read_as)
        in_file = _find(tasks, file.task_list.tasks)
        in_file |= _reworded(tasks, file.task_list.tasks, in_file)
        # If the file is as it was last read, a reload has already told of the tasks that it lacks.
        is_as_read = file.digest == source.digest
        if not is_as_read:
            _refuse_lost([task for task in finished if task.id not in in_file], name)

        due = [t for t in finished if t.id in in_file and in_file[t.id].status != "done"]
        marked = [task for task in due if file.items[in_file[task.id].id].ticks]
        unmarked = [task for task in due if not file.items[in_file[task.id].id].ticks]
        if unmarked and not marked:
            raise AgentguardError(
                f"{name} ({file.format_name}) has no done mark for {_named(unmarked)}. "
                f"{NOTHING_CHANGED} Give each task a `- [ ]` box, or mark the file by hand. The "
                "next session carries done tasks over either way."
            )
        after = with_ticks(path, before, file, {in_file[t.id].id for t in marked}, source.tag)
        with as_the_users_edit(project, session, set(changed_paths(path, before, after).values())):
            write_ticked(path, before, after)
        if is_as_read:
            source.digest = digest_of(after)  # So the report does not take this for an edit.
        return [
            *_told(session, name, marked, unmarked, in_file),
            *reverted,
            *_untaken(project, session),
        ]


def _refuse_lost(lost: list[Task], name: str) -> None:
    if lost:
        raise AgentguardError(
            f"{name} has changed, and these done tasks cannot be found in it, or told from others "
            f"with their title: {_named(lost)}. {NOTHING_CHANGED} Put them back as they were, or "
            "mark the file by hand."
        )


def _find(tasks: list[Task], in_file: list[Task]) -> dict[str, Task]:
    """The file's task for each id of the session. Twins pair in order, if none came or went."""
    found: dict[str, Task] = {}
    for identity in _IDENTITIES:
        taken = {task.id for task in found.values()}
        groups: dict[object, tuple[list[Task], list[Task]]] = defaultdict(lambda: ([], []))
        for task in tasks:
            if task.id not in found:
                groups[identity(task)][0].append(task)
        for task in in_file:
            if task.id not in taken:
                groups[identity(task)][1].append(task)
        for ours, theirs in groups.values():
            if len(ours) == len(theirs):
                found |= {task.id: same for task, same in zip(ours, theirs, strict=True)}
    return found


def _reworded(tasks: list[Task], in_file: list[Task], found: dict[str, Task]) -> dict[str, Task]:
    """Those that only their id tells. Lists get renumbered, and a new plan starts again at 1."""
    taken = {task.id for task in found.values()}
    free = {task.id: task for task in in_file if task.explicit_id and task.id not in taken}
    kept_ids = [_own_id(task) == _own_id(found[task.id]) for task in tasks if task.id in found]
    numbers_hold = all(kept_ids) and (bool(kept_ids) or len(tasks) == len(in_file) == 1)
    return {
        task.id: free[own_id]
        for task in tasks
        if task.id not in found and (own_id := _own_id(task)) in free
        if numbers_hold or not re.search("[0-9]", own_id)
    }


def _own_id(task: Task) -> str:
    """As the file gave it, if it gave one."""
    return (task.id_in_file or task.id) if task.explicit_id else ""


def _told(
    session: Session, name: str, marked: list[Task], bare: list[Task], in_file: dict[str, Task]
) -> list[str]:
    lines = [f"Marked {count(len(marked), 'task')} as done in {name}: {_named(marked)}."]
    if not marked:
        lines = [f"There is nothing more to mark in {name}."]
    others = {
        "Found by id, and now worded otherwise": [
            in_file[task.id] for task in marked if in_file[task.id].title != task.title
        ],
        "Done, but with no done mark to set": bare,
        "Done, but not in the file": [
            task for task in session.tasks if task.status == "done" and task.id not in in_file
        ],
        "Warning: marked as done in the file, but not done in the session": [
            task
            for task in session.tasks
            if task.status != "done" and task.id in in_file and in_file[task.id].status == "done"
        ],
    }
    return lines + [f"{label}: {_named(tasks)}." for label, tasks in others.items() if tasks]


def _untaken(project: Project, session: Session) -> Iterator[str]:
    """After lanes, the marks can be ahead of the checkout that they are in."""
    if branch := queries.branch_to_take(project, session):
        yield f"The work is on a branch that is not merged here. To take it: git merge {branch}"


def _named(tasks: list[Task]) -> str:
    return listed([f"[{task.id}] {one_line(task.title, 60)}" for task in tasks])
