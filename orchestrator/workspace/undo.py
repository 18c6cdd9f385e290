"""Taking a task or a whole session back, and bringing it back again. No history is rewritten."""

from __future__ import annotations

import os
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from ...hooks.conversation.brief import Commands
from ...hooks.protocol.spelling import is_on_path, own_command
from ...state.checkpoints import differences
from ...state.checkpoints.ignored import IgnoredFiles
from ...state.checkpoints.records import Change, Move, Undo
from ...state.errors import AgentguardError
from ...state.files import real_path
from ...state.project import Project, is_within
from ...state.sessions import journal, turns
from ...state.sessions.lifecycle import transition
from ...state.sessions.session import Session
from ...state.sessions.tasks import Note, Task
from ...state.text import listed, one_line
from . import commits, queries
from .moves import Conflict, Mover, trees_of, working_on
from .own_commits import leave_out_users_work
from .replay import Replay, reverse_of


def undo_task(project: Project, session_id: str, task_id: str) -> list[str]:
    with working_on(project, session_id) as mover:
        _take_out(mover, _task_to_take_out(mover, task_id))
        return mover.remarks


def reject_task(project: Project, session_id: str, task_id: str, reason: str) -> list[str]:
    """Like an undo, with a reason for the next agent. If later work is in the way, that removes it."""
    with working_on(project, session_id) as mover:
        task = _task_to_take_out(mover, task_id)
        if (
            task.status == "open"
            and task.notes
            and task.notes[-1].text.startswith(f"Rejected: {reason}")
        ):
            return [*mover.remarks, f"Task {task.id} is rejected already."]

        def note(session: Session, what_now: str) -> None:
            text = f"Rejected: {reason} ({what_now} `agentguard task diff {task.id}` shows it.)"
            session.task(task.id).notes += (Note(text, time.time(), "user"),)
            session.log("task_rejected", task=task.id, text=reason)

        try:
            _take_out(mover, task, lambda session: note(session, "Its work was taken out."))
        except Conflict as conflict:
            with mover.changing() as session:
                if task.status != "open":
                    transition(session, session.task(task.id), "open", "user")
                session.task(task.id).proof, session.task(task.id).doubts = None, ()
                session.delivery = None
                note(
                    session, f"Take its work out of {listed(conflict.paths, 5)} and the rest first."
                )
            cause = str(conflict).removesuffix(" Undo those first.")
            mover.remarks.append(
                f"Task {task.id} is open again, and its next agent takes its work out. {cause}"
            )
        return mover.remarks


def redo_task(project: Project, session_id: str, task_id: str) -> list[str]:
    with working_on(project, session_id) as mover:
        if not queries.last_taken_out(task := mover.session.task(task_id)):
            return _nothing(mover, f"Task {task.id} has no work that was undone or shelved.")
        outcome = _redo(mover, task)
        status = mover.session.task(task_id).status
        lines = [f"The work of task {task.id} is back: {outcome}. It is {status}."]
        if status != "done" and mover.session.state != "ended":
            done = Commands(project, session_id).task("done", task.id)
            lines.append(f"When it is finished, close it: {done}")
        return [*mover.remarks, *lines]


def bring_back_shelved(mover: Mover, task_id: str) -> bool:
    """For a task that is taken up again. Where it does not fit any more, it stays shelved."""
    with suppress(Conflict):
        if queries.shelved(task := mover.session.task(task_id)):
            outcome = _redo(mover, task)
            mover.remarks.append(f"The shelved work of task {task.id} is back: {outcome}.")
            return True
    return False


