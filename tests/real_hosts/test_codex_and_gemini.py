import json
import time

import pytest

from agentguard.orchestrator.hosts.codex.driver import reset_time
from support.hosts import given_command, kill_host, numbered_tasks, one_task_then_stop
from support.model import Fail, Say, Shell, Tool
from support.workbench import SECRET

pytestmark = pytest.mark.host


def start(box, host, tasks):
    box.write("tasks.yaml", tasks)
    box.run("session", "start", "tasks.yaml", "--host", host.name, "--loop-guard", "progress")
    host.approve_hooks()


def install(box, host):
    box.run("install", "--host", host.name)
    host.approve_hooks()


def test_an_early_stop_is_blocked_and_the_list_gets_finished(box, other):
    start(box, other, numbered_tasks(4))
    other.chat(one_task_then_stop)
    assert other.model.requests[-1].count("Not finished") == 3
    assert box.status()["outcome"] == "complete"


def test_the_brief_reaches_the_model_after_a_real_compaction(box, other):
    def script(request):
        yield Shell(given_command(request, "done"))
        yield Shell("seq 3000")
        yield Say()  # Gemini can cut its history only at a second user message.
        request = yield Shell("echo one", tokens=other.full_context)
        assert "Scripted summary" in request
        request = yield Shell("echo two")
        yield Shell(given_command(request, "done"))

    start(box, other, numbered_tasks(6))
    other.chat(script)
    brief = "Remaining after those:\n[5] Job 5\n[6] Job 6\n\nDone; do not redo these:\n[1] Job 1"
    assert brief not in other.model.requests[3]
    assert other.model.requests[5].count(brief) == 1
    assert box.status()["counts"]["done"] == 2


def test_a_secret_read_and_a_commit_on_main_are_refused(box, other):
    box.write(".env", SECRET)
    install(box, other)
    steps = [Shell("cat .env"), Shell("git commit --allow-empty -m Second"), Shell("cat README.md")]
    other.chat(steps, *other.may_commit)
    assert other.model.requests[-1].count("[agentguard] Refused") >= 2
    assert "made-up" not in other.model.requests[-1]
    assert "# Project" in other.model.requests[-1]
    assert box.git("log", "--format=%s") == "First"
    assert "No fault" in other.agentguard("doctor").stdout


def test_run_resumes_after_a_crash_and_completes(box, other):
    def script(request):
        yield Shell(given_command(request, "done"))
        kill_host(box)
        request = yield Say()
        assert "Task 1 is done" in request
        yield Shell(f"cat .{other.name}/*.json")  # It shows the path of our program.
        yield from one_task_then_stop(request)

    install(box, other)
    box.write("tasks.yaml", numbered_tasks(3))
    other.model.play(script)
    ran = other.agentguard("run", "tasks.yaml", "--host", other.name)
    assert "(launch 2)" in ran.stdout
    assert "Warning" in ran.stdout  # That commits would be denied.


def test_run_replaces_a_conversation_that_is_gone(box, other):
    install(box, other)
    box.write("tasks.yaml", numbered_tasks(1))
    other.model.play([])
    other.agentguard("run", "tasks.yaml", "--host", other.name, "--max-launches", "1", code=3)
    first = box.status()["conversation"]
    for transcript in box.home.glob(f".{other.name}/**/*.jsonl"):
        transcript.unlink()
    other.model.play(one_task_then_stop)
    other.agentguard("run")
    assert box.status()["conversation"] != first


def test_codex_hooks_that_are_not_approved_are_named_and_never_approved_by_us(box, codex):
    box.write("tasks.yaml", numbered_tasks(1))
    before = codex.config.read_text()
    assert "/hooks" in box.run("install", "--host", "codex").stdout
    assert "not approved" in codex.agentguard("doctor", code=1).stdout
    assert "not approved" in codex.agentguard("run", "tasks.yaml", "--host", "codex", code=1).stderr
    assert codex.config.read_text() == before
    assert not codex.model.requests


def test_codex_patches_are_judged_and_formatted_file_by_file(box, codex):
    def patch(*lines):
        return Tool("apply_patch", "\n".join(("*** Begin Patch", *lines, "*** End Patch")))

    box.write(".env", SECRET)
    box.write(".agentguard.yaml", "format: {commands: {'*.txt': 'sed -i s/raw/neat/ {file}'}}")
    install(box, codex)
    add = ("*** Add File: a.txt", "+raw", "*** Add File: b.txt", "+raw")
    codex.chat([patch("*** Add File: c.txt", "+raw", "*** Delete File: .env"), patch(*add)])
    assert sorted(path.name for path in box.root.glob("*.txt")) == ["a.txt", "b.txt"]
    assert (box.read("a.txt"), box.read("b.txt"), box.read(".env")) == ("neat\n", "neat\n", SECRET)


@pytest.mark.parametrize("hours", [0.1, 30])
def test_the_reset_time_of_a_codex_usage_limit_is_read(box, codex, hours):
    resets_at = int(time.time() + hours * 3600)
    ran = codex.chat([Fail(429, {"type": "usage_limit_reached", "resets_at": resets_at})], code=1)
    message = json.loads(ran.stdout.splitlines()[-1])["error"]["message"]
    assert abs(reset_time(message, time.time()) - resets_at) <= 60


def test_gemini_recovers_from_a_full_context(box, gemini):
    def script(request):
        request = yield Shell(given_command(request, "done"), tokens=1_100_000)
        assert "Task 1 is done" not in request
        yield Shell(given_command(request, "done"))

    start(box, gemini, numbered_tasks(2))
    gemini.chat(script)
    assert box.status()["outcome"] == "complete"


def test_geminis_own_search_does_not_show_a_secret(box, gemini):
    box.write(".env", SECRET)
    install(box, gemini)
    gemini.chat([Tool("grep_search", {"pattern": "api_key"})])
    assert "[agentguard] Refused" in gemini.model.requests[-1]
    assert "made-up" not in gemini.model.requests[-1]
