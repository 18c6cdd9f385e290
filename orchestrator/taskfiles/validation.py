"""From any reader's items to a task list that can be worked."""

from __future__ import annotations

import itertools
from graphlib import CycleError, TopologicalSorter

from ...state.sessions.tasks import MOST_TASKS, Task, TaskList
from ...state.text import count, listed, one_line, plain
from .model import Draft, Item, Reading, Refusal

LONGEST_ID = 64


def task_list_of(draft: Draft, reading: Reading) -> TaskList:
    kept = [item for item in draft.items if item.progress != "left out"]
    left_out = count(len(draft.items) - len(kept), "cancelled or deferred item")
    if not kept:
        raise Refusal(f"there are no tasks{f', only {left_out}' if draft.items else ''}.", 1)
    if len(kept) > MOST_TASKS:
        raise too_many_tasks(kept[MOST_TASKS].line)
    if len(kept) < len(draft.items):
        reading.notes.append(f"Left out {left_out}.")
    by_id = _with_ids(draft.items, reading)
    gone = {item.id for item in draft.items if item.progress == "left out"}
    needs = {task_id: _needs(item, by_id, gone, reading) for task_id, item in by_id.items()}
    _refuse_circles(needs, by_id)
    ranked = sorted(by_id, key=lambda task_id: by_id[task_id].rank)
    tasks = [_task(task_id, by_id[task_id], needs[task_id]) for task_id in ranked]
    goal = plain(draft.goal) if draft.goal else None
    protect = [plain(pattern) for pattern in draft.protect]
    verify, setup = _runnable(draft.verify, None), _runnable(draft.setup, None)
    return TaskList(tasks, goal, verify, draft.timeout, protect, draft.commit, setup)


def too_many_tasks(line: int) -> Refusal:
    return Refusal(f"the list goes past the limit of {MOST_TASKS:,} tasks. Split it.", line)


def _with_ids(items: list[Item], reading: Reading) -> dict[str, Item]:
    explicit: dict[str, Item] = {}
    for item in items:
        if item.id is not None and item.progress != "left out":
            _check_id(item.id, item.line)
            if (first := explicit.setdefault(item.id, item)) is not item:
                cause = f"duplicate id {item.id!r}: the task on line {first.line} has it too."
                raise Refusal(cause, item.line)
    spare = (each for each in map(str, itertools.count(len(items) + 1)) if each not in explicit)
    by_id: dict[str, Item] = {}
    for position, item in enumerate(items, 1):
        if item.progress == "left out":
            continue
        task_id = item.id or str(position)
        if item.id is None and task_id in explicit:
            task_id = next(spare)
            reading.warn(item.line, f"another task has the id {position}, so this is {task_id}.")
        by_id[task_id] = item
    return by_id


def _check_id(task_id: str, line: int) -> None:
    """Ids go into shell commands and one-line messages."""
    faults = {
        "is empty": not task_id,
        f"is longer than {LONGEST_ID} characters": len(task_id) > LONGEST_ID,
        "holds a line break or a control character": not task_id.isprintable(),
        "starts with '-', like an option": task_id.startswith("-"),
    }
    for fault, found in faults.items():
        if found:
            raise Refusal(f"the id {task_id[:LONGEST_ID]!r} {fault}.", line)


def _needs(
    item: Item, by_id: dict[str, Item], gone: set[str | None], reading: Reading
) -> list[str]:
    for need, line in item.needs.items():
        if need in by_id:
            continue
        shown = repr(one_line(need, LONGEST_ID))
        if need not in gone:
            cause = f"this task needs {shown}, but no task has that id. Ids: {listed(list(by_id))}."
            raise Refusal(cause, line)
        if item.progress == "open":
            reading.warn(line, f"this task needs {shown}, which is left out. It will not wait.")
    return [need for need in item.needs if need in by_id]


def _refuse_circles(needs: dict[str, list[str]], by_id: dict[str, Item]) -> None:
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle: list[str] = error.args[1][::-1]
        shown = circle if len(circle) <= 10 else [*circle[:8], "...", circle[-1]]
        line = by_id[circle[0]].needs[circle[1]]
        raise Refusal(f"circular needs: {' -> '.join(shown)}. Remove one of them.", line) from None


def _task(task_id: str, item: Item, needs: list[str]) -> Task:
    title = " ".join(plain(item.title).split())
    if not title:
        raise Refusal("this task has no title.", item.line)
    done = item.progress == "done"
    return Task(
        task_id,
        title,
        explicit_id=item.id is not None,
        details=plain(item.details),
        verify=_runnable(item.verify, item.line),
        timeout=item.timeout,
        needs=needs,
        status="done" if done else "open",
        done_before="file" if done else None,
    )


def _runnable(command: str | None, line: int | None) -> str | None:
    """A check is run as written, so it is refused where a title would only be cleaned."""
    if command and plain(command) != command:
        raise Refusal(f"the command {one_line(command, 60)!r} holds a control character.", line)
    return command
