"""Work that is rejected or shelved, and what the task's next agent gets."""

import pytest

from support import stand_in


def changelog(*entries):
    return "# Changes\n\n" + "".join(f"- {each}\n" for each in entries) + "\n## 1.0\n"


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_rejected_task_is_taken_out_or_left_to_its_next_agent(box, night, has_ended):
    box.write(".gitattributes", "CHANGELOG.md merge=union\nsettings.txt merge=ours\n")
    box.git("config", "merge.ours.driver", "true")
    box.write("CHANGELOG.md", changelog())
    box.write("settings.txt", "a = 0\nb = 0\nc = 0\n")
    box.commit("Files")
    night.start("[one, two, three]" if has_ended else "[one, two, three, four]", commit=True)
    night.done("1", {"CHANGELOG.md": changelog(1), "settings.txt": "a = 1\nb = 0\nc = 0\n"})
    night.done("2", {"CHANGELOG.md": changelog(2, 1), "settings.txt": "a = 1\nb = 2\nc = 0\n"})
    night.done("3", {"CHANGELOG.md": changelog(3, 2, 1), "settings.txt": "a = 1\nb = 3\nc = 0\n"})

    box.run("task", "reject", "1", "Keep a at zero")
    assert box.read("CHANGELOG.md") == changelog(3, 2)
    assert box.read("settings.txt") == "a = 0\nb = 3\nc = 0\n"
    assert "rejected already" in box.run("task", "reject", "1", "Keep a at zero").stdout
    files = night.files()
    assert "[3] three" in box.run("task", "undo", "2", code=1).stderr
    assert "[3] three" in box.run("task", "reject", "2", "Not in the changelog").stdout
    assert night.files() == files and night.git_status() == ["?? tasks.yaml"]

    if has_ended:
        heard = box.start(box.read("tasks.yaml")).stdout
    else:
        heard = str(box.hook("PostToolUse-Bash"))
    assert night.statuses()[:3] == ["open", "open", "done"]
    assert "Keep a at zero" in heard
    assert "+a = 1" in box.run("task", "diff", "1").stdout
    heard += night.done("1", {"one.txt": "another way\n"})
    assert night.committed() == ["one.txt"]
    assert "Not in the changelog" in heard and "Take its work out first" in heard
    assert "+b = 2" in box.run("task", "diff", "2").stdout
    night.done("2", {"CHANGELOG.md": changelog(3)})
    assert night.committed() == ["CHANGELOG.md"]


def test_rejected_half_done_work_does_not_come_back_by_itself(box, night):
    night.start("[one]", commit=True)
    box.write("half.py", "half\n")
    box.run("task", "block", "1", "--reason", "Is this the way?")
    box.run("task", "reject", "1", "No")
    night.done("1")
    assert not (box.root / "half.py").exists()


@pytest.mark.parametrize("second_night", [False, True])
def test_the_agent_goes_on_from_shelved_work(box, night, second_night):
    def act(agent):
        if not agent.times("launch"):
            agent.shell("echo first half > one.py")
            agent.block("Which database?")
        else:
            agent.shell("echo second half >> one.py")
            agent.done()

    box.write("tasks.yaml", "{commit: true, tasks: [one]}")
    stand_in.install(box, act)
    box.run("run", "tasks.yaml", "--no-sandbox", code=3)
    assert not (box.root / "one.py").exists()
    box.write("morning.txt", "the user's\n")
    if second_night:
        box.run("run", "tasks.yaml", "--no-sandbox")
    else:
        box.run("task", "answer", "1", "SQLite")
        box.run("run")
    assert night.committed() == ["one.py"]
    assert box.git("show", "HEAD:one.py") == "first half\nsecond half"


def test_answered_work_is_back_when_the_agent_comes_to_its_task(box, night):
    night.start("[one, two]", commit=True)
    box.write("one.py", "first half\n")
    box.run("task", "block", "1", "--reason", "Which database?")
    box.run("task", "answer", "1", "SQLite")
    assert "one.py" in night.done("2", {"two.py": "two\n"})
    assert night.committed() == ["two.py"]
    assert "back already" in box.run("task", "redo", "1").stdout
    night.done("1", {"rest.py": "second half\n"})
    assert night.committed() == ["one.py", "rest.py"]
