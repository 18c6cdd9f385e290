"""Random edits, closes, undos and redos. Nothing of the user's is ever lost, or committed."""

import os
import random
import time

import pytest

from agentguard.orchestrator.acceptance.judge import Judge
from agentguard.orchestrator.checks.runner import Runner
from agentguard.orchestrator.workspace import session_undo, undo
from agentguard.orchestrator.workspace.checkout import Checkout
from agentguard.state.errors import AgentguardError
from agentguard.state.project import Project
from agentguard.state.sessions import store
from agentguard.state.sessions.changes import changing

SEEDS = int(os.environ.get("NIGHTS", "4"))
SHARED = ["app.txt", "lib/core.txt", "draft.txt"]  # The last is untracked.
SLOTS, GAP = 6, 5  # The user writes in the even slots of a file, and the agent in the odd ones.
TASKS = ["1", "2", "3", "4"]


class Play:
    def __init__(self, box, night, seed):
        self.box, self.night, self.random = box, night, random.Random(seed)
        self.users_lines, self.number = {}, 0
        for name in SHARED:
            box.write(name, "".join(f"{name} {line}\n" for line in range(SLOTS * GAP)))
        box.write(".gitignore", "*.db\n")
        box.git("add", ".gitignore", *SHARED[:2])
        box.git("commit", "-qm", "Files")
        self.write_users_line("app.txt", 0)
        box.git("add", "app.txt")
        self.write_users_line("lib/core.txt", 2)
        self.write_users_line("draft.txt", 4)
        self.out_of_bounds = {"local.db": "USER rows\n", ".env": "USER=1\n"}
        for name, content in self.out_of_bounds.items():
            box.write(name, content)
        self.commits = bool(seed % 2)
        night.start("[a, b, c, d, never closed]", self.commits)
        self.project = Project(str(box.root))
        (self.id,) = self.project.live_ids()
        self.evening = night.files()

    def write_line(self, name, slot, who):
        self.number += 1
        lines = self.box.read(name).splitlines(keepends=True)
        lines[slot * GAP] = f"{who} {self.number}\n"
        self.box.write(name, "".join(lines))
        return lines[slot * GAP]

    def write_users_line(self, name, slot):
        self.users_lines[name, slot] = self.write_line(name, slot, "USER")

    def user_edits(self):
        with changing(self.project, self.id) as session:
            session.stopped_at = time.time()
        self.write_users_line(self.random.choice(SHARED), self.random.choice([2, 4]))
        with changing(self.project, self.id) as session:
            session.stopped_at = None

    def agent_edits(self):
        name = self.random.choice(["new", "new/inner", "lib/extra.txt", "more/a b.txt"])
        path, roll = self.box.root / name, self.random.random()
        if roll < 0.5 or path.is_dir() or path.parent.is_file():
            self.write_line(self.random.choice(SHARED), self.random.choice([1, 3, 5]), "agent")
        elif roll < 0.65 and path.exists():
            path.unlink()
        else:
            self.number += 1
            self.box.write(name, f"agent {self.number}\n").chmod(self.random.choice([0o644, 0o755]))
            if roll > 0.85:
                self.box.git("add", name)
                self.box.git("commit", "-qm", "The agent's", name)

    def close(self):
        for _ in range(self.random.randint(1, 3)):
            self.agent_edits()
        task = store.load(self.project, self.id).task(self.random.choice(TASKS))
        runner = Runner(self.project, self.id, print, os.environ)
        judge = Judge(Checkout(runner), runner, task.id, self.project.root, "agent")
        if task.status == "open" and self.random.random() < 0.3:
            return judge.block("Stuck")
        try:
            judge.done(None, None, None)
        except AgentguardError as error:
            assert "still shelved" in str(error)  # It is asked once.
            judge.done(None, None, None)

    def attempt(self, command, *arguments):
        """Whether it changed a file. One that is refused changes nothing at all."""
        before = self.night.files(), self.box.git("status", "--porcelain=v2", "--branch")
        try:
            command(self.project, self.id, *arguments)
        except AgentguardError as error:
            assert "Nothing was changed" in str(error) or "has no work" in str(error)
            assert (self.night.files(), self.box.git("status", "--porcelain=v2", "-b")) == before
        return self.night.files() != before[0]

    def undo_task(self):
        task_id, before = self.random.choice(TASKS), self.night.files()
        if self.attempt(undo.undo_task, task_id) and self.random.random() < 0.5:
            undo.redo_task(self.project, self.id, task_id)
            assert self.night.files() == before

    def redo_task(self):
        self.attempt(undo.redo_task, self.random.choice(TASKS))

    def undo_and_redo_session(self):
        before = self.night.files(), self.night.git_status()
        if self.attempt(session_undo.undo_session, [], False):
            assert self.night.files() == self.evening
            self.box.git("gc", "-q", "--prune=now")
            session_undo.redo_session(self.project, self.id)
        assert (self.night.files(), self.night.git_status()) == before

    def check(self):
        for (name, _), line in self.users_lines.items():
            assert line in self.box.read(name)
        for name, content in self.out_of_bounds.items():
            assert self.box.read(name) == content
        assert "USER" not in self.box.git("log", "-p")
        staged = self.box.git("diff", "--cached", "-U0").splitlines()
        assert [line for line in staged[4:] if line[0] in "+-"] == ["-app.txt 0", "+USER 1"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_nothing_of_the_users_is_lost(box, night, seed):
    play = Play(box, night, seed)
    steps = [play.close, play.undo_task, play.redo_task, play.user_edits, play.agent_edits]
    for step in play.random.choices(steps, weights=[6, 4, 3, 2, 1], k=20):
        step()
        play.check()
    play.undo_and_redo_session()
    play.check()
