"""The supervisor's own CPU time for each task and each final check, in a short list and a long one.

    python tests/benchmark/supervisor.py [--tasks N ...]

The last 20 tasks are worked by a stand-in host, and the others are ticked. All have a check.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import stand_in
from support.sandbox import Sandbox

WORKED = 20


def instant(agent):
    import atexit
    import os

    import psutil

    atexit.register(lambda: agent.log(host=sum(os.times()[:4])))
    while True:
        agent.log(supervisor=sum(psutil.Process(agent.supervisor).cpu_times()[:4]))
        agent.write(f"{agent.task}.txt", "work\n")
        if not (agent.done() and "Next:" in agent.said):
            return


def row(base, size, *options):
    box = Sandbox(tempfile.mkdtemp(dir=base))
    tasks = [
        {"title": f"Job {n}", "verify": f"true {n}", "done": True} for n in range(size - WORKED)
    ]
    for number in range(size - WORKED + 1, size + 1):
        tasks.append({"title": f"Job {number}", "verify": f"test -f {number}.txt"})
    box.write("tasks.yaml", json.dumps(tasks))
    box.commit("Plan")
    stand_in.install(box, instant)
    box.run("run", "tasks.yaml", *options, timeout=None)
    assert box.status()["counts"]["proven"] == WORKED

    heard = stand_in.heard(box)
    marks = [each["supervisor"] for each in heard if "supervisor" in each]
    hosts = [each["host"] for each in heard if "host" in each][:-1]  # Those that it had waited for.
    for_a_task = (marks[-1] - marks[0] - sum(hosts)) / (WORKED - 1)
    (evidence,) = box.root.glob(".agentguard/sessions/*/evidence.jsonl")
    runs = [json.loads(line).get("run") for line in evidence.read_text().splitlines()]
    final = [run["at"] for run in runs if run and run["role"] == "final"]
    for_a_check = (final[-1] - final[0]) / (len(final) - 1)
    own = sum(run["command"] == tasks[-1]["verify"] for run in filter(None, runs))
    cells = (
        " ".join(options),
        f"{size:,}",
        f"{for_a_task * 1000:.0f}",
        f"{for_a_check * 1000:.1f}",
    )
    print(f"| {' | '.join(cells)} | {own} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[20, 2000])
    print("| Night | Tasks | CPU ms a task | Final pass, ms a check | Runs of a task's check |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as base:
        for options in (["--commit"], ["--lanes", "1"]):
            for size in parser.parse_args().tasks:
                row(base, size, *options)


if __name__ == "__main__":
    main()
