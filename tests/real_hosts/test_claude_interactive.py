"""The gate beside a person, in the interactive Claude Code."""

from support.hosts import given_command, wait_until
from support.model import Say, Shell, Tool
from support.terminal import Terminal

QUESTION = {
    "question": "Which colour?",
    "header": "Colour",
    "multiSelect": False,
    "options": [{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}],
}


def test_a_day_at_the_keyboard(box, claude):
    box.write("tasks.yaml", "[Paint, Varnish, Frame]")
    box.run("session", "start", "tasks.yaml", "--loop-guard", "progress")
    model = claude.model

    with Terminal(claude, "--permission-mode", "plan") as terminal:
        terminal.wait_for("plan mode on")
        model.play([Say("Here is a plan.")])
        terminal.enter("Plan a shed")
        terminal.wait_for("Here is a plan.")
        terminal.wait_for("in plan mode")
        assert (box.status()["state"], len(model.requests)) == ("waiting", 1)
        print(terminal.screen())
        terminal.press("BTab")
        import time; time.sleep(1)
        print(terminal.screen()[-400:])

    with Terminal(claude, "--permission-mode", "acceptEdits", "--allowedTools", "Bash") as terminal:
        terminal.wait_for("accept edits on"); time.sleep(2); print(terminal.screen())

        def work(request):
            yield Tool("AskUserQuestion", {"questions": [QUESTION]})
            yield Shell(given_command(request, "done"))
            yield Say("That should do.")
            yield Shell("touch started; sleep 60")

        model.play(work)
        terminal.enter("Begin")
        terminal.wait_for("enter to select"); time.sleep(1.5); print(terminal.screen())
        terminal.press("Enter")
        terminal.wait_for("That should do.")
        wait_until((box.root / "started").exists)
        terminal.press("Escape")
        terminal.wait_for("Interrupted")

        box.run("session", "say", "Use the small brush")
        model.play([Shell("false"), Say("It is half past two.")])
        terminal.enter("What time is it?")
        terminal.wait_for("as you interrupted it")
        assert ["small brush" in each for each in model.requests] == [False, True]

        model.play([Say("Stopping.")])
        terminal.enter("ok, stop for now")
        terminal.wait_for("as you told it to")
        assert len(model.requests) == 1
        time.sleep(6)
        print(terminal.screen())
        first = box.status()["conversation"]
        terminal.enter("/clear")
        time.sleep(4)
        print(terminal.screen())
        model.play([Say("Hello there.")])
        terminal.enter("Hi")
        terminal.wait_for("Hello there.")
        terminal.enter(f"/resume {first}")
        time.sleep(5)
        model.play([Say("Back.")])
        terminal.enter("Go on")
        terminal.wait_for("loop guard")
        print(terminal.screen())
