"""Times a night in lanes against ralphy's, in the real Claude Code with a scripted model.

python tests/benchmark/lanes.py --ralphy PATH/dist/ralphy-linux-x64
"""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.hosts import Claude, given_command
from support.model import Shell
from support.sandbox import AGENTGUARD, Sandbox

SECONDS_FOR_AN_ANSWER = 2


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
    parser.add_argument("--ralphy", metavar="PROGRAM", type=os.path.abspath)
    ralphy = parser.parse_args().ralphy
    with tempfile.TemporaryDirectory() as base:
        print("| Night | Seconds | Tasks committed |\n|---|--:|--:|")
        ours = [AGENTGUARD, "run", "PRD.md", "--lanes", "4", "--", "--allowedTools", "Bash"]
        race(base, "agentguard, 4 lanes", ours)
        if ralphy:
            parallel = ["--parallel", "--max-parallel", "4"]
            race(base, "ralphy, serial", [ralphy, "--prd", "PRD.md"])
            race(base, "ralphy, 4 in parallel", [ralphy, "--prd", "PRD.md", *parallel])


if __name__ == "__main__":
    main()
