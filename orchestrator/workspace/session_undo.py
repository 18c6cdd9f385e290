"""Putting files back as they were at a session's start, and taking that back."""

from __future__ import annotations

import os
from itertools import chain

from ...state.checkpoints import differences, merging
from ...state.checkpoints.ignored import IgnoredFiles
from ...state.checkpoints.records import Move
from ...state.errors import AgentguardError
from ...state.files import real_path
from ...state.project import Project, is_within
from ...state.sessions import journal
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import listed, one_line
from . import commits, queries
from .moves import Mover, trees_of, working_on
from .replay import Replay, reverse_of_move
from .undo import (
    close_again,
    command_for_user,
    mark_as_back,
    nothing_to_do,
    record_undo,
    set_users_work_apart,
)


def undo_session(project: Project, session_id: str, paths: list[str], lost: bool) -> list[str]:
    with working_on(project, session_id) as mover:
        set_users_work_apart(mover)
        session, names = mover.session, [_name_of(project, path) for path in paths]
        ignored = _restore_ignored(mover, ["."] if lost or not names else names)
        if lost:
            names += queries.lost_files(project, session)
        names = [name for name in names if name not in ignored]
        if (lost or paths) and not names:
            return mover.remarks or ["No file of the user's is lost."]
        is_whole = not names or "." in names
        worked = [task for task in session.tasks if any(each.in_place for each in task.changes)]
        replay = Replay(mover, [each for task in worked for each in task.changes])
        if lost and not paths:
            replay.bring_back(names)
        else:
            replay.back_to_start(None if is_whole else names)
        what = f"{'session' if is_whole else 'some files of session'} {session.id}"
        move = replay.move(commits.own_message(project, "Undo", what))
        if move.before == move.after and not move.new_commit:
            if ignored:
                return mover.remarks
            return [*mover.remarks, "Nothing differs from the start, so nothing was changed."]
        if is_whole:
            closed = (
                task for task in session.tasks if task.status == "done" and not task.done_before
            )
            worked += [task for task in closed if not task.changes]
        record_undo(mover, move, worked if is_whole else [], None)
        what = "Your work is back" if lost and not paths else "Put back as at the start"
        lines = [f"{what}: {replay.outcome(move)}."]
        if is_whole and (reopened := [task.id for task in worked if task.status != "open"]):
            lines.append(f"Open again: {listed(reopened, 50)}.")
        elif touched := _tasks_in(mover, move, worked):
            lines.append(f"These worked on the same files, and stay done: {touched}.")
        lines.append(f"To take this back: {command_for_user(mover, 'session', 'redo')}")
        return [*mover.remarks, *lines]


def redo_session(project: Project, session_id: str) -> list[str]:
    with working_on(project, session_id) as mover:
        undos = [each for each in mover.trees.undos if each.task is None]
        if not undos:
            return nothing_to_do(mover, "There is no `session undo` to take back.")
        undo, undone = undos[-1], undos[-1].move
        replay = Replay(mover, [], like=undone)
        replay.add(reverse_of_move(undone))
        move = replay.move(commits.own_message(project, "Redo", f"session {session_id}"))

        def record(session: Session) -> None:
            trees = trees_of(session)
            for task in session.tasks:
                mark_as_back(task, [e for e in task.changes if e.taken_out_at == undo.at], move)
            close_again(session, undo, move)
            if move.checkout and move.after == undone.before and not session.lanes:
                trees.latest = undo.latest
            trees.undos = [each for each in trees.undos if each.at != undo.at]
            session.log("session_redone", commit=move.new_commit)

        mover.carry_out(move, record)
        return [*mover.remarks, f"The undo is taken back: {replay.outcome(move)}."]


def _restore_ignored(mover: Mover, names: list[str]) -> set[str]:
    """The lost ignored files among these, or in them. Returns the names that this has settled."""
    with_copy = queries.lost_ignored(mover.project, mover.session)[0]
    places = {path: {path, *merging.folders_of(path)} for path in with_copy}
    wanted = [path for path in with_copy if "." in names or not places[path].isdisjoint(names)]
    if not wanted:
        return set()
    IgnoredFiles(mover.project, mover.session_id).restore(wanted)
    journal.renew_sign(mover.project, mover.session_id)
    mover.remarks.append(f"Your ignored files are back: {listed(wanted)}.")
    tracked = differences.entries(mover.checkpoints, mover.trees.start)
    settled = {name for path in wanted for name in places[path]}
    return settled.difference(*map(merging.folders_of, tracked))


def _tasks_in(mover: Mover, move: Move, tasks: list[Task]) -> str:
    """The done ones that wrote to a file which the move changes."""
    pairs = {
        task.id: [(each.before, each.after) for each in task.changes]
        for task in tasks
        if task.status == "done"
    }
    moved = (move.before, move.after)
    work = differences.changed_in_each(mover.checkpoints, chain([moved], *pairs.values()))
    paths = {each.path for each in work.get(moved, [])}
    return listed(
        [
            f"task {task_id}"
            for task_id, own in pairs.items()
            if any(each.new and each.path in paths for pair in own for each in work.get(pair, []))
        ]
    )


def _name_of(project: Project, path: str) -> str:
    """From the root. The last part may be a link, and is then the file that is meant."""
    folder, name = os.path.split(os.path.abspath(path))
    whole = os.path.join(real_path(folder), name)
    for checkout in (project.checkout, project.root):
        if is_within(whole, checkout):
            return os.path.relpath(whole, checkout)
    raise AgentguardError(f"{one_line(path)} is outside the project, so no checkpoint holds it.")
