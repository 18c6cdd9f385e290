"""`task check`, `task done` and `task block`: whole or not at all, and judged only once."""

import os
import sys

import pytest

from agentguard.state import locks
from agentguard.state.project import Project
from agentguard.state.sessions import activity, store
from support.hosts import wait_until
from support.sandbox import AGENTGUARD, OWNER

IMPATIENT = {"BASH_DEFAULT_TIMEOUT_MS": "1"}


def committed(night):
    return night.git("show", "--name-only", "--format=").split()


def killed(night, moment, *arguments):
    """Run a `task` command whose judge dies as it comes to that function."""
    script = (
        "import os, runpy; from agentguard.state.checkpoints import writing\n"
        f"writing.{moment} = lambda *_: os.kill(os.getpid(), 9)\n"
        "runpy.run_module('agentguard', run_name='__main__')"
    )
    command, env = [sys.executable, "-c", script, "task"], {"CLAUDE_CODE_SESSION_ID": OWNER}
    assert "interrupted" in night.call([*command, *arguments], env=env, code=1).stderr


def test_a_check_closes_nothing_and_its_pass_is_used_for_the_commit(night):
    night.begin('printf x >> "$HOME/runs"; test -f a', None, commit=True)
    assert "exit code 1" in night.agent("check", code=1)
    night.write("a", "")
    assert "would be done" in night.agent("check")
    assert night.status()["counts"]["done"] == 0
    night.runs()
    night.done(1, "--message", "feat: add a", "--note", "It is empty on purpose.")
    assert night.runs() == 0
    assert night.git("log", "-1", "--format=%B").startswith(
        "feat: add a\n\nIt is empty on purpose."
    )
    head = night.git("rev-parse", "HEAD")
    assert "done already" in night.done(1)
    assert night.git("rev-parse", "HEAD") == head


def test_judging_outlives_its_caller_and_a_missed_refusal_needs_no_second_run(night):
    waits = 'printf x >> "$HOME/runs"; until test -f ~/go; do sleep 0.05; done; test -f a'
    night.begin(waits, None, commit=True)
    project, session_id = Project(str(night.root)), night.status()["id"]
    lock = activity.judging_path(project, session_id, "1", ".lock")

    def judged_unheard(*options):
        (night.home / "go").unlink(missing_ok=True)
        assert "still to come" in night.done(1, *options, code=3, env=IMPATIENT)
        wait_until(lambda: activity.running_checks(project, store.load(project, session_id)))
        (night.home / "go").touch()
        wait_until(lambda: not locks.is_held(lock))

    judged_unheard("--note", "The stop gate's command lacks this.")
    assert "stays open" in night.done(1, code=1)
    assert night.runs() == 1
    night.write("a", "")
    judged_unheard()
    assert committed(night) == ["a"]
    assert "done already" in night.done(1)


def test_trials_leave_the_sessions_lock_free(night):
    night.begin("sh tests/check.sh", None)
    lock = Project(str(night.root)).session_path(night.status()["id"], "lock")
    probe = f"from agentguard.state import locks; print(locks.is_held({lock!r}))"
    night.write("tests/check.sh", f'{sys.executable} -c "{probe}" >> ~/held\ntest -f a\n')
    night.finish("a")
    assert (night.home / "held").read_text().split() == ["False"] * 3


def test_shelved_work_comes_back_after_an_answer_and_for_a_close(night):
    night.begin("test -f a -a -f b", "test -f c", commit=True)
    night.write("a", "")
    night.block(1)
    night.write("c", "")
    assert "shelved" in night.block(2)
    assert not (night.root / "c").exists()
    night.done(2)
    assert committed(night) == ["c"]
    night.run("task", "answer", "1", "Use b")
    assert "task redo 1" in night.agent("next")
    night.write("b", "")
    assert "still shelved" in night.done(1, code=1)
    night.agent("redo", 1)
    night.done(1)
    assert committed(night) == ["a", "b"]
    assert night.verdicts() == ["proven", "proven"]


@pytest.mark.parametrize("moment", ["drafted", "put_in_place"])
def test_a_block_that_is_killed_leaves_nothing_to_the_next_tasks_commit(night, moment):
    night.begin(None, None, None, commit=True)
    night.write("half", "")
    killed(night, moment, "block", "1", "--reason", "Stuck")
    night.block(1)
    assert not (night.root / "half").exists()
    night.write("b", "")
    night.done(2)
    assert committed(night) == ["b"]


def test_a_close_that_is_killed_is_finished_by_the_same_command(night):
    night.begin("test -f a", commit=True)
    night.write("a", "")
    killed(night, "put_in_place", "done", "1")
    assert "complete" in night.done(1)
    assert (committed(night), night.verdicts()) == (["a"], ["proven"])


def test_a_nearly_full_disk_closes_nothing_and_a_second_undo_takes_nothing(night):
    night.begin(None, None, commit=True)
    night.write("a", os.urandom(400_000))
    little_room = ["sh", "-c", 'trap "" XFSZ; ulimit -f 200; exec "$@"', "-"]
    night.call([*little_room, AGENTGUARD, "task", "done", "1"], code=1)
    assert night.status()["counts"]["done"] == 0
    night.done(1)
    assert committed(night) == ["a"]
    night.write("b", "Half done")
    night.run("session", "pause")
    night.run("task", "undo", "1")
    night.run("task", "undo", "1", code=None)
    assert night.read("b") == "Half done"
