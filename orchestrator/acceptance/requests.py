"""What an agent asks of its session. Under `run` the supervisor does it, and else the caller."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import replace

from ...state import locks
from ...state.checkpoints import taking, users_files
from ...state.checkpoints.store import Checkpoints
from ...state.errors import AgentguardError, NightCannotGoOn
from ...state.files import read_record, remove_file, write_record
from ...state.project import Project
from ...state.sessions import activity, editing, store
from ..checks.process import CheckStopped
from ..checks.runner import Runner
from ..workspace.protocol import Workspace
from . import baseline
from .edits import edit
from .hand_in import STILL_TO_COME, Request, Verdict
from .judge import Judge
from .steps import Review


def answer(
    workspace: Workspace,
    runner: Runner,
    request: Request,
    is_heard: Callable[[], bool],
    review: Review | None = None,
) -> Verdict:
    """`is_heard` tells whether the caller still waits. Raises NightCannotGoOn."""
    try:
        if request.verb in ("done", "check", "block"):
            return _judged(workspace, runner, request, is_heard, review)
        if request.verb == "recheck":
            return Verdict(int(not baseline.check(workspace)))
        for line in edit(Project(runner.project.root, request.folder), runner.session_id, request):
            runner.say(line)
        return Verdict(0)
    except NightCannotGoOn:
        raise
    except (AgentguardError, OSError) as error:
        return Verdict.of_error(error)


def _judged(
    workspace: Workspace,
    runner: Runner,
    request: Request,
    is_heard: Callable[[], bool],
    review: Review | None,
) -> Verdict:
    """One at a time for each task. A repeated request gets the verdict that its caller missed."""
    project, session_id = runner.project, runner.session_id
    task = store.latest(project, session_id).task(request.task)
    lock, running, missed = (
        activity.judging_path(project, session_id, task.id, ending)
        for ending in (".lock", ".json", ".verdict")
    )
    if locks.is_held(lock):
        runner.say(f"Task {task.id} is being judged already. Waiting for the verdict…")
        # Repeats pile up behind a slow check. One whose caller has left would be judged again.
        while request.verb != "block" and is_heard() and locks.is_held(lock):
            time.sleep(0.05)
        if request.verb != "block" and not is_heard():
            return Verdict(STILL_TO_COME)
    with locks.holding(lock, patience=-1):
        asked = [request.verb, request.text, request.message]
        if os.path.exists(missed):
            earlier = read_record(missed)
            if earlier["asked"] == asked and earlier["files"] == _files(runner, request):
                for line in earlier["lines"]:
                    runner.say(line)
                return _unless_missed(Verdict(**earlier["verdict"]), missed, is_heard)
            remove_file(missed)
        lines: list[str] = []
        check = store.latest(project, session_id).check_of(task) or ""
        write_record(running, {"task": task.id, "command": check, "started_at": time.time()})
        try:
            own = replace(
                runner, task=task.id, say=lambda line: (lines.append(line), runner.say(line))[1]
            )
            verdict = _judge(
                Judge(workspace, own, task.id, request.folder, request.by), request, review
            )
        finally:
            remove_file(running)
        # What closed its task is told by the record. A refusal would have to be judged again.
        is_closed = request.verb != "check" and not verdict.error
        if not is_closed and not is_heard():
            files = _files(runner, request)
            write_record(
                missed, {"asked": asked, "files": files, "lines": lines[-20:], "verdict": verdict}
            )
        return verdict


def _judge(judge: Judge, request: Request, review: Review | None) -> Verdict:
    text = request.text and editing.cleaned(
        judge.project, request.text, "The reason" if request.verb == "block" else "The note"
    )
    try:
        if request.verb == "block":
            return Verdict(judge.block(text or editing.cleaned(judge.project, "", "The reason")))
        if request.verb == "check":
            return Verdict(judge.check())
        message = request.message and editing.cleaned(judge.project, request.message, "The message")
        task = judge.session.task(judge.task_id)
        if text and task.status != "done" and text not in (each.text for each in task.notes):
            edit(judge.project, judge.id, replace(request, verb="note"))
        return Verdict(judge.done(text, message, review))
    except (NightCannotGoOn, CheckStopped):
        raise
    except AgentguardError as refusal:
        return Verdict.of_error(refusal)


def _unless_missed(verdict: Verdict, path: str, is_heard: Callable[[], bool]) -> Verdict:
    if is_heard():
        remove_file(path)
    return verdict


def _files(runner: Runner, request: Request) -> str:
    if not taking.can_take(request.folder):
        return users_files.digest(request.folder)
    return taking.take(Checkpoints(runner.project, runner.session_id), request.folder).tree
