"""The stop gate and ownership, through the real hook and payloads recorded from the real host."""

import json

import pytest

from support.ageing import age
from support.sandbox import AGENTGUARD, BYSTANDER, OWNER


def stop(box, name="Stop-first", **more):
    return box.hook(name, **more).get("decision") == "block"


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_a_block_gives_the_count_the_next_steps_and_the_commands(box):
    box.start()
    reason = box.hook("Stop-first")["reason"]
    assert "4 of 4 tasks still open" in reason
    assert "[1] one\n[2] two\n[3] three\n\n" in reason
    assert f"{AGENTGUARD} task done 1\n" in reason
    assert f"{AGENTGUARD} task block 1 --reason" in reason


@pytest.mark.parametrize("second", ["Stop-second", "Stop-first"], ids=["by flag", "by our mark"])
def test_once_lets_the_second_stop_through(box, second):
    box.start()
    assert [stop(box), stop(box, second)] == [True, False]
    status = box.status()
    assert (status["state"], status["outcome"]) == ("running", "stalled")
    assert not status["progress_would_continue"]
    assert stop(box)


def test_progress_counts_only_new_highs(box):
    box.start("[one, two, three]", "--loop-guard", "progress")
    assert [stop(box, "Stop-second") for _ in range(3)] == [True] * 3
    box.run("task", "done", "1")
    blocks = []
    for _ in range(4):
        blocks.append(stop(box, "Stop-second"))
        box.run("task", "reopen", "1")
        box.run("task", "done", "1")
    assert blocks == [True, True, True, False]


@pytest.mark.parametrize("event", ["UserPromptSubmit", "SessionStart-resume"])
def test_an_interrupted_turn_leaves_no_mark(box, event):
    box.start()
    assert stop(box)
    box.hook(event)
    assert stop(box)


def test_it_lets_go_when_only_blocked_and_held_tasks_remain(box):
    box.start("[{id: a, title: A}, {title: B, needs: [a]}]")
    box.run("task", "block", "a", "--reason", "No password")
    assert not stop(box)
    assert box.status()["outcome"] == "needs_you"


def test_it_lets_go_past_the_deadline(box):
    box.start("[one]", "--until", "2h")
    assert stop(box)
    age(box, hours=3)
    box.hook("SessionStart-resume")
    assert not stop(box)
    assert box.status()["outcome"] == "deadline"


def test_a_stop_that_waits_for_a_subagent_is_not_counted(box):
    box.start()
    assert not stop(box, background_tasks=[{"type": "subagent", "status": "running"}])
    assert box.status()["outcome"] is None
    assert stop(box)


def test_pause_resume_and_end_work_at_once(box):
    box.start()
    seen = []
    for control in ("pause", "resume", "end"):
        box.run("session", control)
        seen.append((stop(box), box.status()["state"]))
    assert seen == [(False, "paused"), (True, "running"), (False, "ended")]
    assert not list(box.root.glob(".agentguard/live/*"))
    assert "has ended" in box.run("session", "resume", code=1).stderr


@pytest.mark.parametrize(
    "event", ["SessionStart-startup", "SessionStart-resume", "UserPromptSubmit"]
)
def test_the_first_conversation_claims_a_waiting_session(box, event):
    box.start(owner=None)
    assert box.hook("Stop-first") == box.hook("SessionStart-compact") == {}
    assert box.hook("UserPromptSubmit", conversation=BYSTANDER, prompt="<task-notification>") == {}
    answer = box.hook(event)
    assert "[1] one" in context(answer)
    assert "now works on session" in answer["systemMessage"]
    assert box.status()["conversation"] == OWNER
    for each in (event, "Stop-first", "SessionStart-compact", "SessionStart-fork"):
        assert box.hook(each, conversation=BYSTANDER) == {}


def test_one_session_waits_at_a_time_and_for_twelve_hours(box):
    box.start(owner=None)
    box.write("more.yaml", "[five]")
    assert "already waiting" in box.run("session", "start", "more.yaml", code=1).stderr
    age(box, hours=13)
    assert box.hook("SessionStart-startup") == {}
    assert box.status()["state"] == "ended"


def test_ownership_follows_clear_and_attach(box):
    box.start()
    assert box.hook("SessionStart-clear", conversation=BYSTANDER) == {}
    box.hook("SessionEnd", reason="clear")
    assert "[1] one" in context(box.hook("SessionStart-clear", conversation="after-clear"))
    assert stop(box, conversation="after-clear")
    box.run("session", "attach", env={"CLAUDE_CODE_SESSION_ID": BYSTANDER})
    assert box.status()["conversation"] == BYSTANDER
    box.run("session", "attach")
    assert box.status()["state"] == "waiting"


def test_two_sessions_do_not_disturb_each_other(box):
    box.start("[mine]")
    box.start("[theirs, more]", "--name", "second", owner=BYSTANDER, file="other.yaml")
    assert "Several sessions are live" in box.run("task", "list", code=1).stderr
    assert "theirs" in box.run("task", "list", "--session", "second").stdout
    box.run("task", "done", "1", env={"CLAUDE_CODE_SESSION_ID": OWNER})
    assert (
        "done already" in box.run("task", "done", "1", env={"CLAUDE_CODE_SESSION_ID": OWNER}).stdout
    )
    assert not stop(box)
    assert "2 of 2" in box.hook("Stop-first", conversation=BYSTANDER)["reason"]
    assert len(json.loads(box.run("session", "list", "--json").stdout)) == 2


