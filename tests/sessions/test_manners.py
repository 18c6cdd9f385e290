"""The gate when a person is there. tests/real_hosts has it on the real screen."""

import json

from agentguard.hooks import dispatch
from agentguard.hooks.conversation.manners import only_says_to_stop
from agentguard.hooks.protocol.events import Origin, Stopping
from agentguard.state.project import Project
from agentguard.state.sessions import store
from support.sandbox import BYSTANDER, OWNER

ATTENDED, HEADLESS = ({"CLAUDE_CODE_SESSION_ATTENDED": each} for each in "10")


def is_sent_back(box, **more):
    return box.hook("Stop-first", **more).get("decision") == "block"


def test_only_a_bare_plea_counts_as_a_prompt_to_stop():
    pleas = (
        "stop|STOP!!|Stop.|please stop|ok, stop for now|Stop working|hold on|wait a second|pause"
        "|That\u2019s enough for today, thanks|let's call it a day|you can stop now|stop stop stop"
    )
    others = (
        "|ok|thanks|stop the server|don't stop|do not stop until all is done|never stop|go on"
        "|why did you stop?|stop after task 3|wait for the build|add a stop button|nonstop|no"
    )
    assert [each for each in pleas.split("|") if not only_says_to_stop(each)] == []
    assert [each for each in others.split("|") if only_says_to_stop(each)] == []


def test_plan_mode_takes_no_session_and_is_not_sent_back(box):
    box.start(owner=None)
    box.hook("SessionStart-startup")
    answer = box.hook("UserPromptSubmit", permission_mode="plan")
    assert "Disregard" in answer["hookSpecificOutput"]["additionalContext"]
    assert box.hook("UserPromptSubmit", permission_mode="plan") == {}
    assert box.hook("UserPromptSubmit", conversation=BYSTANDER, prompt="stop") == {}
    assert box.status()["state"] == "waiting"

    box.hook("UserPromptSubmit")
    box.hook("UserPromptSubmit", permission_mode="plan")
    assert not is_sent_back(box, permission_mode="plan")
    assert (box.status()["conversation"], box.status()["outcome"]) == (OWNER, "cancelled")
    assert is_sent_back(box)


def test_approving_a_plan_takes_the_waiting_session_with_no_further_prompt(box):
    box.start(owner=None)
    box.hook("UserPromptSubmit", permission_mode="plan")
    assert box.hook("PostToolUse-Bash", permission_mode="plan") == {}
    assert box.hook("PostToolUse-Bash", conversation=BYSTANDER) == {}
    answer = box.hook("PostToolUse-Bash", tool_name="ExitPlanMode", tool_input={})
    assert "Next steps" in answer["hookSpecificOutput"]["additionalContext"]
    assert is_sent_back(box)


def test_one_stop_goes_through_after_a_plea_or_an_interrupt(box):
    box.write(".agentguard.yaml", "notify: touch ~/told")
    box.start("[one]", "--loop-guard", "progress")
    box.hook("UserPromptSubmit", prompt="Stop, please.")
    assert [is_sent_back(box), is_sent_back(box)] == [False, True]

    said = ("Go", "[Request interrupted by user]", "What is this?")
    lines = (json.dumps({"type": "user", "message": {"content": each}}) for each in said)
    transcript = str(box.write("../transcript.jsonl", "\n".join(lines)))
    box.hook("UserPromptSubmit", transcript_path=transcript, env=HEADLESS)
    assert is_sent_back(box, transcript_path=transcript, env=HEADLESS)
    box.hook("UserPromptSubmit", transcript_path=transcript)
    assert [is_sent_back(box, transcript_path=transcript) for _ in range(2)] == [False, True]
    assert not (box.home / "told").exists()


def test_a_question_is_let_through_only_while_the_user_is_plainly_there(box):
    def may_ask(env):
        question = {"questions": [{"question": "Which?"}]}
        return not box.hook(
            "PreToolUse-Bash", tool_name="AskUserQuestion", tool_input=question, env=env
        )

    box.start()
    assert not may_ask(ATTENDED)
    box.hook("UserPromptSubmit")
    assert [may_ask(ATTENDED), may_ask(HEADLESS), may_ask({})] == [True, False, False]
    with store.transaction(Project(str(box.root)), box.status()["id"]) as session:
        session.workers[0].user_seen_at -= 180
    assert not may_ask(ATTENDED)
    box.hook("UserPromptSubmit")
    assert is_sent_back(box) and not may_ask(ATTENDED)


def test_a_host_that_obeys_no_more_blocks_leaves_a_stall_that_says_so(box):
    def stop():
        return dispatch.decide(
            Origin("claude", OWNER, str(box.root)), Stopping(True, most_in_a_row=2)
        )

    box.start("[one, two, three]", "--loop-guard", "progress")
    assert stop().block
    box.run("task", "done", "1")
    assert stop().block
    assert "only 2 times for one prompt" in stop().warning
    assert box.status()["outcome"] == "stalled"


def test_an_older_or_headless_host_gets_a_plain_block(box):
    box.start("[one]", "--loop-guard", "progress")
    new, old = ({"AI_AGENT": f"claude-code_{each}_harness"} for each in ("2-1-358", "2-1-99"))
    assert is_sent_back(box, env=ATTENDED | old) and is_sent_back(box, env=HEADLESS | new)
    answer = box.hook("Stop-first", env=ATTENDED | new)
    assert "Not finished" in answer["hookSpecificOutput"]["additionalContext"]


def test_last_words_are_masked_before_they_are_cut(box):
    box.write(".env", "API_TOKEN=hunter2-8f3a91c77b\n")
    box.start()
    for _ in range(2):
        box.hook("Stop-first", last_assistant_message="x" * 1490 + "hunter2-8f3a91c77b and more")
    (journal,) = box.root.glob(".agentguard/sessions/*/journal.jsonl")
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    said = {each["event"]: each["said"] for each in events if "said" in each}
    assert said == dict.fromkeys(("stop_blocked", "stopped"), "x" * 1490 + "[masked:A…")
