"""Taking a task or a whole session back, and bringing it back again. No history is rewritten."""

from __future__ import annotations

import dataclasses
import json
import os
import shlex
import time
from itertools import chain

from ...hooks.conversation.brief import Commands
from ...hooks.protocol.spelling import is_on_path, own_command
from ...state.checkpoints import differences
from ...state.checkpoints.records import Change, Move, Undo
from ...state.errors import AgentguardError
from ...state.files import real_path
from ...state.project import Project, is_within
from ...state.sessions.codec import decode
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import listed, one_line
from . import commits, questions
from .moving import Workspace, pictures_of, working_on
from .replaying import Replay, reverse_of

# What a redo leaves as it is now, when it puts a task's record back.
_NOT_PUT_BACK = ("changes", "notes", "attempts")


def undo_task(project: Project, session_id: str, task_id: str) -> list[str]:
    with working_on(project, session_id) as workspace:
        task = workspace.session.task(task_id)
        if task.done_before and not task.changes:
            raise AgentguardError(
                f"Task {task.id} was done before this session. To undo it, name the session that "
                "did it with --session ID. `agentguard session list` shows them."
            )
        _claim_work_under_way(workspace, task)
        task = workspace.session.task(task_id)
        changes = [each for each in task.changes if each.in_place]
        if not changes and task.status == "open":
            return [*workspace.remarks, f"Task {task.id} is open, and has no work to take out."]
        replay = Replay(workspace, changes)
        replay.add(*map(reverse_of, reversed(changes)))
        replay.refuse_if_elsewhere(task)
        move = replay.move(f"Undo: {task.title}", "Agentguard-Undo", task.id)
        _undo(workspace, move, [task], task.id)
        lines = [f"Task {task.id} is undone, and open again: {replay.outcome(move)}."]
        if needing := _needing(workspace.session, task):
            lines.append(f"These tasks needed it, and are left as they are: {listed(needing, 50)}.")
        if changes:
            lines.append(f"To bring it back: {_command(workspace, 'task', 'redo', task.id)}")
        return [*workspace.remarks, *lines]


def redo_task(project: Project, session_id: str, task_id: str) -> list[str]:
    with working_on(project, session_id) as workspace:
        task = workspace.session.task(task_id)
        changes = questions.last_taken_out(task)
        if not changes:
            return _nothing(workspace, f"Task {task.id} has no work that was undone or shelved.")
        was_shelved = changes[0].state == "shelved"
        undos = workspace.pictures.undos
        undo = next((each for each in undos if each.at == changes[0].taken_out_at), None)
        replay = Replay(workspace, changes, like=undo and undo.move)
        if undo and undo.task:
            replay.add(_taking_back(undo.move))
        elif was_shelved:  # Half-done work is not committed, unless only a branch can take it.
            replay.add(*(Change(each.before, each.after) for each in changes))
        else:
            replay.add(*changes)
        trailer = "Agentguard-Redo" if was_shelved else commits.TASK_TRAILER
        move = replay.move(f"Redo: {task.title}", trailer, task.id)

        def record(session: Session) -> None:
            session.log("task_redone", task=task.id, commit=move.new_commit)
            if replay.is_in_lane:
                return  # It lands with the rest of the lane's work.
            for each in questions.last_taken_out(session.task(task_id)):
                _bring_back(each, move)
            if undo:
                _put_records_back(workspace, session, undo, move, only=task.id)

        workspace.carry_out(move, record)
        status = workspace.session.task(task_id).status
        lines = [f"The work of task {task.id} is back: {replay.outcome(move)}. It is {status}."]
        if status != "done" and workspace.session.state != "ended":
            done = Commands(project, session_id).task("done", task.id)
            lines.append(f"When it is finished, close it: {done}")
        return [*workspace.remarks, *lines]


def undo_session(project: Project, session_id: str, paths: list[str], lost: bool) -> list[str]:
    with working_on(project, session_id) as workspace:
        session = workspace.session
        names = [_name_of(project, path) for path in paths]
        names += questions.lost_files(project, session) if lost else []
        if lost and not names:
            return [*workspace.remarks, "No file of the user's is lost."]
        is_whole = not names or "." in names
        worked = [task for task in session.tasks if any(each.in_place for each in task.changes)]
        replay = Replay(workspace, [each for task in worked for each in task.changes])
        if lost and not paths:
            replay.bring_back(names)
        else:
            replay.back_to_start(None if is_whole else names)
        subject = f"Undo {'session' if is_whole else 'some files of session'} {session.id}"
        move = replay.move(subject)
        if move.before == move.after and not move.new_commit:
            return [*workspace.remarks, "Nothing differs from the start, so nothing was changed."]
        if is_whole:
            closed = (
                task for task in session.tasks if task.status == "done" and not task.done_before
            )
            worked += [task for task in closed if not task.changes]
        _undo(workspace, move, worked if is_whole else [], None)
        what = "Your work is back" if lost and not paths else "Put back as at the start"
        lines = [f"{what}: {replay.outcome(move)}."]
        if is_whole and (reopened := [task.id for task in worked if task.status != "open"]):
            lines.append(f"Open again: {listed(reopened, 50)}.")
        elif touched := _tasks_in(workspace, move, worked):
            lines.append(f"These worked on the same files, and stay done: {touched}.")
        lines.append(f"To take this back: {_command(workspace, 'session', 'redo')}")
        return [*workspace.remarks, *lines]


