"""A session played through the real store and a real repository, on a clock that the test moves."""

import hashlib
import json
import time

import pytest

from agentguard.orchestrator.report import render_report
from agentguard.orchestrator.sessions import editing
from agentguard.state import git
from agentguard.state.project import Project
from agentguard.state.sessions import journal, store
from agentguard.state.sessions.session import Session, Source
from agentguard.state.sessions.tasks import CheckResult, Task, TaskList


class Night:
    def __init__(self, box):
        self.box, self.project = box, Project(str(box.root))
        self.now = float(int(time.time()) + 100)
        self.id = None

    def start(self, *tasks, file="tasks.yaml", owner="owner", commit=True, name=None, **work):
        """Tasks are titles, numbered from 1, or `Task`s."""
        self.box.write(file, "tasks")
        if commit:
            self.commit("Add the tasks")
        self.now += 5
        tasks = [
            Task(str(number), task) if isinstance(task, str) else task
            for number, task in enumerate(tasks, 1)
        ]
        self.id = time.strftime("%Y%m%d-%H%M%S", time.gmtime(self.now))
        source = Source(file, hashlib.sha256(b"tasks").hexdigest())
        session = Session(
            self.id, source, TaskList(tasks, **work), "claude", "once", self.now, "waiting", name
        )
        session.start_commit = git.head_commit(self.project.root)
        session.note_ids(tasks)
        branch = git.current_branch(self.project.root)
        session.log("started", commit=session.start_commit, branch=branch)
        if owner:
            session.claim(owner, "claude")
        else:
            session.wait()
        self.project.make_state_folder()
        with store.creating(self.project, session):
            pass

    def change(self):
        return store.transaction(self.project, self.id)

    def log(self, event, **fields):
        journal.record(self.project, self.id, event, **fields)

    def work(self, minutes):
        for _ in range(minutes):
            self.now += 60
            journal.beat(self.project, self.id)

    def git(self, *arguments, cwd=None):
        date = f"{int(self.now)} +0000"
        env = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        return self.box.git(*arguments, env=env, cwd=cwd)

    def commit(self, subject, file=None, lines=1, cwd=None):
        if file:
            ((cwd or self.box.root) / file).write_text(f"{subject}\n" * lines)
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-q", "--allow-empty", "-m", subject, cwd=cwd)

    def check(self, task_id, exit_code=0, seconds=0, output="ok"):
        self.now += seconds
        with self.change() as session:
            task = session.task(task_id)
            task.attempts += 1
            task.last_check = CheckResult(task.verify, exit_code, seconds, output, None, self.now)
            session.log("check", task=task_id, exit_code=exit_code, seconds=seconds)

    def done(self, task_id, cwd=None):
        with self.change() as session:
            task = session.task(task_id)
            task.status, task.closed_at, task.verified = "done", self.now, bool(task.verify)
            commit = git.head_commit(str(cwd or self.box.root))
            session.log("task_done", task=task_id, verified=task.verified, commit=commit)
            if session.all_done:
                session.end("complete")

    def block(self, task_id, reason):
        with self.change() as session:
            task = session.task(task_id)
            task.status, task.closed_at, task.blocked_reason = "blocked", self.now, reason
            commit = git.head_commit(self.project.root)
            session.log("task_blocked", task=task_id, reason=reason, commit=commit)

    def note(self, task_id, text):
        with self.change() as session:
            editing.add_note(session, session.task(task_id), text)

    def stop(self, outcome, detail=None):
        with self.change() as session:
            session.stop(outcome, detail)

    def page(self, format_name):
        return render_report(self.project, self.id, format_name)

    def report(self):
        return json.loads(self.page("json"), parse_constant=pytest.fail)


@pytest.fixture
def night(box, monkeypatch):
    played = Night(box)
    monkeypatch.setattr(time, "time", lambda: played.now)
    return played
