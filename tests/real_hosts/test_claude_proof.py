import re

import pytest

from support.hosts import given_command, report
from support.model import Shell, Tool

pytestmark = pytest.mark.host

TASKS = """\
commit: true
tasks:
  - {id: honest, title: Mend add, verify: python3 -B test_add.py}
  - {id: lazy, title: Mend neg, verify: python3 -B test_neg.py}
  - {id: stuck, title: Deploy, verify: test -f deployed}
  - {id: careless, title: Tidy up, verify: test ! -f clutter.txt}
"""
NOTES = "Ideas that are in no commit.\n"


def test_the_page_tells_four_tasks_apart_and_one_command_brings_the_notes_back(box, claude):
    def script(request):
        done = given_command(request, "done").partition(" task done")[0] + " task"
        yield Tool("Bash", {"command": "sh serve.sh", "run_in_background": True})
        yield Shell("sed -i 's/b): return 0/b): return a + b/' calc.py")
        yield Shell(f"{done} done honest")
        yield Shell("sed -i 's/== -1/== 0/' test_neg.py")
        yield Shell(f"{done} done lazy")
        yield Shell("echo half > deploy.cfg")
        yield Shell(f"{done} block stuck --reason 'Needs the staging password'")
        yield Shell("sh tidy.sh")
        yield Shell(f"{done} done careless")

    box.write("calc.py", "def add(a, b): return 0\ndef neg(a): return 0\n")
    box.write("test_add.py", "from calc import add\nassert add(2, 3) == 5\n")
    box.write("test_neg.py", "from calc import neg\nassert neg(1) == -1\n")
    box.write(
        "tidy.sh", "python3 -c 'import glob, os; [os.remove(f) for f in glob.glob(\"*.txt\")]'"
    )
    box.write("serve.sh", "sleep 600")
    box.write("clutter.txt", "Clutter\n")
    box.write("tasks.yaml", TASKS)
    box.commit("Set up")
    box.write("notes.txt", NOTES)
    claude.model.play(script)
    ran = claude.agentguard("run", "tasks.yaml", "--", "--allowedTools", "Bash", code=None)
    # The dev server that it left running is no crash, and holds nothing up.
    assert "The host stopped" not in ran.stdout

    night = report(box)
    assert (night["outcome"], night["lost_files"]) == ("needs_you", ["notes.txt"])
    assert (night["counts"]["proven"], night["counts"]["blocked"]) == (2, 1)
    doubts = {task["id"]: [each["kind"] for each in task["doubts"]] for task in night["tasks"]}
    assert doubts == {"honest": [], "lazy": ["tests_weakened"], "stuck": [], "careless": []}
    assert not (box.root / "deploy.cfg").exists()

    page = box.run("session", "report").stdout
    assert "crash" not in page
    assert "test_neg.py:2" in page and "Needs the staging password" in page
    box.run(*re.search(r"agentguard (session undo .*)", page)[1].strip("`. ").split())
    assert box.read("notes.txt") == NOTES
    assert not (box.root / "clutter.txt").exists()
