import json

import pytest

from support.hosts import given_command, numbered_tasks, one_task_then_stop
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


def test_a_night_of_ten_tasks(box, newer):
    """The model quits after each task, tries to read a secret, and is compacted once."""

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
        yield from one_task_then_stop(request)

    box.write(".env", f"API_KEY={KEY}\n")
    box.write("tasks.yaml", numbered_tasks(10))
    newer.model.play(script)
    ran = newer.agentguard("run", "tasks.yaml", "--host", newer.name, "--", *newer.may_commit)
    status = box.status()
    assert (status["outcome"], status["counts"]["done"]) == ("complete", 10), ran.output
    assert not any(KEY in request for request in newer.model.requests)
    assert [entry["event"] for entry in journal(box)].count("compacted") == 1
    # Copilot CLI ignores the ninth block, so its conversation is resumed once.
    assert ("(launch 2)" in ran.stdout) == (newer.name == "copilot")
    assert box.git("status", "--porcelain") == "?? .env\n?? tasks.yaml"


def test_saved_hooks_do_each_job_once_however_often_they_are_registered(box, newer):
    def script(request):
        assert request.count("[1] Job 1") == 1
        yield write_file(newer, box.root / "a.txt", "raw\n")
        request = yield Shell("sh show.sh")
        assert "[masked:API_KEY]" in request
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
    assert box.git("log", "-1", "--format=%s") == "Set up"
    assert not any(KEY in request for request in newer.model.requests)
