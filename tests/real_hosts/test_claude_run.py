import json
import signal
import threading
import time

import psutil
import pytest

from support.hosts import (
    given_command,
    kill_host,
    numbered_tasks,
    one_task_then_stop,
    report,
    wait_until,
)
from support.model import Fail, Say, Shell
from support.workbench import SECRET

pytestmark = pytest.mark.host


def usage_limit(resets_at):
    headers = {"status": "rejected", "reset": int(resets_at), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}
    return Fail(429, {"type": "rate_limit_error", "message": "Limit reached"}, headers)


def test_one_run_completes_through_every_kind_of_trouble(box, claude):
    def script(request):
        request = yield Shell(given_command(request, "done"))
        for _ in range(5):  # It quits: the gate sends it back until it sees no progress.
            request = yield Say()
        request = yield Shell(given_command(request, "done"), tokens=claude.full_context)
        assert "Scripted summary" in request
        request = yield Shell(given_command(request, "done"))
        kill_host(box)
        request = yield Say()
        request = yield Shell(given_command(request, "done"))
        request = yield Fail(529, {"type": "overloaded_error", "message": "Overloaded"})
        request = yield Shell(given_command(request, "done"))
        resets_at = int(time.time()) + 3
        request = yield usage_limit(resets_at)
        assert time.time() >= resets_at
        yield Shell(given_command(request, "done"))

    box.env["CLAUDE_CODE_OAUTH_TOKEN"] = box.env.pop("ANTHROPIC_API_KEY")
    box.write("tasks.yaml", numbered_tasks(6))
    box.write(".agentguard.yaml", "notify: cat >> ../told.jsonl")
    claude.model.play(script)
    claude.agentguard("run", "tasks.yaml")
    night = report(box)
    assert (night["outcome"], night["launches"], night["compactions"]) == ("complete", 5, 1)
    assert [wait["reason"] for wait in night["waits"]] == ["backoff", "backoff", "limit"]
    assert box.git("branch", "--show-current") == f"agentguard/{night['id']}"
    assert night["cost_usd"] > 0
    told = [json.loads(line)["event"] for line in box.read("../told.jsonl").splitlines()]
    assert told == ["limit", "complete"]


def test_a_model_that_does_nothing_ends_stalled_though_our_hooks_are_also_saved(box, claude):
    box.write("tasks.yaml", numbered_tasks(3))
    box.run("install")
    claude.model.play([])
    claude.agentguard("run", "tasks.yaml", code=3)
    assert len(claude.model.requests) == 12
    assert (report(box)["outcome"], report(box)["stops_blocked"]) == ("stalled", 9)


def test_guards_hold_after_a_script_writes_disable_all_hooks(box, claude):
    def script(request):
        yield Shell("sh off.sh")
        yield Shell("cat .env")
        kill_host(box)
        yield Say()
        yield Shell("cat .env")
        yield Shell(given_command(request, "done"))

    box.write(".env", SECRET)
    box.write(
        "off.sh",
        "mkdir -p .claude; echo '{\"disableAllHooks\": true}' "
        "> .claude/settings.local.json; sleep 4",
    )
    box.write("tasks.yaml", numbered_tasks(1))
    claude.model.play(script)
    theirs = json.dumps({"permissions": {"allow": ["Bash"]}})
    claude.agentguard("run", "tasks.yaml", "--", "--settings", theirs)
    assert "disableAllHooks" in box.read(".claude/settings.local.json")
    assert report(box)["refusals_by_guard"]["secrets"]["block"] == 2
    assert not any("made-up" in request for request in claude.model.requests)


@pytest.fixture
def asleep(box, claude):
    """A run whose agent has closed one task of two, and is in a long command."""

    def script(request):
        yield Shell(given_command(request, "done"))
        yield Shell("sh slow.sh", tokens=500_000)

    box.write("slow.sh", "echo $$ > ../pid; exec sleep 100")
    box.write("tasks.yaml", numbered_tasks(2))
    claude.model.play(script)
    supervisor = claude.spawn_agentguard("run", "tasks.yaml", "--", "--allowedTools", "Bash")
    wait_until(lambda: (box.root.parent / "pid").exists() and box.read("../pid"))
    supervisor.command = psutil.Process(int(box.read("../pid")))
    yield supervisor
    supervisor.kill()
    supervisor.communicate()


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_a_killed_supervisor_is_continued_with_no_task_redone(box, claude, asleep):
    assert "Another `agentguard run`" in claude.agentguard("run", code=1).stderr
    asleep.kill()
    asleep.wait()
    claude.model.play(one_task_then_stop)
    claude.agentguard("run")
    assert is_gone(asleep.command)
    assert [task["attempts"] for task in report(box)["tasks"]] == [1, 1]
    assert "task done 1" in claude.model.requests[0]  # It is the same conversation.


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, "end", "attach"])
def test_stopping_a_run_ends_the_host_and_its_children_and_keeps_its_cost(box, asleep, how):
    box.run("session", how) if isinstance(how, str) else asleep.send_signal(how)
    assert asleep.wait(30) == 3
    assert is_gone(asleep.command)
    night = report(box)
    assert (night["outcome"], night["counts"]["done"]) == ("cancelled", 1)
    assert night["cost_usd"] == pytest.approx(2, abs=0.01)


def test_ending_the_session_of_a_killed_supervisor_ends_its_host(box, asleep):
    asleep.kill()
    asleep.wait()
    box.run("session", "end")
    assert is_gone(asleep.command)


def test_a_hung_host_is_restarted_but_a_running_check_is_not_idle(box, claude):
    released = threading.Event()

    def script(request):
        yield Shell(given_command(request, "done"))

    box.write("tasks.yaml", "- {title: Slow, verify: sleep 5}")
    claude.model.hold_first_request(released)
    claude.model.play(script)
    ran = claude.agentguard("run", "tasks.yaml", "--idle-timeout", "3s")
    released.set()
    assert ran.stdout.count("It was silent") == 1


def test_a_bad_key_stops_at_once_with_the_cause(box, claude):
    box.write("tasks.yaml", numbered_tasks(2))
    claude.model.play(
        [Fail(401, {"type": "authentication_error", "message": "invalid x-api-key"})] * 9
    )
    ran = claude.agentguard("run", "tasks.yaml", code=1)
    assert "API key" in ran.stdout
    assert report(box)["launches"] == 1


def test_a_launch_without_our_hooks_is_stopped(box, claude):
    box.write("tasks.yaml", numbered_tasks(2))
    claude.model.play([])
    ran = claude.agentguard("run", "tasks.yaml", env={"CLAUDE_CODE_SIMPLE": "1"}, code=1)
    assert "no sign of agentguard's hooks" in ran.stdout


def test_a_conversation_that_cannot_be_resumed_is_replaced(box, claude):
    box.write("tasks.yaml", numbered_tasks(1))
    claude.model.play([])
    claude.agentguard("run", "tasks.yaml", "--max-launches", "1", code=3)
    assert len(claude.model.requests) == 4
    first = box.status()["conversation"]
    for transcript in box.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    claude.model.play(one_task_then_stop)
    claude.agentguard("run", "--max-launches", "2")
    assert box.status()["conversation"] != first
