"""Marking a session's done tasks in the user's task file. Nothing else writes to that file."""

from __future__ import annotations

import os
import re
import stat
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ...state.errors import AgentguardError
from ...state.files import real_path, replace_file
from ...state.project import Project
from ...state.sessions.changes import changing
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import count, listed, one_line
from ..taskfiles.loading import Contents, contents_of, digest_of, read_contents
from ..taskfiles.model import Edit, TaskFile

_NOTHING_CHANGED = "Nothing was changed."
# Never the id alone: lists get renumbered, and a new plan starts again at US-001.
_IDENTITIES: tuple[Callable[[Task], object], ...] = (
    lambda task: (task.title, task.details),
    lambda task: (task.title, task.explicit_id and (task.id_in_file or task.id)),
    lambda task: task.title,
)


def tick(project: Project, session_id: str) -> list[str]:
    """Returns what to tell the user."""
    with changing(project, session_id) as session:
        source, tasks = session.source, [task for task in session.tasks if task.origin == "file"]
        path, name = Path(project.root, source.path), one_line(source.path)
        finished = [task for task in tasks if task.status == "done" and task.done_before != "file"]
        if not finished:
            return [f"Session {session.id} has no done task to mark in {name}."]

        before = contents_of(path)
        file = read_contents(path, before, source.tag, source.read_as, [t.title for t in tasks])
        in_file = _find(tasks, file.task_list.tasks)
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
                f"{_NOTHING_CHANGED} Give each task a `- [ ]` box, or mark the file by hand. The "
                "next session carries done tasks over either way."
            )
        after = with_ticks(path, before, file, {in_file[t.id].id for t in marked}, source.tag)
        _write(path, before, after)
        if is_as_read:
            source.digest = digest_of(after)  # So the report does not take this for an edit.
        return _told(session, name, marked, unmarked, in_file)


def _refuse_lost(lost: list[Task], name: str) -> None:
    if lost:
        raise AgentguardError(
            f"{name} has changed, and these done tasks cannot be found in it, or told from others "
            f"with their title: {_named(lost)}. {_NOTHING_CHANGED} Put them back as they were, or "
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


def with_ticks(
    path: Path, contents: Contents, file: TaskFile, ids: set[str], tag: str | None
) -> Contents:
    edits: dict[str, list[Edit]] = defaultdict(list)
    for task_id, item in file.items.items():
        if task_id in ids:
            edits[item.file] += item.ticks
    after = contents | {name: _edited(contents[name], each) for name, each in edits.items()}
    _prove(path, after, file, ids, tag)
    return after


def _edited(data: bytes, edits: list[Edit]) -> bytes:
    """The readers saw no BOM and no CR before a newline, so their offsets are moved past those."""
    text = data.decode()
    bom = int(text.startswith("\ufeff"))
    crlfs = [match.start() - bom - i for i, match in enumerate(re.finditer("\r\n", text))]
    first_break = re.search("\r\n|\r|\n", text)
    newline = first_break[0] if first_break else "\n"
    pieces: list[str] = []
    copied = 0
    for edit in sorted(edits):
        start, end = (at + bom + bisect_left(crlfs, at) for at in (edit.start, edit.end))
        pieces += (text[copied:start], edit.text.replace("\n", newline))
        copied = end
    return "".join((*pieces, text[copied:])).encode()


def _prove(path: Path, after: Contents, file: TaskFile, ids: set[str], tag: str | None) -> None:
    """YAML has many spellings, and tasks can share an anchor. So the result is read back first."""

    def gist(task: Task) -> object:
        return task.id, task.title, task.verify, task.timeout

    expected = [(gist(t), t.id in ids or t.status == "done") for t in file.task_list.tasks]
    try:
        tasks = read_contents(path, after, tag, file.way, ()).task_list.tasks
    except AgentguardError:
        tasks = []
    if [(gist(task), task.status == "done") for task in tasks] != expected:
        raise AgentguardError(
            f"{one_line(str(path))} is written in a way that cannot be marked without changing "
            f"what else it says, as with a shared YAML anchor. Nothing was changed. "
            "Mark it by hand."
        )


def _write(path: Path, before: Contents, after: Contents) -> None:
    """Every file or none. A link stays a link, and a file keeps its mode."""
    targets = {name: real_path(path / name) for name in after if after[name] != before[name]}
    written: list[str] = []

    def put(name: str, contents: Contents) -> None:
        replace_file(targets[name], contents[name], stat.S_IMODE(os.stat(targets[name]).st_mode))

    for target in targets.values():
        if not os.access(target, os.W_OK):
            raise AgentguardError(f"{one_line(target)} is read-only. {_NOTHING_CHANGED}")
    if contents_of(path) != before:
        raise AgentguardError(f"{one_line(str(path))} was saved just now. {_NOTHING_CHANGED}")
    try:
        for name in targets:
            put(name, after)
            written.append(name)
    except OSError as error:
        for name in written:
            put(name, before)
        cause = f"{one_line(str(error.filename))} cannot be written: {error.strerror}."
        raise AgentguardError(f"{cause} {_NOTHING_CHANGED}") from None


def _told(
    session: Session, name: str, marked: list[Task], bare: list[Task], in_file: dict[str, Task]
) -> list[str]:
    lines = [f"Marked {count(len(marked), 'task')} as done in {name}: {_named(marked)}."]
    if not marked:
        lines = [f"There is nothing more to mark in {name}."]
    others = {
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


def _named(tasks: list[Task]) -> str:
    return listed([f"[{task.id}] {one_line(task.title, 60)}" for task in tasks])
