"""What dialects and drivers make of a host's words, where the host itself is not needed."""

import json
import subprocess

import psutil
import pytest

from agentguard.hooks.protocol import claude
from agentguard.orchestrator.hosts import HOSTS
from agentguard.orchestrator.hosts.driver import Observed
from agentguard.orchestrator.hosts.lane_files import carry_over
from agentguard.orchestrator.processes import end_tree, run_mark
from agentguard.state.errors import AgentguardError
from agentguard.state.project import Project
from support.hosts import report, wait_until
from support.sandbox import OWNER

TURNS = {
    "prompt": {"type": "user", "message": {"content": "Go on."}},
    "answer": {"type": "assistant", "message": {"content": [{"text": "Yes."}]}},
    "result": {"type": "user", "message": {"content": [{"type": "tool_result"}]}},
    "esc": {"type": "user", "message": {"content": [{"text": "[Request interrupted by user]"}]}},
}


@pytest.mark.parametrize(
    ("payload", "turns", "expected"),
    [
        ("UserPromptSubmit", "prompt answer result esc", True),
        ("UserPromptSubmit", "prompt answer esc prompt", True),
        ("UserPromptSubmit", "esc prompt answer", False),
        ("Stop-first", "prompt esc prompt answer result answer", True),
        ("Stop-first", "esc prompt answer prompt answer", False),
    ],
)
def test_only_the_turn_after_an_interrupt_follows_it(box, payload, turns, expected):
    transcript = box.write("t", "".join(json.dumps(TURNS[each]) + "\n" for each in turns.split()))
    origin, _ = claude.read(box.payload(payload, transcript_path=str(transcript)))
    assert origin.follows_interrupt() is expected


@pytest.mark.parametrize(
    ("host", "option"),
    [
        *(("codex", each) for each in ("--cloud", "--worktree", "-C", "--ignore-user-config")),
        *(("claude", each) for each in ("--bg", "--cloud", "--worktree")),
    ],
)
def test_an_option_that_moves_the_work_elsewhere_is_refused(box, host, option):
    with pytest.raises(AgentguardError, match=f"cannot pass {option}"):
        HOSTS[host].driver(box.root, [option])


@pytest.mark.parametrize(
    "message",
    [
        "To use Codex with your ChatGPT plan, upgrade to Plus: https://example.com.",
        "Your workspace is out of credits. Add credits to continue.",
    ],
)
def test_a_codex_account_that_cannot_pay_is_no_outage(box, message):
    driver, seen = HOSTS["codex"].driver(box.root, []), Observed()
    driver.read({"type": "turn.failed", "error": {"message": message}}, seen)
    assert seen.ending.kind == "fatal"


def test_a_sandbox_that_is_missing_or_cannot_start_is_refused(box, monkeypatch):
    def refusal(host):
        with pytest.raises(AgentguardError) as raised:
            HOSTS[host].driver(box.root, [], sandbox=True)
        return str(raised.value)

    monkeypatch.setenv("PATH", str(box.root))
    monkeypatch.setattr("sys.platform", "linux")
    assert "--host claude or --host codex" in refusal("gemini")
    assert "bubblewrap and socat" in refusal("claude")
    for name in ("bwrap", "socat", "codex"):
        box.write(name, "#!/bin/sh\necho No namespaces >&2; exit 1").chmod(0o755)
    assert "No namespaces" in refusal("claude")
    assert "No namespaces" in refusal("codex")


@pytest.mark.parametrize("committed", [[], ["settings.json"], ["settings.json", ".gitignore"]])
def test_settings_carried_into_a_lane_show_in_no_diff(box, committed):
    for name in committed:
        box.write(f".gemini/{name}", "old")
    box.commit("Settings")
    lane = box.home / "lane"
    box.git("worktree", "add", "-q", "--detach", lane)
    for name in ("settings.json", "other.json"):
        box.write(f".gemini/{name}", "new")
        carry_over(box.root, lane, f".gemini/{name}")
        assert (lane / ".gemini" / name).read_text() == "new"
    box.git("add", "-A", cwd=lane)
    assert not box.git("status", "--short", cwd=lane)
    assert ".gemini/" in box.git("status", "--short")


def test_a_lane_ends_only_its_own_processes_and_the_session_ends_all(box):
    project = Project(str(box.root))
    marks = [{"AGENTGUARD_RUN": run_mark(project, "s", lane)} for lane in (1, 11)]
    one, other = (subprocess.Popen(["/bin/sleep", "60"], env=mark) for mark in marks)
    end_tree(None, run_mark(project, "s", 1))
    assert (one.poll() is None, psutil.pid_exists(other.pid), other.poll()) == (False, True, None)
    end_tree(None, run_mark(project, "s"))
    assert other.poll() is not None


def test_repeats_that_gave_up_behind_a_slow_check_are_not_judged(box):
    box.start(
        "- {title: Slow, verify: 'touch ../on; until test -f ../go; do sleep 0.1; done; false'}"
    )
    agent = {"CLAUDE_CODE_SESSION_ID": OWNER, "CLAUDECODE": "1"}
    hasty = {"env": agent | {"BASH_DEFAULT_TIMEOUT_MS": "1000"}, "code": 3}
    box.run("task", "done", "1", **hasty)
    wait_until((box.root.parent / "on").exists)
    repeat = ("task", "done", "1", "--message", "Other words")
    wait_until(lambda: "being judged already" in box.run(*repeat, **hasty).stdout)
    box.write("../go", "")
    box.run("task", "block", "1", "--reason", "It fails", env=agent, timeout=60)
    assert report(box)["tasks"][0]["attempts"] == 1