def test_the_brief_has_the_goal_the_current_task_and_what_is_done(box):
    box.start("{goal: Ship, tasks: [a, {title: b, details: Mind it, verify: 'true'}, c, d, e]}")
    box.run("task", "done", "1")
    box.run("task", "note", "2", "Half way", env={"CLAUDE_CODE_SESSION_ID": OWNER})
    brief = context(box.hook("SessionStart-compact"))
    assert "Goal: Ship" in brief
    assert "[2] b\n    Mind it\n    Check: true\n    Note: Half way\n[3] c\n[4] d" in brief
    assert "Remaining after those:\n[5] e" in brief
    assert "do not redo these:\n[1] a" in brief
    assert box.hook("SessionStart-compact-subagent") == {}


def test_messages_stay_within_their_limits_for_any_list(box):
    tasks = [{"title": f"{n} " + "제목" * 300, "details": "x" * 900} for n in range(2000)]
    box.start(json.dumps({"goal": "g" * 5000, "tasks": tasks}, ensure_ascii=False))
    brief = context(box.hook("SessionStart-compact"))
    assert len(brief) <= 8000
    assert "more, left out" in brief
    assert len(box.hook("Stop-first")["reason"]) < 2000


def test_the_morning_chat_is_not_held_until_a_task_is_closed(box):
    box.start()
    assert [stop(box), stop(box)] == [True, False]
    age(box, hours=7)
    assert "only if they ask" in context(box.hook("SessionStart-resume"))
    assert "now paused" in box.hook("UserPromptSubmit", prompt="What happened?")["systemMessage"]
    assert not stop(box)
    box.run("task", "done", "1")
    assert stop(box)


@pytest.mark.parametrize(
    "payload",
    [
        *(
            "",
            "{",
            "[]",
            "null",
            '{"hook_event_name": "Stop"}',
            '{"hook_event_name": 7}',
            "[" * 100_000,
        ),
        json.dumps({"hook_event_name": "Later", "session_id": OWNER}),
        json.dumps(
            {
                "hook_event_name": "PreToolUse",
                "session_id": OWNER,
                "tool_name": "Bash",
                "tool_input": 1,
            }
        ),
        # Cursor, then Copilot CLI's two shapes.
        "\ufeff"
        + json.dumps(
            {"hook_event_name": "stop", "cursor_version": "2", "session_id": OWNER, "cwd": ""}
        ),
        json.dumps({"sessionId": OWNER, "toolName": "bash", "toolArgs": "{}"}),
        json.dumps({"hook_event_name": "Stop", "session_id": OWNER, "timestamp": "2026-01-01"}),
    ],
    ids=lambda payload: ascii(payload[:30]),
)
def test_a_broken_or_foreign_payload_gets_silence(box, payload):
    box.start()
    assert box.run("hook", stdin=payload).output == ""


@pytest.mark.parametrize("odd", ["\0", "\ud800"], ids=ascii)
def test_characters_that_no_path_can_hold_do_not_lift_the_guards(box, odd):
    fields = {"cwd": f"{box.root}/{odd}", "tool_input": {"command": f"rm -r {odd}; cat .env"}}
    assert "reading" in json.dumps(box.hook("PreToolUse-Bash", **fields))
    assert box.refusal("mcp__files__write", path=f"{odd}/.env") is None


def test_a_payload_past_the_limit_refuses_a_tool_call_but_never_a_stop(box):
    box.start()
    assert "16 MiB" in box.refusal("Write", file_path="a", content="x" * 17 * 2**20)
    assert not stop(box, last_assistant_message="x" * 17 * 2**20)


def test_a_mistyped_hook_command_blocks_nothing(box):
    assert "usage" in box.run("hook", "--hots", "x", stdin="{}").stderr


def test_notify_gets_one_call_for_each_event_and_its_failure_harms_nothing(box):
    box.write(".agentguard.yaml", "notify: cat >> ../told.jsonl; exit 1")
    box.start("[one, two]")
    for _ in range(4):
        stop(box)
    box.hook(
        "Stop-first",
        hook_event_name="Notification",
        notification_type="permission_prompt",
        message="Bash",
    )
    for _ in range(4):
        box.hook(
            "PreToolUse-Bash",
            hook_event_name="PermissionRequest",
            env={"CLAUDE_CODE_SESSION_ATTENDED": "0"},
        )
    box.hook("StopFailure", error="rate_limit")
    box.hook("StopFailure", error="authentication_failed")
    box.run("task", "done", "1")
    box.run("task", "block", "2", "--reason", "Why")
    stop(box)
    box.run("task", "done", "2")
    assert [json.loads(line)["event"] for line in box.read("../told.jsonl").splitlines()] == [
        *("stalled", "permission_prompt", "permission_denials"),
        *("limit", "failed", "blocked", "needs_you", "complete"),
    ]