def redo_session(project: Project, session_id: str) -> list[str]:
    with working_on(project, session_id) as workspace:
        undos = [each for each in workspace.pictures.undos if each.task is None]
        if not undos:
            return _nothing(workspace, "There is no `session undo` to take back.")
        undo, undone = undos[-1], undos[-1].move
        replay = Replay(workspace, [], like=undone)
        replay.add(_taking_back(undone))
        move = replay.move(f"Redo session {session_id}")

        def record(session: Session) -> None:
            pictures = pictures_of(session)
            for each in (change for task in session.tasks for change in task.changes):
                if each.taken_out_at == undo.at:
                    _bring_back(each, move)
            _put_records_back(workspace, session, undo, move)
            if move.checkout and move.after == undone.before:
                pictures.latest = undo.latest
            pictures.undos = [each for each in pictures.undos if each.at != undo.at]
            session.log("session_redone", commit=move.new_commit)

        workspace.carry_out(move, record)
        return [*workspace.remarks, f"The undo is taken back: {replay.outcome(move)}."]


def _undo(workspace: Workspace, move: Move, tasks: list[Task], task_id: str | None) -> None:
    records = json.dumps(tasks, default=vars).encode()
    storing = ("hash-object", "-w", "--stdin")
    saved = workspace.checkpoints.word(*storing, stdin=records, borrow=False, write=True)
    undo = Undo(time.time(), move, task_id, saved, workspace.pictures.latest)

    def record(session: Session) -> None:
        for task in (session.task(each.id) for each in tasks):
            for change in task.changes:
                if change.in_place:
                    change.state, change.taken_out_at = "undone", undo.at
            if task.status != "open":
                task.reopen()
                session.log("task_reopened", task=task.id, regression=False)
        pictures_of(session).undos.append(undo)
        if task_id:
            session.log("task_undone", task=task_id, commit=move.new_commit)
        else:
            session.log("session_undone", commit=move.new_commit)

    workspace.carry_out(move, record)


def _claim_work_under_way(workspace: Workspace, task: Task) -> None:
    """What the agent had begun is the task's too, so that it can be taken out and brought back."""
    pictures, session = workspace.pictures, workspace.session
    pair = None if session.lanes else questions.work_under_way(workspace.project, session, task)
    if pair is None:
        return
    with workspace.changing() as session:
        end = pictures.left or pair[1]
        if end != pictures.latest:
            session.task(task.id).changes.append(Change(pictures.latest, end, "returned"))
            pictures_of(session).latest = end


def _taking_back(move: Move) -> Change:
    return reverse_of(Change(move.before, move.after, "kept", move.old_commit, move.new_commit))


def _bring_back(change: Change, move: Move) -> None:
    if change.state == "shelved":
        # Its own commits were reverted then.
        change.head_before, change.head_after = move.old_commit, move.new_commit
    change.state = "kept" if change.head_after else "returned"
    change.taken_out_at = None


def _put_records_back(
    workspace: Workspace, session: Session, undo: Undo, move: Move, only: str | None = None
) -> None:
    """A live session's tasks are done again only on the very files that they were done on."""
    if session.state != "ended" and move.after != undo.move.before:
        return
    saved = differences.read_blobs(workspace.checkpoints, [undo.reopened]).get(undo.reopened, b"[]")
    now = {task.id: task for task in session.tasks}
    for was in decode(list[Task], json.loads(saved)):
        task = now.get(was.id)
        if not task or only not in (None, task.id) or "open" not in (task.status, was.status):
            continue
        if was.status == "open" or (task.title, task.verify) != (was.title, was.verify):
            continue
        # Only the final pass ends a live session, and closing the last task runs it.
        if session.state == "ended" or sum(each.status != "done" for each in session.tasks) > 1:
            for field in dataclasses.fields(Task):
                if field.name not in _NOT_PUT_BACK:
                    setattr(task, field.name, getattr(was, field.name))
            for change in task.changes:
                change.state = "kept" if change.in_place else change.state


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


def _tasks_in(workspace: Workspace, move: Move, tasks: list[Task]) -> str:
    """The done ones that wrote to a file which the move changes."""
    pairs = {
        task.id: [(each.before, each.after) for each in task.changes]
        for task in tasks
        if task.status == "done"
    }
    moved = (move.before, move.after)
    work = differences.changed_in_each(workspace.checkpoints, chain([moved], *pairs.values()))
    paths = {each.path for each in work.get(moved, [])}
    return listed(
        [
            f"task {task_id}"
            for task_id, own in pairs.items()
            if any(each.new and each.path in paths for pair in own for each in work.get(pair, []))
        ]
    )


def _nothing(workspace: Workspace, why: str) -> list[str]:
    """It is no error to repeat a command that was interrupted."""
    if not workspace.remarks:
        raise AgentguardError(why)
    return workspace.remarks


def _name_of(project: Project, path: str) -> str:
    """From the root. The last part may be a link, and is then the file that is meant."""
    folder, name = os.path.split(os.path.abspath(path))
    whole = os.path.join(real_path(folder), name)
    for checkout in (project.checkout, project.root):
        if is_within(whole, checkout):
            return os.path.relpath(whole, checkout)
    raise AgentguardError(f"{one_line(path)} is outside the project, so no checkpoint holds it.")


def _command(workspace: Workspace, *words: str) -> str:
    is_latest = workspace.project.session_ids()[-1:] == [workspace.session_id]
    is_plain = is_latest and workspace.project.live_ids() in ([], [workspace.session_id])
    choice = () if is_plain else ("--session", workspace.session_id)
    return f"{'agentguard' if is_on_path() else own_command()} {shlex.join((*words, *choice))}"