def undo_session(project: Project, session_id: str, paths: list[str], lost: bool) -> list[str]:
    with working_on(project, session_id) as mover:
        _set_users_work_apart(mover)
        session, names = mover.session, [_name_of(project, path) for path in paths]
        names += queries.lost_files(project, session) if lost else []
        with_copy = queries.lost_ignored(project, session)[0]
        if ignored := [name for name in with_copy if lost or name in names or not names]:
            IgnoredFiles(project, session_id).restore(ignored)
            journal.renew_sign(project, session_id)
            mover.remarks.append(f"Your ignored files are back: {listed(ignored)}.")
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
            return [*mover.remarks, "Nothing differs from the start, so nothing was changed."]
        if is_whole:
            closed = (
                task for task in session.tasks if task.status == "done" and not task.done_before
            )
            worked += [task for task in closed if not task.changes]
        _undo(mover, move, worked if is_whole else [], None)
        what = "Your work is back" if lost and not paths else "Put back as at the start"
        lines = [f"{what}: {replay.outcome(move)}."]
        if is_whole and (reopened := [task.id for task in worked if task.status != "open"]):
            lines.append(f"Open again: {listed(reopened, 50)}.")
        elif touched := _tasks_in(mover, move, worked):
            lines.append(f"These worked on the same files, and stay done: {touched}.")
        lines.append(f"To take this back: {_command(mover, 'session', 'redo')}")
        return [*mover.remarks, *lines]


def redo_session(project: Project, session_id: str) -> list[str]:
    with working_on(project, session_id) as mover:
        undos = [each for each in mover.trees.undos if each.task is None]
        if not undos:
            return _nothing(mover, "There is no `session undo` to take back.")
        undo, undone = undos[-1], undos[-1].move
        replay = Replay(mover, [], like=undone)
        replay.add(_taking_back(undone))
        move = replay.move(commits.own_message(project, "Redo", f"session {session_id}"))

        def record(session: Session) -> None:
            trees = trees_of(session)
            for task in session.tasks:
                _mark_as_back(task, [e for e in task.changes if e.taken_out_at == undo.at], move)
            _close_again(session, undo, move)
            if move.checkout and move.after == undone.before and not session.lanes:
                trees.latest = undo.latest
            trees.undos = [each for each in trees.undos if each.at != undo.at]
            session.log("session_redone", commit=move.new_commit)

        mover.carry_out(move, record)
        return [*mover.remarks, f"The undo is taken back: {replay.outcome(move)}."]


def _set_users_work_apart(mover: Mover) -> None:
    mover.remarks += turns.set_users_work_apart(mover.project, mover.session_id)
    mover.refresh()
    if not mover.session.lanes:
        leave_out_users_work(mover)


def _task_to_take_out(mover: Mover, task_id: str) -> Task:
    """What its agent had begun is the task's too, so that it can be taken out and brought back."""
    _set_users_work_apart(mover)
    session, trees, task = mover.session, mover.trees, mover.session.task(task_id)
    if task.done_before and not task.changes:
        raise AgentguardError(
            f"Task {task.id} was done before this session. To take it out, name the session that "
            "did it with --session ID. `agentguard session list` shows them."
        )
    if not session.lanes and (pair := queries.work_under_way(mover.project, session, task)):
        heads = (trees.base, trees.head) if trees.commits else (None, None)
        with mover.changing() as session:
            session.task(task.id).changes += (Change(*pair, "returned", *heads),)
            trees = trees_of(session)
            trees.latest, trees.base, trees.commits = pair[1], trees.head, []
    return mover.session.task(task_id)


def _take_out(mover: Mover, task: Task, also: Any = None) -> None:
    changes = [each for each in task.changes if each.in_place]
    if not changes and task.status == "open" and not also:
        mover.remarks.append(f"Task {task.id} is open, and has no work to take out.")
        return
    replay = Replay(mover, changes)
    replay.add(*map(reverse_of, reversed(changes)))
    replay.refuse_if_elsewhere(task)
    move = replay.move(commits.own_message(mover.project, "Undo", task.title, task.id))
    _undo(mover, move, [task], task.id, also)
    mover.remarks.append(f"Task {task.id} is undone, and open again: {replay.outcome(move)}.")
    if needing := _needing(mover.session, task):
        mover.remarks.append(
            f"These tasks needed it, and are left as they are: {listed(needing, 50)}."
        )
    if changes:
        mover.remarks.append(f"To bring it back: {_command(mover, 'task', 'redo', task.id)}")


