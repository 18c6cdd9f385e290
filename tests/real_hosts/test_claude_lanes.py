import json
import threading
import time

import pytest

from support.hosts import Codex, given_command, one_task_then_stop, report, wait_until
from support.model import Fail, Shell, Tool
from support.workbench import SECRET

pytestmark = pytest.mark.host
ANY_COMMAND = ("--", "--allowedTools", "Bash")


def on_the_branch(box, *git):
    return box.git(*(word.format(report(box)["git"]["branch"]) for word in git))


def work_and_close(command, request):
    return Shell(f"{command} && {given_command(request, 'done')}")


def test_five_tasks_in_three_lanes(box, claude):
    three_at_once = threading.Barrier(3, timeout=60)

    def script(task, request):
        if task in "abc":
            three_at_once.wait()
        if task == "b":
            yield Shell("echo half > b.txt")
            yield Shell(given_command(request, "block"))
        elif task == "c":
            assert "Refused" in (yield Shell(f"cat {box.root}/.env"))
            assert "[masked:API_KEY]" in (yield Shell(f"sh show.sh {box.root}"))
            request = yield Shell("echo work > c.txt", tokens=claude.full_context)
            assert "Scripted summary" in request
            assert "+work" in (yield Shell(given_command(request, "done").replace("done", "diff")))
            yield Shell(given_command(request, "done"))
        elif task == "d":
            yield work_and_close("cp a.txt d.txt", request)
        elif task != "e":  # That one only ever says that it is done.
            yield work_and_close(f"echo work > {task}.txt", request)

    box.write(".gitignore", ".env\n")
    box.write("show.sh", 'cat "$1/.env"\n')
    tasks = [{"id": id, "title": f"Job {id}", "verify": f"test -s {id}.txt"} for id in "abcde"]
    tasks[3]["needs"] = ["a"]
    box.write("tasks.yaml", json.dumps(tasks))
    box.commit("Set up")
    box.write(".env", SECRET)
    box.write("README.md", "The user's own edit\n")
    before = box.git("status", "--porcelain=2", "--branch", "--show-stash")
    requests = claude.model.play_by_task(script)
    claude.agentguard("run", "tasks.yaml", "--lanes", "3", *ANY_COMMAND, code=3, timeout=300)

    assert box.git("status", "--porcelain=2", "--branch", "--show-stash") == before
    assert len(box.git("worktree", "list").splitlines()) == 1
    assert len({worker["conversation"] for worker in box.status()["workers"]}) == 5
    for task, asked in requests.items():
        assert not [id for id in "abcde" if id != task and f"[{id}]" in asked[-1]]
    night = report(box)
    assert [task["id"] for task in night["tasks"] if task["status"] == "blocked"] == ["b", "e"]
    assert night["counts"]["proven"] == 3
    landed = on_the_branch(box, "diff", "--name-only", "main", "{}")
    assert landed.split() == ["a.txt", "c.txt", "d.txt"]
    assert "+half" in box.run("task", "diff", "b").stdout


def test_a_conflict_is_mended_and_of_two_that_clash_only_one_lands(box, claude):
    all_started = threading.Barrier(4, timeout=60)

    def script(task, request):
        all_started.wait()
        if task in "24":
            wait_until(lambda: f"Task: {int(task) - 1}" in box.git("log", "--branches"))
        change = f"echo {task} > README.md" if task in "12" else f"touch {task}.txt"
        request = yield work_and_close(change, request)
        if task in "13":
            return
        assert f"Task {task} stays open" in request
        if task == "2":
            assert "conflict" in request
            assert "=======" in (yield Shell("cat README.md"))
            yield work_and_close("echo 1 and 2 > README.md", request)
        else:
            assert check in request.partition("stays open")[2]
            yield Shell(given_command(request, "block"))

    check = "test ! -f 3.txt -o ! -f 4.txt"
    box.write("tasks.yaml", f"{{verify: '{check}', tasks: [Job 1, Job 2, Job 3, Job 4]}}")
    claude.model.play_by_task(script)
    claude.agentguard("run", "tasks.yaml", "--lanes", "4", *ANY_COMMAND, code=3, timeout=300)
    assert [task["status"] for task in box.status()["tasks"]] == [*["done"] * 3, "blocked"]
    assert on_the_branch(box, "show", "{}:README.md") == "1 and 2"
    assert on_the_branch(box, "ls-tree", "--name-only", "{}").split() == ["3.txt", "README.md"]


def test_a_reviewer_rejects_once_and_the_task_lands_as_claimed(box, claude):
    def script(task, request):
        if task == "1":
            request = yield work_and_close("echo rough > a.txt", request)
            assert "It needs polish" in request
            yield work_and_close("echo polished > a.txt", request)
        while task == "review 1":
            verdict = "approve" if "+polished" in request else "reject"
            answer = {"verdict": verdict, "reason": "It needs polish" * (verdict == "reject")}
            request = yield Tool("StructuredOutput", answer)

    box.write("tasks.yaml", "[Job 1]")
    claude.model.play_by_task(script)
    claude.agentguard("run", "tasks.yaml", "--review", *ANY_COMMAND)
    (task,) = report(box)["tasks"]
    assert (task["standing"], task["review"]["verdict"]) == ("claimed", "approve")
    assert on_the_branch(box, "show", "{}:a.txt") == "polished"


@pytest.mark.parametrize("options", [(), ("--lanes", "1")])
def test_another_host_goes_on_during_a_usage_limit(box, claude, options):
    codex = Codex(box, beside=claude)
    box.run("install", "--host", "codex")
    codex.approve_hooks()
    box.env["CLAUDE_CODE_OAUTH_TOKEN"] = box.env.pop("ANTHROPIC_API_KEY")
    limit = {"status": "rejected", "reset": int(time.time()) + 7200}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    claude.model.play([Fail(429, {"type": "rate_limit_error", "message": "Limit"}, headers)] * 9)
    codex.model.play(one_task_then_stop)
    box.write("tasks.yaml", "[Job 1]")
    claude.agentguard("run", "tasks.yaml", "--fallback", "codex", *options)
    codex.close()
    status = box.status()
    assert (status["host"], status["workers"][-1]["host"]) == ("claude", "codex")
    assert report(box)["waits"] == []
