"""What was done stays done, up to the files that the user will find, and into the next night."""

import shutil
import sys


def test_a_block_runs_the_pass_and_the_lists_check_holds_nothing_beside_it(night):
    night.begin("test -f a", "test -f b", None, verify="false")
    night.finish("a", "b")
    assert night.verdicts() == ["verified", "verified", "untouched"]
    (night.root / "a").unlink()
    assert "Reopened" in night.block(3)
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
    night.write("late", "The agent's edit")
    night.hook("Stop-first")
    assert night.verdicts() == ["verified", "verified", "blocked"]


def test_a_final_check_runs_only_at_the_end_and_sends_the_last_task_back(night):
    night.begin("test -f a", None, final='printf x >> "$HOME/runs"; test -f whole')
    night.finish("a")
    assert not (night.home / "runs").exists()
    night.write("b", "")
    assert "Task 2 is open again" in night.done(2, code=1)
    night.write("whole", "")
    assert "complete" in night.done(2)
    assert night.verdicts() == ["proven", "claimed"]


def test_what_a_fresh_clone_would_lack_is_a_doubt_and_reopens_nothing(night):
    night.write(".gitignore", "local/\nnode_modules/\n")
    night.write("node_modules/left/index.js", "broken\n")
    night.write("node_modules/left/package.json", "{}\n")
    night.commit("Ignore")
    night.write("helper.sh", "test -f a\n")  # The user's, and in no commit.
    checks = ("sh helper.sh", "test -f local/b", "git log -1 && test -f c")
    night.begin(*checks, "grep -q mended node_modules/left/index.js", commit=True)
    night.write("a", "")
    night.done(1)
    night.write("local/b", "")
    night.write("b", "")
    night.done(2)
    night.write("c", "")
    night.done(3)
    night.write("node_modules/left/index.js", "mended\n")
    night.write("d", "")
    assert "complete" in night.done(4)
    assert night.verdicts() == ["ignored_files", "ignored_files", "proven", "ignored_files"]


def test_no_proof_outlasts_an_undo_or_a_revert(night):
    night.begin("test -f a", "test -f a -a -f b", "test -f c", commit=True)
    night.finish(*"abc")
    night.hook("Stop-first")
    night.git("revert", "--no-edit", "HEAD")
    assert night.verdicts()[2] == "work_gone"
    night.run("task", "undo", "1")
    assert "proven" not in night.verdicts()


def test_no_proof_outlasts_an_agent_that_breaks_the_work_and_crashes(night):
    night.begin("test -f a")
    night.finish("a")
    assert night.verdicts() == ["proven"]
    (night.root / "a").unlink()
    night.hook("PostToolUse-Bash")
    assert night.verdicts() != ["proven"]
    night.write("a", "a\nMended by the user\n")
    night.run("session", "check")
    assert night.verdicts() == ["proven"]


def test_a_check_on_another_branch_reopens_nothing(night):
    night.begin("test -f a", commit=True)
    night.finish("a")
    night.hook("Stop-first")
    night.git("switch", "-q", "-c", "older", "HEAD~1")
    night.run("session", "check")
    assert (night.status()["outcome"], night.verdicts()) == ("complete", ["proven"])


def test_without_git_a_baseline_and_a_pass_in_place_prove(night):
    shutil.rmtree(night.root / ".git")
    night.begin("add", "test -f README.md", check=True)
    night.mend("add")
    night.done(1)
    night.done(2)
    assert night.verdicts() == ["proven", "verified"]


def test_the_workers_wrap_up_voids_the_pass_and_the_users_edits_do_not(night):
    night.begin("test -f a -a ! -f mine")
    night.finish("a")
    night.write("late", "")
    night.hook("PostToolUse-Bash")
    assert "late" in night.hook("Stop-first")["systemMessage"]
    assert night.verdicts() == ["verified"]
    night.run("session", "check")
    night.write("mine", "")
    night.hook("Stop-second")
    assert night.verdicts() == ["proven"]
    night.run("session", "check", code=1)
    assert night.verdicts() == ["check_fails"]  # In an ended session it could not be closed again.


def test_the_supervisors_pass_brings_a_broken_night_back_to_life(night):
    night.begin("test -f a", "test -f b")
    night.finish("a", "b")
    (night.root / "a").unlink()
    night.hook("PostToolUse-Bash")
    script = (
        "import os, sys; from agentguard.state.project import Project\n"
        "from agentguard.orchestrator.acceptance import by_caller, final_pass\n"
        "with by_caller.own_workspace(Project(os.getcwd()), sys.argv[1], print) as place:\n"
        "    final_pass.FinalPass(place, place.runner).run(may_revive=True)"
    )
    night.call([sys.executable, "-c", script, night.status()["id"]])
    assert (night.status()["state"], night.verdicts()) == ("running", ["started", "proven"])


def test_a_git_hook_that_rewrites_the_last_commit_is_checked_too(night):
    night.write(".git/hooks/pre-commit", "#!/bin/sh\necho other > a; git add a\n").chmod(0o755)
    night.begin("grep -qx a a", commit=True)
    night.write("a", "a\n")
    assert "once more" in night.done(1, code=1)


def test_half_done_work_counts_on_the_second_night_and_a_checks_output_never(night):
    checks = ("echo ran >> output; test -f a -a -f b", "true")
    night.begin(*checks, check=True)
    night.write("a", "")
    night.run("session", "end")
    night.begin(*checks, check=True)
    night.write("b", "")
    night.done(1)
    night.done(2)
    assert night.verdicts() == ["proven", "no_change"]


def test_a_second_night_carries_only_what_is_the_same_and_still_there(night):
    checks = [f"test -f {name}" for name in "abcde"]
    night.begin(*checks, commit=True)
    night.finish(*"abcde")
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