def _undo(
    mover: Mover, move: Move, tasks: list[Task], task_id: str | None, also: Any = None
) -> None:
    """`also` is called with the session, in the same transaction."""
    undo = Undo(time.time(), move, task_id, mover.trees.latest, {})

    def record(session: Session) -> None:
        for task in (session.task(each.id) for each in tasks):
            task.changes = tuple(
                replace(each, state="undone", taken_out_at=undo.at) if each.in_place else each
                for each in task.changes
            )
            if task.status != "open":
                was = {"title": task.title, "verify": task.verify, "reason": task.blocked_reason}
                undo.reopened[task.id] = was | {"state": task.state}
                transition(session, task, "open", "user")
        trees_of(session).undos.append(undo)
        if task_id:
            session.log("task_undone", task=task_id, commit=move.new_commit)
        else:
            session.log("session_undone", commit=move.new_commit)
        if also:
            also(session)

    mover.carry_out(move, record)


def _redo(mover: Mover, task: Task) -> str:
    changes = queries.last_taken_out(task)
    was_shelved = changes[0].state == "shelved"
    undo = next((each for each in mover.trees.undos if each.at == changes[0].taken_out_at), None)
    replay = Replay(mover, changes, like=undo and undo.move)
    if undo and undo.task:
        replay.add(_taking_back(undo.move))
    elif was_shelved:  # Half-done work is not committed, unless only a branch can take it.
        replay.add(*(Change(each.before, each.after) for each in changes))
    else:
        replay.add(*changes)
    move = replay.move(commits.own_message(mover.project, "Redo", task.title, task.id))

    def record(session: Session) -> None:
        session.log("task_redone", task=task.id, commit=move.new_commit)
        if replay.is_in_lane:
            return  # It lands with the rest of the lane's work.
        _mark_as_back(session.task(task.id), queries.last_taken_out(session.task(task.id)), move)
        if undo:
            _close_again(session, undo, move, only=task.id)

    mover.carry_out(move, record)
    return replay.outcome(move)


def _taking_back(move: Move) -> Change:
    return reverse_of(Change(move.before, move.after, "kept", move.old_commit, move.new_commit))


def _mark_as_back(task: Task, changes: list[Change], move: Move) -> None:
    def back(change: Change) -> Change:
        if change.state == "shelved":  # Its own commits were reverted then.
            change = replace(change, head_before=move.old_commit, head_after=move.new_commit)
        return replace(change, state="kept" if change.head_after else "returned", taken_out_at=None)

    task.changes = tuple(back(each) if each in changes else each for each in task.changes)


def _close_again(session: Session, undo: Undo, move: Move, only: str | None = None) -> None:
    """A live session's tasks are done again only on the very files that they were done on."""
    if session.state != "ended" and move.after != undo.move.before:
        return
    for task in session.tasks:
        was: Any = undo.reopened.get(task.id)
        if not was or only not in (None, task.id) or task.status != "open":
            continue
        if (task.title, task.verify) == (was["title"], was["verify"]):
            transition(session, task, was["state"], "record", was["reason"])
            task.closed_at = time.time()
            task.changes = tuple(
                replace(e, state="kept") if e.in_place else e for e in task.changes
            )


def _needing(session: Session, task: Task) -> list[str]:
    """Directly, or through others."""
    found = {task.id}
    while more := {each.id for each in session.tasks if found.intersection(each.needs)} - found:
        found |= more
    return [
        f"[{each.id}] {one_line(each.title, 60)}"
        for each in session.tasks
        if each.id in found and each.id != task.id
    ]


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


def _nothing(mover: Mover, why: str) -> list[str]:
    """It is no error to repeat a command that was interrupted."""
    if not mover.remarks:
        raise AgentguardError(why)
    return mover.remarks


def _name_of(project: Project, path: str) -> str:
    """From the root. The last part may be a link, and is then the file that is meant."""
    folder, name = os.path.split(os.path.abspath(path))
    whole = os.path.join(real_path(folder), name)
    for checkout in (project.checkout, project.root):
        if is_within(whole, checkout):
            return os.path.relpath(whole, checkout)
    raise AgentguardError(f"{one_line(path)} is outside the project, so no checkpoint holds it.")


def _command(mover: Mover, *words: str) -> str:
    is_latest = mover.project.session_ids()[-1:] == [mover.session_id]
    is_plain = is_latest and mover.project.live_ids() in ([], [mover.session_id])
    choice = () if is_plain else ("--session", mover.session_id)
    return f"{'agentguard' if is_on_path() else own_command()} {shlex.join((*words, *choice))}"
