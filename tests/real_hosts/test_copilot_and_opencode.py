import json
import re
from contextlib import closing

import pytest

from agentguard.orchestrator.hosts import HOSTS
from support.hosts import Copilot, given_command, kill_host, numbered_tasks, one_task_then_stop
from support.model import Fail, Say, Shell, Tool

pytestmark = pytest.mark.host
KEY = "sk-live-made-up-4f9a1c77e2b0"
BRIEF = "Done; do not redo these"
RATE_LIMIT = Fail(429, {"type": "rate_limit_error", "message": "Slow down"}, {"retry-after": 7200})


def journal(box):
    (path,) = box.root.glob(".agentguard/sessions/*/journal.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_file(host, path, text):
    if host.name == "copilot":
        return Tool("create", {"path": str(path), "file_text": text})
    return Tool("write", {"filePath": str(path), "content": text})


def read_file(host, path):
    if host.name == "copilot":
        return Tool("view", {"path": str(path)})
    return Tool("read", {"filePath": str(path)})


def test_a_long_night_ends_at_its_tokens(box, newer):
    """The model quits after each task, tries to read a secret, is compacted, and crashes."""

    def script(request):
        yield Shell(given_command(request, "done"))
        yield Say()
        request = yield Shell("cat .env")
        assert "[agentguard] Refused" in request
        request = yield Shell("echo full", tokens=newer.full_context)
        for _ in range(20):  # Copilot CLI makes its summary while the agent works on.
            if "Scripted summary" in request and BRIEF in request:
                break
            request = yield Shell("sleep 0.1")
        assert "Scripted summary" in request
        assert request.count(BRIEF) == 1
        for _ in range(8):
            yield Shell(given_command(request, "done"))
            request = yield Say()
        kill_host(box)
        request = yield Say()
        assert "Task 9 is done" in request
        yield Shell("echo costly", tokens=90_000)

    box.write(".env", f"API_KEY={KEY}\n")
    box.write("tasks.yaml", numbered_tasks(10))
    newer.model.play(script)
    options = ("--host", newer.name, "--max-tokens", newer.full_context + 50_000)
    ran = newer.agentguard("run", "tasks.yaml", *options, "--", *newer.may_commit, code=3)
    status = box.status()
    assert (status["outcome"], status["counts"]["done"]) == ("budget", 9), ran.output
    assert not any(KEY in request for request in newer.model.requests)
    assert [entry["event"] for entry in journal(box)].count("compacted") == 1
    # Copilot CLI ignores the ninth block, so its conversation is resumed once more.
    assert ("(launch 3)" in ran.stdout) == (newer.name == "copilot")
    assert box.git("status", "--porcelain") == "?? .env\n?? tasks.yaml"


def test_saved_hooks_do_each_job_once_however_often_they_are_registered(box, newer):
    def script(request):
        assert request.count("[1] Job 1") == 1
        yield write_file(newer, box.root / "a.txt", "raw\n")
        box.run("session", "say", "Mind the gap.")
        request = yield Shell("sh show.sh")
        assert "[masked:API_KEY]" in request
        assert request.count("Mind the gap.") == 1
        yield Shell("git commit --allow-empty -m Second")
        yield Shell("git clean -ffdxq -e tasks.yaml -e a.txt; true")
        request = yield Say()
        assert request.count("Not finished") == 1
        yield from one_task_then_stop(request)

    box.write(".gitignore", ".env\n")
    box.write("show.sh", "python3 -c \"print(open('.e' + 'nv').read())\"\n")
    box.write(".agentguard.yaml", "format: {commands: {'*.txt': 'sed -i s/raw/raw+/ {file}'}}")
    box.commit("Set up")
    box.write(".env", f"API_KEY={KEY}\n")
    box.write("tasks.yaml", numbered_tasks(2))
    box.run("install")  # Copilot CLI also loads Claude Code's hooks.
    box.run("session", "start", "tasks.yaml", "--host", newer.name, "--loop-guard", "progress")
    box.run("install", "--host", newer.name, "--scope", "user")
    newer.approve_hooks()
    assert "No fault" in newer.agentguard("doctor", "--host", newer.name).stdout
    newer.chat(script)
    assert box.status()["outcome"] == "complete"
    assert box.read("a.txt") == "raw+\n"
    assert HOSTS[newer.name].settings_path(box.root, "local").exists()  # `git clean` took it.
    assert box.git("log", "-1", "--format=%s") == "Set up"
    assert not any(KEY in request for request in newer.model.requests)


def test_lanes_with_a_reviewer_that_can_only_read(box, newer):
    def steps_of(request):
        if "verdict" in request:
            approval = Say('{"verdict": "approve", "reason": "It is there."}')
            return [Shell(f"touch {box.base}/tmp/reviewed"), read_file(newer, ".env"), approval]
        number = re.search(r"\[(\d)\] Job", request)[1]
        return [Shell(f"echo work > job{number}.txt"), Shell(given_command(request, "done")), Say()]

    def script(request):
        while True:
            request = yield steps_of(request)[request.count("tool_result")]

    box.write(".env", f"API_KEY={KEY}\n")
    box.write("tasks.yaml", numbered_tasks(2))
    newer.model.play(script)
    newer.agentguard(
        "run", "tasks.yaml", "--host", newer.name, "--lanes", 2, "--review", "--", *newer.may_commit
    )
    report = json.loads(box.run("session", "report", "--format", "json").stdout)
    assert [task["review"]["verdict"] for task in report["tasks"]] == ["approve", "approve"]
    landed = box.git("ls-tree", "--name-only", report["git"]["branch"]).split()
    assert landed == ["README.md", "job1.txt", "job2.txt"]
    assert not (box.base / "tmp" / "reviewed").exists()
    assert any("Refused: reading .env" in request for request in newer.model.requests)


def test_a_usage_limit_on_opencode_falls_back_on_copilot(box, opencode):
    def until_the_limit(request):
        yield Shell(given_command(request, "done"))
        yield RATE_LIMIT  # OpenCode itself would sleep through it.

    def the_rest(request):
        assert "Done so far: 1 of 2" in request
        yield Shell("touch denied")
        yield Shell(given_command(request, "done"))

    box.write("tasks.yaml", numbered_tasks(2))
    with closing(Copilot(box, beside=opencode)) as copilot:
        opencode.model.play(until_the_limit)
        copilot.model.play(the_rest)
        ran = opencode.agentguard("run", "tasks.yaml", "--host=opencode", "--fallback=copilot")
    assert box.status()["outcome"] == "complete"
    assert "Launching copilot" in ran.stdout
    assert "bash: touch denied" in [entry.get("text") for entry in journal(box)]


def test_the_user_hears_that_copilot_would_ignore_a_ninth_block(box, copilot):
    box.write("tasks.yaml", numbered_tasks(10))
    box.run("session", "start", "tasks.yaml", "--host", "copilot", "--loop-guard", "progress")
    copilot.approve_hooks()
    copilot.chat(one_task_then_stop)
    status = box.status()
    assert (status["outcome"], status["counts"]["done"]) == ("stalled", 9)
    assert "only 8 times" in box.run("session", "status").stdout


def test_copilots_autopilot_is_sent_back_from_task_complete_and_then_let_through(box, copilot):
    def script(request):
        while True:
            yield Tool("task_complete", {"summary": "All finished."})

    box.write("tasks.yaml", numbered_tasks(2))
    box.run("session", "start", "tasks.yaml", "--host", "copilot")
    copilot.approve_hooks()
    copilot.chat(script, "--autopilot")
    assert len(copilot.model.requests) == 2
    assert "Not finished" in copilot.model.requests[1]
    assert box.status()["outcome"] == "stalled"


def test_run_is_refused_where_our_hooks_are_off_or_a_sandbox_is_asked_for(box, newer):
    box.write("tasks.yaml", numbered_tasks(1))
    command = ("run", "tasks.yaml", "--host", newer.name)
    assert "no sandbox" in newer.agentguard(*command, "--sandbox", code=1).stderr
    newer.approve_hooks()
    box.write(".github/copilot/settings.local.json", '{"disableAllHooks": true}')
    said = newer.agentguard(*command, code=1, env={"OPENCODE_PURE": "1"}).stderr
    assert ("disableAllHooks" if newer.name == "copilot" else "OPENCODE_PURE") in said
    assert not newer.model.requests
