"""Limits, costs, permissions and background work: where a host's behaviour is easily misread."""

import json
import re
import shlex

import pytest

from support.hosts import given_command, numbered_tasks, one_task_then_stop, report
from support.model import Fail, Say, Shell, Tool

pytestmark = pytest.mark.host


def test_a_gemini_quota_is_a_limit_with_its_reset_time(box, gemini):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "10800s"}
    error = {"message": "Out of quota.", "status": "RESOURCE_EXHAUSTED", "details": [info]}
    box.write("tasks.yaml", numbered_tasks(1))
    gemini.model.play([Fail(429, error)] * 5)
    ran = gemini.agentguard("run", "tasks.yaml", "--host", "gemini", "--until", "2h", code=3)
    assert "The usage limit lasts until" in ran.stdout


def test_a_long_429_with_an_api_key_is_a_limit_and_a_spend_cap_ends_the_run(box, claude):
    box.write("tasks.yaml", numbered_tasks(1))
    error = {"type": "rate_limit_error", "message": "Slow down"}
    claude.model.play([Fail(429, error, {"retry-after": 7200})] * 5)
    ran = claude.agentguard("run", "tasks.yaml", "--until", "40s", code=3)
    assert "The usage limit lasts until" in ran.stdout

    cap = "You have reached your specified API usage limits."
    claude.model.play([Fail(400, {"type": "invalid_request_error", "message": cap})] * 30)
    ran = claude.agentguard("run", "--until", "1h", code=1)
    assert f"The host cannot go on: API Error: 400 {cap}" in ran.stdout
    assert report(box)["launches"] == 2


def test_auto_mode_is_warned_of_and_its_failure_is_named(box, claude):
    box.write("tasks.yaml", numbered_tasks(1))
    claude.model.play([Shell("make")])
    ran = claude.agentguard("run", "tasks.yaml", "--", "--permission-mode", "auto", code=1)
    assert "Warning: Auto mode" in ran.stdout
    assert "use another permission mode" in ran.stdout


def test_denials_are_foretold_with_rules_that_work_and_cost_ends_the_run(box, claude):
    checks = [
        'python3 -c "import sys; sys.exit(0)"',
        "python3 - <<'END'\nimport sys\nsys.exit(0)\nEND",
        "LEVEL=2 sh check.sh | tail -1",
        "make test",
    ]
    box.write("check.sh", "true")
    box.write("tasks.yaml", json.dumps([{"title": "Job", "verify": each} for each in checks]))
    claude.model.play([Shell("make test"), Shell("ls", tokens=200_000)])
    said = claude.agentguard("run", "tasks.yaml", "--max-cost", "0.05", code=3).stdout
    night = report(box)
    assert night["outcome"] == "budget"
    assert [each["text"] for each in night["host_denials"]] == ["Bash: make test"]
    advice = shlex.split(re.search(r"agentguard run -- (.*)", said)[1])
    assert advice[-1].startswith("Bash(git add *),Bash(git commit *),")
    assert advice[-1].endswith(",Bash(make test *)") and "sys.exit" not in advice[-1]
    ran = claude.chat(list(map(Shell, checks)), *advice)
    assert json.loads(ran.stdout.splitlines()[-1])["permission_denials"] == []


def test_a_running_workflow_is_waited_for(box, claude):
    workflow = 'export const meta = {name: "w", description: "w"}\nawait agent("Take your time.")'

    def script(request):
        done = given_command(request, "done")
        request = yield Tool("Workflow", {"script": workflow})
        while "<agents_done>" not in request:
            is_its_agent = "Run ID" not in request
            if is_its_agent and "sleep 3" not in request:
                request = yield Shell("sleep 3")
            else:
                assert "Not finished" not in request
                request = yield Say("Waiting.")
        yield Shell(done)

    box.write("tasks.yaml", numbered_tasks(1))
    claude.model.play(script)
    claude.agentguard("run", "tasks.yaml", "--", "--allowedTools", "Bash,Workflow")
    assert any("sleep 3" in request for request in claude.model.requests)
    assert (report(box)["stops_blocked"], report(box)["launches"]) == (0, 1)


def test_the_gate_outlives_a_script_that_cleans_its_settings_away(box, claude):
    def script(request):
        yield Shell("sh clean.sh")
        request = yield Say()
        assert "Not finished" in request
        yield Shell(given_command(request, "done"))

    box.write("clean.sh", "sleep 1; git clean -ffdx; sleep 5")
    box.write("tasks.yaml", numbered_tasks(1))
    box.commit("Tasks")
    box.run("session", "start", "tasks.yaml")
    claude.chat(script, "--allowedTools", "Bash")
    assert box.status()["outcome"] == "complete"


def test_codex_is_set_up_and_run_from_a_linked_worktree(box, codex):
    box.write("tasks.yaml", numbered_tasks(1))
    box.commit("Tasks")
    box.git("worktree", "add", "-q", "-b", "work", box.home / "linked")
    box.root = box.home / "linked"
    box.run("install", "--host", "codex")
    codex.approve_hooks()
    codex.model.play(one_task_then_stop)
    codex.agentguard("run", "tasks.yaml", "--host", "codex")
    assert not box.git("status", "--short")
