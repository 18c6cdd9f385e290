"""Which time and which commits are the night's, and whose."""

from pytest import approx


def subjects(report):
    own = [[commit["subject"] for commit in task["commits"]] for task in report["tasks"]]
    return own, [commit["subject"] for commit in report["git"]["other_commits"]]


def test_each_task_has_its_time_attempts_and_commits(night):
    night.start([{"title": "Parser", "verify": "test -f parser.py && echo 3 passed"}, "Docs", "X"])
    night.work(10)
    night.task("done", "1", code=1)
    night.commit("Parse", "parser.py", lines=7)
    night.task("done", "1")
    night.wait(30)
    night.work(10)
    night.commit("Document", "docs.md", lines=2)
    night.task("done", "2")

    report = night.report()
    parser, docs, _ = report["tasks"]
    assert (parser["attempts"], parser["lines_added"]) == (2, 7)
    assert parser["last_check"]["output"].strip() == "3 passed"
    assert subjects(report) == ([["Parse"], ["Document"], []], [])
    assert [parser["seconds"], docs["seconds"]] == approx([600, 300], abs=60)
    assert [gap["seconds"] for gap in report["silent_gaps"]] == approx([2100], abs=60)
    assert report["situation"] == "working"
    night.wait(120)
    assert night.report()["situation"] == "silent"


def test_rebased_commits_stay_with_their_task_and_count_once(night):
    night.start(["One", "Two"])
    night.commit("Work", "a.txt")
    night.task("done", "1")
    night.work(1)
    night.git("rebase", "--force-rebase", "HEAD~1")
    night.task("done", "2")
    night.commit("Tidy up", "b.txt")
    night.box.hook("Stop-first")
    night.commit("Mine, a moment later", "c.txt")
    assert subjects(night.report()) == ([["Work"], []], ["Tidy up"])


def test_the_users_commits_after_a_stall_are_not_the_nights(night):
    night.start([{"title": "One", "verify": "test -f c.txt"}, "Two"])
    night.commit("Half of it", "a.txt")
    night.stall()
    night.commit("Mine", "b.txt", lines=50)
    night.wait(8 * 60)
    night.box.run("session", "check")
    report = night.report()
    assert report["seconds"] < 600
    assert subjects(report) == ([[], []], ["Half of it"])
    assert (report["git"]["commit_count"], report["git"]["lines_added"]) == (1, 1)

    night.box.run("session", "pause")
    night.box.run("session", "resume")
    night.box.hook("UserPromptSubmit")
    night.work(5)
    night.commit("The rest", "c.txt")
    night.task("done", "1")
    night.box.run("session", "end")
    night.wait(seconds=2)
    night.commit("Mine too", "d.txt")
    assert subjects(night.report()) == ([["Half of it", "The rest"], []], [])
