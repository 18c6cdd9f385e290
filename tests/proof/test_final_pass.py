"""What was done stays done, up to the files that the user will find, and into the next night."""

from agentguard.orchestrator.sessions.final_pass import final_pass
from agentguard.state.project import Project


def finish(night, *names):
    for number, name in enumerate(names, 1):
        night.write(name, f"{name}\n")
        night.done(number)


def test_a_block_runs_the_pass_and_the_lists_check_holds_nothing_beside_it(night):
    night.begin("test -f a", "test -f b", None, verify="false")
    finish(night, "a", "b")
    assert night.verdicts() == ["verified", "verified", "untouched"]
    (night.root / "a").unlink()
    assert "Reopened" in night.run("task", "block", "3", "--reason", "Stuck").stdout
    assert night.verdicts() == ["started", "proven", "blocked"]
    night.write("a", "again")
    assert "list's own check fails" in night.done(1)
    assert night.verdicts() == ["proven", "proven", "blocked"]
    night.hook("Stop-first")
    assert night.status()["outcome"] == "needs_you"

    night.write("mine", "The user's edit")
    night.hook("UserPromptSubmit")
    night.hook("Stop-first")
    assert night.verdicts() == ["proven", "proven", "blocked"]
    night.hook("UserPromptSubmit")
    night.write("a", "The agent's edit")
    night.hook("Stop-first")
    assert night.verdicts() == ["verified", "verified", "blocked"]


def test_a_failed_pass_starts_over(night):
    night.write(".gitignore", "*.log\n")
    night.begin("test -f a -a ! -f broken.log", None, verify="test -f ../whole")
    finish(night, "a")
    night.done(2, code=1)
    night.write("broken.log", "")
    night.write("../whole", "")
    assert "Reopened" in night.done(2, code=1)


def test_the_workers_wrap_up_voids_the_pass_and_the_users_edits_do_not(night):
    night.begin("test -f a")
    finish(night, "a")
    night.write("late", "")
    assert "late" in night.hook("Stop-first")["systemMessage"]
    assert night.verdicts() == ["verified"]
    night.run("session", "check")
    (night.root / "a").unlink()
    night.hook("Stop-second")
    assert night.verdicts() == ["proven"]
    night.run("session", "check", code=1)
    assert (night.status()["counts"]["verified"], night.status()["outcome"]) == (0, "needs_you")


def test_the_supervisors_pass_brings_a_broken_night_back_to_life(night):
    night.begin("test -f a", "test -f b")
    finish(night, "a", "b")
    (night.root / "a").unlink()
    session = final_pass(Project(str(night.root)), night.status()["id"], print)
    assert (session.state, session.outcome) == ("running", None)
    assert night.verdicts() == ["started", "proven"]


def test_a_git_hook_that_rewrites_the_last_commit_is_checked_too(night):
    night.write(".git/hooks/pre-commit", "#!/bin/sh\necho other > a; git add a\n").chmod(0o755)
    night.begin("grep -qx a a", commit=True)
    night.write("a", "a\n")
    assert "once more" in night.done(1, code=1)


def test_half_done_work_counts_on_the_second_night_and_a_checks_output_never(night):
    checks = ("echo ran >> output; test -f a -a -f b", "true")
    night.begin(*checks)
    night.write("a", "")
    night.run("session", "end")
    assert "already passes" in night.begin(*checks)
    night.write("b", "")
    night.done(1)
    night.done(2)
    assert night.verdicts() == ["proven", "no_change passed_before"]


def test_a_second_night_carries_only_what_is_the_same_and_still_there(night):
    checks = [f"test -f {name}" for name in "abcde"]
    night.begin(*checks, commit=True)
    finish(night, *"abcde")
    night.git("reset", "-q", "--hard", "HEAD~1")
    tasks = night.read("tasks.yaml").replace("Task 2", "Other").replace("-f c", "-s c")
    said = night.start(tasks).stdout
    assert "title has changed: [2]" in said
    assert "check has changed: [3]" in said
    assert "no longer in the checkout: [5]" in said
    night.run("session", "end")
    night.git("reset", "-q", "--hard", "HEAD~1")
    assert "no longer in the checkout: [4]" in night.start(tasks).stdout
    assert [task["status"] for task in night.status()["tasks"]] == ["done"] + ["open"] * 4
