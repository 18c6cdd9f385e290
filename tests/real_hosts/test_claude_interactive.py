"""The gate beside a person, on the screen of the interactive Claude Code."""

import time

from support.hosts import given_command, wait_until
from support.model import Say, Shell, Tool
from support.terminal import Terminal

QUESTION = {
    "question": "Which colour?",
    "header": "Colour",
    "multiSelect": False,
    "options": [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}],
}


def work(request):
    yield Tool("AskUserQuestion", {"questions": [QUESTION]})
    yield Shell(given_command(request, "done"))
    yield Say("That should do.")
    yield Shell("touch started; sleep 60")


def test_a_day_at_the_keyboard(box, claude):
    box.write("tasks.yaml", "[Paint, Varnish, Frame]")
    box.run("session", "start", "tasks.yaml", "--loop-guard", "progress")
    model = claude.model

    with Terminal(claude, "--permission-mode", "plan") as terminal:
        terminal.wait_for("plan mode on")
        model.play([Say("Here is a plan.")])
        terminal.enter("Plan a shed")
        terminal.wait_for("Here is a plan.")
        terminal.wait_for("0/3 done | waiting for a conversation")
        assert len(model.requests) == 1

    with Terminal(claude, "--permission-mode", "acceptEdits", "--allowedTools", "Bash") as terminal:
        terminal.wait_for("now works on session")
        model.play(work)
        terminal.enter("Begin")
        terminal.wait_for("enter to select")
        time.sleep(1.5)  # The host takes no key just after a question appears.
        terminal.press("Enter")
        wait_until((box.root / "started").exists)
        terminal.press("Escape")
        terminal.wait_for("Interrupted")
        assert "Not finished: 2 of 3" in model.requests[3]

        box.run("session", "say", "Use the small brush")
        model.play([Shell("false"), Say("It is half past two.")])
        terminal.enter("What time is it?")
        terminal.wait_for("as you interrupted it")
        assert ["small brush" in each for each in model.requests] == [False, True]

        model.play([Say("Stopping.")])
        terminal.enter("ok, stop for now")
        terminal.wait_for("as you told it to")
        assert "Not finished" in terminal.screen() and "problem" not in terminal.screen()
        assert len(model.requests) == 1

        worker = box.status()["conversation"]
        terminal.enter("/clear")
        terminal.wait_for("this conversation is free")
        terminal.enter(f"/resume {worker}")
        terminal.wait_for("Stopping.")
        model.play([])
        terminal.enter("Go on")
        terminal.wait_for("the loop guard let it go")
        assert len(model.requests) == 4
