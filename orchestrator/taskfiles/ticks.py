"""A task file's bytes with some tasks marked as done, and nothing else changed."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path

from ...state.errors import AgentguardError
from ...state.sessions.tasks import Task
from ...state.text import one_line
from .loading import Contents, read_contents
from .model import Edit, TaskFile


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
