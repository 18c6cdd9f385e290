"""What checkpoints can tell of a night: its changes, what it lost, and what is left of it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable

from ...state import git
from ...state.checkpoints import differences, merging, taking
from ...state.checkpoints.differences import SUBMODULE, Entry, FileChange
from ...state.checkpoints.records import Change
from ...state.checkpoints.store import Checkpoints
from ...state.checkpoints.users_files import AtStart
from ...state.project import Project
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task, working_order

Pair = tuple[str, str]  # Two checkpoints: before, and after.


def session_change(project: Project, session: Session) -> Pair | None:
    """What the user does once the session has ended is no part of it."""
    pictures, checkpoints = session.pictures, Checkpoints(project, session.id)
    if pictures is None or not checkpoints.holds(pictures.start):
        return None
    if session.lanes:
        return _change_of_lanes(checkpoints, session)
    last = pictures.left or (pictures.latest if session.outcome == "complete" else None)
    if session.state == "ended" and last and checkpoints.holds(last):
        return pictures.start, last
    return pictures.start, taking.take(checkpoints, project.root).tree


def task_changes(project: Project, session: Session, task: Task) -> list[Pair]:
    """Its work in place and under way. If there is none, what was last shelved or undone."""
    pairs = [(each.before, each.after) for each in task.changes if each.in_place]
    pairs += filter(None, [work_under_way(project, session, task)])
    return pairs or [(each.before, each.after) for each in last_taken_out(task)]


def last_taken_out(task: Task) -> list[Change]:
    out = [each for each in task.changes if not each.in_place]
    last = max((each.taken_out_at or 0 for each in out), default=0)
    return [each for each in out if each.taken_out_at == last] if last else out[-1:]


def work_under_way(project: Project, session: Session, task: Task) -> Pair | None:
    """What has changed since the last close, if this is the task to be worked on."""
    pictures, checkpoints = session.pictures, Checkpoints(project, session.id)
    if pictures is None or task.status != "open":
        return None
    if session.lanes:
        for worker in session.workers:
            before = worker.landing and not worker.landing.over and worker.landing.before
            checkout = os.path.join(project.root, worker.checkout or "")
            if worker.task == task.id and before and os.path.isdir(checkout):
                return _if_different(before, taking.take(checkpoints, checkout).tree)
        return None
    if working_order(session.tasks)[:1] != [task] or not checkpoints.holds(pictures.latest):
        return None
    if session.state == "ended":
        return _if_different(pictures.latest, pictures.left or pictures.latest)
    return _if_different(pictures.latest, taking.take(checkpoints, project.root).tree)


def lost_files(project: Project, session: Session) -> list[str]:
    """The user's uncommitted work from the start that is gone: deleted, or mostly written over."""
    pictures, checkpoints = session.pictures, Checkpoints(project, session.id)
    at_start = AtStart(checkpoints)
    if pictures is None or not checkpoints.holds(pictures.start):
        return []
    committed = at_start.committed or merging.tree_of(checkpoints, None)
    work = [
        each for each in differences.changed(checkpoints, committed, pictures.start) if each.new
    ]
    if not work:
        return []
    now = taking.take(checkpoints, project.root).tree
    gone = _gone(checkpoints, work, pictures.start, now, project.root)
    # A file that the user has rewritten since the night is not lost.
    night = _nights_paths(checkpoints, session, now) if gone else set()
    return [path for path in gone if path in night or not os.path.lexists(f"{project.root}/{path}")]


def gone_from_checkout(project: Project, session: Session, tasks: Iterable[Task]) -> set[str]:
    """The ids of the session's tasks whose work has been taken out since. Edits to it are fine."""
    pictures, checkpoints = session.pictures, Checkpoints(project, session.id)
    if pictures is None or not checkpoints.holds(pictures.start):
        return set()
    tasks = [task for task in tasks if task.changes]
    pairs = [(each.before, each.after) for task in tasks for each in task.changes if each.in_place]
    work = differences.changed_in_each(checkpoints, pairs)
    now = taking.take(checkpoints, project.root).tree if tasks else pictures.latest
    night = _change_of_lanes(checkpoints, session) if session.lanes else None
    # Later tasks may rework an earlier one's files, so it is the night's end that counts.
    end = night[1] if night else pictures.latest if checkpoints.holds(pictures.latest) else now
    since = {each.path: each for each in differences.changed(checkpoints, end, now)}
    gone: set[str] = set()
    for task in tasks:
        stretches = [each for each in task.changes if each.in_place]
        changes = [file for each in stretches for file in work.get((each.before, each.after), [])]
        if any(each.worktree for each in stretches):
            is_gone = bool(_gone(checkpoints, changes, stretches[-1].after, now, project.root))
        elif written := [each for each in changes if each.new]:
            moved = [
                FileChange("M", each.path, each.path, each.old, since[each.path].old)
                for each in written
                if each.path in since and since[each.path].old not in (None, each.old)
            ]
            is_gone = bool(moved and _gone(checkpoints, moved, end, now, project.root))
        else:
            is_gone = bool(changes) and all(each.path in since for each in changes)
        if is_gone or not stretches:
            gone.add(task.id)
    return gone


