import json
import time

import pytest

from agentguard.orchestrator.hosts.codex.driver import reset_time
from support.hosts import given_command, kill_host, numbered_tasks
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


def test_guards_the_gate_and_the_brief_after_a_real_compaction(box, other):
    def script(request):
        yield Shell(given_command(request, "done"))
        yield Shell("cat .env")
        yield Shell("git commit --allow-empty -m Second")
        request = yield Shell("cat README.md; seq 3000")
        assert request.count("[agentguard] Refused") >= 2
        assert "# Project" in request and "made-up" not in request
        request = yield Say()  # Gemini can cut its history only at a second user message.
        assert request.count("Not finished") == 1 and brief not in request
        request = yield Shell("echo one", tokens=other.full_context)
        assert "Scripted summary" in request
        request = yield Shell("echo two")
        assert request.count(brief) == 1
        for _ in range(2):
            yield Shell(given_command(request, "done"))
            request = yield Say()

    brief = "Next steps:\n[2] Job 2\n[3] Job 3\n\nDone; do not redo these:\n[1] Job 1"
    box.write(".env", SECRET)
    start(box, other, numbered_tasks(3))
    box.git("switch", "-q", "main")
    other.chat(script, *other.may_commit)
    assert box.status()["outcome"] == "complete"
    assert box.git("log", "--format=%s") == "First"
    assert "No fault" in other.agentguard("doctor").stdout


def test_run_resumes_after_a_crash_and_replaces_a_conversation_that_is_gone(box, other):
    def script(request):
        yield Shell(given_command(request, "done"))
        kill_host(box)
        request = yield Say()
        assert "Task 1 is done" in request
        kill_host(box)
        for transcript in box.home.glob(f".{other.name}/**/*.jsonl"):
            transcript.unlink()
        request = yield Say()
        assert "Task 1 is done" not in request
        yield Shell(f"cat .{other.name}/*.json")  # It shows the path of our program.
        yield Shell(given_command(request, "done"))

    install(box, other)
    box.write("tasks.yaml", numbered_tasks(2))
    other.model.play(script)
    ran = other.agentguard("run", "tasks.yaml", "--host", other.name)
    assert "(launch 2)" in ran.stdout
    assert "Warning" in ran.stdout  # That commits would be denied.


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


def test_gemini_hides_a_secret_from_its_search_outlives_a_full_context_and_waits(box, gemini):
    def script(request):
        request = yield Tool("grep_search", {"pattern": "api_key"})
        assert "[agentguard] Refused" in request and "made-up" not in request
        request = yield Shell(given_command(request, "done"), tokens=1_100_000)
        assert "Task 1 is done" not in request
        yield Shell(given_command(request, "done"))

    box.write(".env", SECRET)
    box.write(".gemini/settings.json", '{"tools": {"shell": {"inactivityTimeout": 6}}}')
    start(box, gemini, "[Job 1, {title: Silent for long, verify: sleep 8}]")
    gemini.chat(script)
    assert "Task 2 is done" in gemini.model.requests[-1]
    assert (box.status()["outcome"], box.status()["counts"]["verified"]) == ("complete", 1)
