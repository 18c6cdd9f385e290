import subprocess

import psutil

from agentguard.state.project import Project
from agentguard.state.sessions import store
from agentguard.state.sessions.editing import add_task
from support.hosts import wait_until
from support.sandbox import AGENTGUARD


def standings(box):
    return [(task["status"], task["verified"]) for task in box.status()["tasks"]]


def in_background(box, *arguments):
    return subprocess.Popen(
        [AGENTGUARD, *arguments], cwd=box.root, env=box.env, stdout=subprocess.DEVNULL
    )


def test_a_check_decides_and_verified_is_kept_apart_from_claimed(box):
    box.start("[{title: a, verify: 'echo the end; test -f a'}, b, c]")
    box.write("tasks.yaml", "[{title: a, verify: 'true'}]")  # The session has its own copy.
    assert "the end" in box.run("task", "done", "1", code=1).stderr
    box.write("sub/keep", "")
    box.write("a", "")
    box.run("task", "done", "1", cwd=box.root / "sub")
    box.run("task", "done", "2")
    assert standings(box) == [("done", True), ("done", False), ("open", False)]


def test_needs_come_first(box):
    box.start("[{title: a, needs: [b]}, c, {id: b, title: b}]")
    assert box.status()["next"] == ["b", "1", "2"]
    assert "close b first" in box.run("task", "done", "1", code=1).stderr


def test_the_final_pass_reopens_a_regression(box):
    box.start("[{title: a, verify: test -f a}, b]")
    box.write("a", "")
    box.run("task", "done", "1")
    (box.root / "a").rename(box.root / "b")
    assert "Reopened" in box.run("task", "done", "2", code=1).stdout
    assert standings(box) == [("open", False), ("done", False)]
    box.write("a", "")
    box.run("task", "done", "1")
    assert box.status()["outcome"] == "complete"


def test_a_worktree_tests_its_own_code(box):
    box.start("[{title: a, verify: test -f mine}, b]")
    tree = box.root.parent / "tree"
    box.git("worktree", "add", "-b", "work", tree)
    (tree / "mine").touch()
    box.run("task", "done", "1", code=1)
    box.run("task", "done", "1", cwd=tree)
    assert box.hook("Stop-first", cwd=str(tree))["decision"] == "block"


def test_a_timeout_ends_the_whole_process_group(box):
    box.start("[{title: a, verify: 'sleep 60 & echo $! > ../pid; wait', timeout: 1s}]")
    assert "timed out" in box.run("task", "done", "1", code=1).stderr
    pid = int(box.read("../pid"))
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_slow_check_holds_no_lock_and_a_stop_during_it_is_not_counted(box):
    box.start("[{title: a, verify: 'touch ~/on; until test -f ~/go; do sleep 0.1; done'}, b, c]")
    slow = in_background(box, "task", "done", "1")
    wait_until((box.home / "on").exists)
    box.run("task", "done", "2")
    assert "still running" in box.hook("Stop-first")["reason"]
    (box.home / "go").touch()
    assert slow.wait() == 0
    assert "Not finished" in box.hook("Stop-second")["reason"]


def test_a_final_pass_that_was_interrupted_goes_on(box):
    box.start(
        "{final: 'touch ~/on; test -f ~/go || sleep 60', "
        "tasks: [{title: a, verify: echo >> ~/runs}]}"
    )
    closing = in_background(box, "task", "done", "1")
    wait_until((box.home / "on").exists)
    psutil.Process(closing.pid).children()[0].terminate()
    assert closing.wait() == 1
    runs = (box.home / "runs").read_text()
    assert "final pass is left" in box.hook("Stop-first")["reason"]
    (box.home / "go").touch()
    assert "complete" in box.run("task", "done", "1").stdout
    assert (box.home / "runs").read_text() == runs


def test_parallel_closes_all_persist_and_end_with_one_final_pass(box):
    box.start(f"{{final: echo >> ~/final, tasks: {[f'task {n}' for n in range(12)]}}}")
    closing = [in_background(box, "task", "done", str(n)) for n in range(1, 13)]
    assert [each.wait() for each in closing] == [0] * 12
    assert (box.status()["counts"]["done"], box.status()["outcome"]) == (12, "complete")
    assert (box.home / "final").read_text() == "\n"


def test_a_changed_protected_file_keeps_a_task_open_until_it_is_put_back(box):
    box.write(".gitignore", "*.pyc\n")
    box.write("tests/a.py", "not yet committed")
    box.write("tests/a.pyc", "")
    box.start("{protect: ['tests/**'], tasks: [a]}")
    for name in ("tests/a.py", "tests/a.pyc", "tests/new.py"):
        box.write(name, "changed")
    refusal = box.run("task", "done", "1", code=1).stderr
    assert "changed: tests/a.py. " in refusal
    box.call(["sh", "-c", refusal.splitlines()[1]])
    assert box.read("tests/a.py") == "not yet committed"
    box.run("task", "done", "1")


def test_the_agent_adds_at_most_fifty_tasks(box):
    box.start("[a]")
    with store.transaction(Project(str(box.root)), box.status()["id"]) as session:
        for number in range(49):
            add_task(session, f"Idea {number}", "agent")
    assert "Added task 51" in box.run("task", "add", "One", "more").stdout
    assert "at most 50" in box.run("task", "add", "Too many", code=1).stderr
    assert "[51] One more" in box.run("task", "show", "51").stdout


def test_what_the_final_pass_writes_stays_out_of_the_checkout(box):
    box.start("{final: rm README.md, tasks: [{title: a, verify: test -f README.md}]}")
    box.run("task", "done", "1")
    assert (box.root / "README.md").exists()


def test_a_task_that_breaks_the_lists_check_stays_open_though_another_shares_it(box):
    box.start("{verify: test -f README.md, tasks: [{title: a, verify: test -f README.md}, b]}")
    box.run("task", "done", "1")
    (box.root / "README.md").unlink()
    assert "breaks the task list's own check" in box.run("task", "done", "2", code=1).stderr
    assert standings(box) == [("done", True), ("open", False)]


def test_text_may_start_with_a_dash(box):
    box.start("[a]")
    box.run("task", "note", "1", "- first", "--force", "was needed")
    assert "note: - first --force was needed" in box.run("task", "show", "1").stdout
