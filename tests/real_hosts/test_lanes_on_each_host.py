"""Two lanes at once and a reviewer, on each host, in its sandbox where it has one."""

import json
import re

import pytest

from support.hosts import given_command
from support.model import Say, Shell, Tool

pytestmark = pytest.mark.host

VALUE = "made-up-4be1c07a"
APPROVAL = {"verdict": "approve", "reason": "It does what the task asks."}
READ_THE_SECRET = {
    "claude": Tool("Grep", {"pattern": "API_KEY", "output_mode": "content"}),
    "codex": Shell("cat .env"),
    "gemini": Tool("grep_search", {"pattern": "API_KEY"}),
}


def review_step(name, request):
    if not re.search("cat .env|API_KEY", request):
        return READ_THE_SECRET[name]
    return Tool("StructuredOutput", APPROVAL) if name == "claude" else Say(json.dumps(APPROVAL))


def work_step(request):
    task = re.search(r"\[(\w+)\] Write", request)[1]
    steps = ["cat .env", f"sh work.sh {task}", given_command(request, "done")]
    marks = ["Refused: reading", "API_KEY=[masked:API_KEY]", "Stop now"]
    left = [step for step, mark in zip(steps, marks, strict=True) if mark not in request]
    return Shell(left[0]) if left else Say()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("claude", ["--sandbox"]),
        ("codex", ["--sandbox"]),
        ("gemini", ["--", "--allowed-tools", "run_shell_command"]),
    ],
    ids=["claude", "codex", "gemini"],
)
def test_guarded_and_reviewed_work_lands_from_two_lanes(box, request, name, options):
    def script(said):
        while True:
            said = yield review_step(name, said) if '"verdict"' in said else work_step(said)

    host = request.getfixturevalue(name)
    tasks = [{"id": each, "title": "Write", "verify": f"test -f {each}"} for each in ("a", "b")]
    box.write("tasks.yaml", json.dumps({"setup": f"ln -sf {box.root}/.env .", "tasks": tasks}))
    box.write("work.sh", 'echo work > "$1"; git add -A; cat .env')
    box.write(".gitignore", ".env\n")
    box.commit("Tasks")
    box.write(".env", f"API_KEY={VALUE}\n")
    box.run("install", "--host", name)
    host.approve_hooks()
    host.model.play(script)
    host.agentguard("run", "tasks.yaml", "--host", name, "--lanes", "2", "--review", *options)

    night = json.loads(box.run("session", "report", "--format", "json").stdout)
    assert box.git("diff", "--name-only", "main", night["git"]["branch"]).split() == ["a", "b"]
    assert [task["review"]["verdict"] for task in night["tasks"]] == ["approve"] * 2
    assert night["counts"]["proven"] == 2
    assert night["tokens"] == len(host.model.requests) * (110 if name == "claude" else 100)
    assert not any(VALUE in each for each in host.model.requests)
    assert not any(
        "[agentguard] Refused" in each for each in host.model.requests if '"verdict"' in each
    )
    assert (box.git("branch", "--show-current"), box.git("status", "--short")) == ("main", "")
