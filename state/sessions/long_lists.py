"""A long task list is stored in a file of its own, and the record has only what differs from that.

So a change costs as little with 2,000 tasks as with 20. The file is written anew now and then.
"""

from __future__ import annotations

import os
import zlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..errors import DamagedState
from ..files import PRIVATE, encode_record, read_record, remove_file, replace_file, size_of
from .codec import decode
from .tasks import Task

PREFIX = "tasks-"
_MOST_IN_THE_RECORD = 50


def joined(folder: str, stored: dict[str, Any]) -> list[Task]:
    """The list that `stored` stands for. Each task is a copy, free to be changed."""
    tasks = list(map(_copy, _read(folder, stored["file"])))
    for index, task in stored["changed"].items():
        tasks[int(index) : int(index) + 1] = [decode(Task, task)]
    return tasks


def split(folder: str, tasks: list[Task], file: str | None) -> list[Task] | dict[str, Any]:
    """What the record is to hold. `file` is the one that it named so far."""
    if len(tasks) <= _MOST_IN_THE_RECORD:
        return tasks
    kept = _read(folder, file) if file else []
    changed = {
        str(index): task
        for index, task in enumerate(tasks)
        if index >= len(kept) or vars(task) != vars(kept[index])
    }
    is_intact = file and len(set(map(size_of, _paths(folder, file)))) == 1
    if is_intact and len(changed) <= _MOST_IN_THE_RECORD and len(kept) <= len(tasks):
        return {"file": file, "changed": changed}
    content = encode_record({"tasks": tasks})
    name = f"{PREFIX}{zlib.crc32(content):08x}{len(content):x}"
    for path in _paths(folder, name):
        replace_file(path, content, PRIVATE)
    # A reader takes no lock, and may still be on its way to the last one.
    for old in os.listdir(folder):
        if old.startswith(PREFIX) and old.partition(".")[0] not in (name, file):
            remove_file(os.path.join(folder, old))
    return {"file": name, "changed": {}}


def _paths(folder: str, name: str) -> list[str]:
    return [os.path.join(folder, f"{name}{ending}") for ending in (".json", ".spare.json")]


@lru_cache(maxsize=4)
def _read(folder: str, name: str) -> list[Task]:
    first, spare = _paths(folder, name)
    with suppress(DamagedState, KeyError, TypeError):
        return decode(list[Task], read_record(first)["tasks"])
    return decode(list[Task], read_record(spare)["tasks"])


def _copy(task: Task) -> Task:
    """Enough, since all that a task holds is frozen."""
    copy = object.__new__(Task)
    copy.__dict__ = task.__dict__.copy()
    return copy
