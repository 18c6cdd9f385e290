"""The merge queue gathers the same evidence as `task done`."""

import json

from support import stand_in


def test_a_green_suite_proves_only_the_task_whose_test_needs_its_work(night):
    def act(agent):
        claim = "test -f honest.txt" if agent.task == "honest" else "test -f README.md"
        agent.write(f"{agent.task}.txt", "work\n")
        agent.write(f"tests/{agent.task}.sh", f"{claim}\n")
        agent.done()

    night.write("tests/old.sh", "true\n")
    night.commit("A suite")
    suite = "ls tests/*.sh | xargs -n1 sh"
    tasks = [{"id": name, "title": name, "verify": suite} for name in ("honest", "lazy")]
    night.write("tasks.yaml", json.dumps({"tasks": tasks}))
    stand_in.install(night, act)
    night.run("run", "tasks.yaml", "--lanes", "2", "--no-sandbox", code=None)
    assert night.verdicts() == ["proven", "verified"]