def delete_checkpoints(project: Project, session_id: str) -> None:
    Checkpoints(project, session_id).delete()


def branch_tip(project: Project, session: Session) -> str | None:
    """Of the night's own branch, under lanes."""
    asked = ("rev-parse", "--verify", "-q", f"refs/heads/{session.branch}")
    return (git.git(project.root, *asked) or "").strip() or None if session.branch else None


def _change_of_lanes(checkpoints: Checkpoints, session: Session) -> Pair | None:
    """From what landed, since the user may have added to the branch, or deleted it."""
    landed = [each for task in session.tasks for each in task.changes if each.head_after]
    first = AtStart(checkpoints).committed
    if first is None:
        return None
    parents = {each.head_before for each in landed}
    tips = [each for each in landed if each.head_after not in parents]
    closed = {id(each): task.closed_at or 0 for task in session.tasks for each in task.changes}
    tree = max(tips, key=lambda each: closed[id(each)]).after if tips else first
    for undo in session.pictures.undos if session.pictures else ():
        if undo.task is None and undo.move.new_commit and checkpoints.holds(undo.move.new_commit):
            trees = (undo.move.old_commit, undo.move.new_commit)
            before, after = (merging.tree_of(checkpoints, each) for each in trees)
            tree = merging.replay(checkpoints, before, after, tree).tree
    for each in sorted(landed, key=lambda each: each.taken_out_at or 0):
        if not each.in_place:
            tree = merging.replay(checkpoints, each.after, each.before, tree).tree
    return first, tree


def _nights_paths(checkpoints: Checkpoints, session: Session, now: str) -> set[str]:
    assert session.pictures
    latest, left = session.pictures.latest, session.pictures.left
    pairs = [(each.before, each.after) for task in session.tasks for each in task.changes]
    if not session.lanes and (left or session.outcome != "complete"):
        pairs.append((latest, left or now))
    found = differences.changed_in_each(checkpoints, pairs)
    return {each.path for changes in found.values() for each in changes}


def _gone(
    checkpoints: Checkpoints, work: list[FileChange], then: str, now: str, checkout: str
) -> list[str]:
    """The paths where what `work` wrote, as checkpoint `then` holds it, is no longer found."""
    since = differences.changed(checkpoints, then, now, renames=True)
    successors = {each.old_path: each.new for each in since}
    elsewhere = {each.new.blob for each in since if each.new}
    open_questions: list[tuple[FileChange, Entry]] = []
    gone: set[str] = set()
    for each in work:
        if each.new is None or each.new.mode == SUBMODULE or each.path not in successors:
            continue
        successor = successors[each.path]
        if successor is None:
            # One that is ignored now is not in the checkpoint, and is still there.
            if each.new.blob not in elsewhere and not os.path.isfile(f"{checkout}/{each.path}"):
                gone.add(each.path)
        elif successor == each.old:
            gone.add(each.path)
        elif each.new.blob not in elsewhere:
            open_questions.append((each, successor))
    for start in range(0, len(open_questions), 100):
        batch = open_questions[start : start + 100]
        sides = [(each.old, each.new, successor) for each, successor in batch]
        blobs = differences.read_blobs(checkpoints, (e.blob for side in sides for e in side if e))
        for (each, _), side in zip(batch, sides, strict=True):
            if not _survives(*(blobs.get(entry.blob, b"") if entry else b"" for entry in side)):
                gone.add(each.path)
    return sorted(gone)


def _survives(origin: bytes, written: bytes, now: bytes) -> bool:
    """Whether half or more of the lines that were added to `origin` are still there."""
    if b"\0" in written:
        return now != origin and written in now
    added = _lines(written) - _lines(origin)
    return 2 * (added & (_lines(now) - _lines(origin))).total() >= added.total()


def _lines(content: bytes) -> Counter[bytes]:
    return Counter(b"".join(line.split()) for line in content.splitlines() if line.strip())


def _if_different(before: str, after: str) -> Pair | None:
    return (before, after) if before != after else None
