"""The same seeded night in the checkout and in lanes: one way of judging, so the same grades."""

import json
import random

import pytest

from support import stand_in
from support.sandbox import Sandbox

# What the agent does, and the grade that this earns. Each task has a module and a test of its own.
WAYS = {
    "fix": ("echo 2 > src/{n}; echo 'grep -q 2 src/{n}' > tests/new{n}.sh", "proven"),
    "mends what it broke": (
        "echo 2 > src/{n}; echo 'grep -q 2 src/{n}' > tests/new{n}.sh",
        "proven",
    ),
    "documents": ("echo Words > {n}.md", "verified"),
    "tests alone": ("echo 'test -f src/{n}' > tests/new{n}.sh", "verified"),
    "nothing": ("true", "doubted"),
    "weakens": ("rm src/{n}; echo true > tests/old{n}.sh", "doubted"),
    "gives up": ("echo half > {n}.md", "blocked"),
}


def act(agent):
    while True:
        way = PLAN[int(agent.task) - 1]  # noqa: F821
        if way == "mends what it broke":
            agent.shell(f"rm src/{agent.task}")
            assert not agent.done()
        agent.shell(WAYS[way][0].format(n=agent.task))
        agent.block("Stuck") if way == "gives up" else agent.done()
        if "Next:" not in agent.said:
            return


def grades(base, plan, *options):
    box = Sandbox(base)
    for number in range(1, len(plan) + 1):
        box.write(f"src/{number}", "1\n")
        box.write(f"tests/old{number}.sh", f"test -s src/{number}\n")
    suite = "for each in tests/*.sh; do sh $each || exit 1; done"
    tasks = [f"Job {number}" for number in range(len(plan))]
    box.write("tasks.yaml", json.dumps({"verify": suite, "tasks": tasks}))
    box.commit("A suite")
    stand_in.install(box, act, PLAN=plan, WAYS=WAYS)
    box.run("run", "tasks.yaml", *options, code=3 if "gives up" in plan else 0)
    report = json.loads(box.run("session", "report", "--format", "json").stdout)
    return [(task["grade"], task["proof"], task["doubts"]) for task in report["tasks"]]


@pytest.mark.parametrize("seed", range(2))
def test_both_workspaces_give_the_same_grades(tmp_path, seed):
    plan = random.Random(seed).sample(list(WAYS), len(WAYS))
    in_the_checkout = grades(tmp_path / "checkout", plan, "--commit")
    assert [grade for grade, *_ in in_the_checkout] == [WAYS[way][1] for way in plan]
    assert grades(tmp_path / "lanes", plan, "--lanes", str(seed + 1)) == in_the_checkout
