import json

import pytest

from support.hosts import given_command, numbered_tasks, one_task_then_stop
from support.model import Fail, Say, Shell

pytestmark = pytest.mark.host


def start(box, tasks, *options):
    box.write("tasks.yaml", tasks)
    box.run("session", "start", "tasks.yaml", *options)


def test_once_sends_an_early_stop_back_exactly_once(box, claude):
    start(box, numbered_tasks(3))
    claude.chat(one_task_then_stop)
    assert claude.model.requests[-1].count("Stop hook feedback") == 1
    status = box.status()
    assert (status["counts"]["done"], status["outcome"]) == (2, "stalled")
    assert "`--loop-guard progress` would have kept it going" in box.run("session", "status").stdout


def test_without_run_a_failure_of_the_api_is_still_recorded(box, claude):
    start(box, numbered_tasks(2))
    no_credit = {"type": "invalid_request_error", "message": "Your credit balance is too low"}
    claude.chat([Shell("ls"), *[Fail(400, no_credit)] * 12], code=1)
    assert box.status()["outcome"] == "failed"


def test_doctor_hears_from_the_host_of_a_value_that_voids_the_settings(box, claude):
    box.run("install")
    assert "No fault" in claude.agentguard("doctor").stdout
    settings = json.loads(box.read(".claude/settings.local.json"))
    box.write(".claude/settings.local.json", json.dumps(settings | {"alwaysThinkingEnabled": "x"}))
    assert "alwaysThinkingEnabled" in claude.agentguard("doctor", code=1).stdout


def test_progress_finishes_a_list_under_accept_edits_and_across_a_compaction(box, claude):
    def script(request):
        request = yield Shell(given_command(request, "list"))
        assert "open    [1] Job 1" in request
        request = yield Shell(given_command(request, "done"), tokens=claude.full_context)
        assert "Scripted summary" in request
        assert "Next steps:\n[2] Job 2\n[3] Job 3\n[4] Job 4\n" in request
        assert "Remaining after those:\n[5] Job 5\n[6] Job 6" in request
        request = yield Say()
        yield Shell(given_command(request, "block"))
        yield from one_task_then_stop((yield Say()))

    # More stops are sent back than the eight that some hosts allow.
    tasks = numbered_tasks(9) + "- {title: Job 10, verify: test -f README.md}"
    start(box, tasks, "--loop-guard", "progress")
    assert json.loads(claude.chat(script).stdout.splitlines()[-1])["permission_denials"] == []
    status = box.status()
    assert [status["counts"][each] for each in ("done", "blocked", "verified")] == [9, 1, 1]
    assert status["outcome"] == "needs_you"


@pytest.mark.parametrize(("guard", "requests"), [("once", 2), ("progress", 4)])
def test_a_model_that_does_nothing_is_released_and_a_bystander_is_free(
    box, claude, guard, requests
):
    start(box, numbered_tasks(3), "--loop-guard", guard)
    claude.chat([])
    assert len(claude.model.requests) == requests
    assert (before := box.status())["outcome"] == "stalled"
    if guard == "once":
        claude.chat([Shell("ls"), Say()])
        assert len(claude.model.requests) == 2
        assert "[agentguard]" not in claude.model.requests[-1]
        assert "Job 1" not in claude.model.requests[-1]
        assert box.status() == before
