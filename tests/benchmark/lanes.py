"""Times lanes: the supervisor's own cost with a stand-in host, or a night against ralphy's.

python tests/benchmark/lanes.py [--tasks N ...] [--lanes N ...]
python tests/benchmark/lanes.py --ralphy PATH/dist/ralphy-linux-x64
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import stand_in
from support.hosts import Claude, given_command
from support.model import Shell
from support.sandbox import AGENTGUARD, Sandbox

SECONDS_FOR_AN_ANSWER = 2
# Runs the supervisor, and then says what it used itself. Its hosts report their own share.
_MEASURED = """
import atexit, json, os, resource, sys
from agentguard.__main__ import main
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
atexit.register(lambda: print(json.dumps([*os.times()[:4], peak()]), file=sys.stderr))
main()
"""


def instant(agent):
    import atexit
    import os

    atexit.register(lambda: agent.log(cpu=sum(os.times()[:4])))
    agent.write(f"{agent.task}.txt", "work\n")
    agent.done()


def own_cost(base, tasks, lanes):
    box = Sandbox(tempfile.mkdtemp(dir=base))
    listed = [{"title": f"Job {n}", "verify": f"test -f {n}.txt"} for n in range(1, tasks + 1)]
    box.write("tasks.yaml", json.dumps(listed))
    stand_in.install(box, instant)
    started = time.perf_counter()
    command = [sys.executable, "-c", _MEASURED, "run", "tasks.yaml", "--lanes", str(lanes)]
    *seconds, peak = json.loads(box.call(command, timeout=None).stderr.splitlines()[-1])
    wall = time.perf_counter() - started
    assert box.status()["counts"]["proven"] == tasks
    own = sum(seconds) - sum(entry.get("cpu", 0) for entry in stand_in.heard(box))
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    cells = (tasks, lanes, f"{own / tasks * 1000:.0f}", f"{wall / tasks * 1000:.0f}")
    print(f"| {' | '.join(map(str, cells))} | {megabytes:.0f} |", flush=True)


def race(base, name, command):
    """Eight tasks. For each, the model writes a file, records it as its prompt asks, and stops."""
    box = Sandbox(tempfile.mkdtemp(dir=base))
    claude, is_ours = Claude(box), command[0] == AGENTGUARD
    box.write("PRD.md", "".join(f"- [ ] Write file-{number}\n" for number in range(1, 9)))
    box.commit("Plan")

    def script(task, request):
        yield Shell(f"echo work > {task}.txt")
        commit = f"git add {task}.txt && git commit -qm {task}"
        yield Shell(given_command(request, "done") if is_ours else commit)

    def task_of(request):
        return re.search(r"(?i)task\W+(?:\d+\] )?Write (file-\d)", request)[1]

    claude.model.play_by_task(script, task_of, SECONDS_FOR_AN_ANSWER)
    # Ralphy skips the host's permissions, which Claude Code does not let root do.
    as_a_user = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)
    started = time.perf_counter()
    box.call([*claude.network.enter, *as_a_user, *command], timeout=600)
    seconds = time.perf_counter() - started
    claude.close()
    branch = f"agentguard/{box.status()['id']}" if is_ours else "HEAD"
    files = box.git("ls-tree", "--name-only", branch).count("file-")
    print(f"| {name} | {seconds:.1f} | {files} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--lanes", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("--ralphy", metavar="PROGRAM", type=os.path.abspath)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        if ralphy := arguments.ralphy:
            print("| Night | Seconds | Tasks committed |\n|---|--:|--:|")
            ours = [AGENTGUARD, "run", "PRD.md", "--lanes", "4", "--", "--allowedTools", "Bash"]
            parallel = ["--parallel", "--max-parallel", "4"]
            race(base, "agentguard, 4 lanes", ours)
            race(base, "ralphy, serial", [ralphy, "--prd", "PRD.md"])
            race(base, "ralphy, 4 in parallel", [ralphy, "--prd", "PRD.md", *parallel])
            return
        print("| Tasks | Lanes | Own CPU ms a task | Wall ms a task | Peak MB |")
        print("|--:|--:|--:|--:|--:|")
        for tasks in arguments.tasks:
            for lanes in arguments.lanes:
                own_cost(base, tasks, lanes)


if __name__ == "__main__":
    main()
