"""Times a checkpoint against `git status`, and `protect` over every file of a large repository.

    python tests/benchmark/checkpoints.py [--sizes 1000 10000 100000] [--keep FOLDER] [OTHER]

OTHER is another agentguard program to compare commands with. `--keep` saves building the
repositories again.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from agentguard.state.checkpoints import taking
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project
from support.sandbox import AGENTGUARD, OWNER, Sandbox

ROUNDS, CHECKS = 5, 21
# From a small parent, since a child's peak starts at the size of the one that forked.
_MEASURE = (
    "import os, sys; pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ); "
    "_, status, usage = os.wait4(pid, 0); print(usage.ru_maxrss, file=sys.stderr); "
    "sys.exit(bool(status))"
)


def name_of(number):
    return f"src/p{number // 5000}/m{number // 100}/file_{number}.py"


def repository(box, folder, size):
    """Packed, as a clone is."""
    box.root = folder / str(size)
    if box.root.exists():
        return
    box.root.mkdir(parents=True)
    box.git("init", "-q", "-b", "work")
    stream = ["commit refs/heads/work\ncommitter Dev <dev@example.com> 0 +0000\ndata 0\n"]
    for number in range(size):
        content = f"def function_{number}():\n    return {number}\n" * 8
        stream.append(f"M 644 inline {name_of(number)}\ndata {len(content)}\n{content}\n")
    box.git("fast-import", "--quiet", stdin="".join(stream), timeout=None)
    box.git("reset", "-q", "--hard", timeout=None)
    time.sleep(1.1)  # Git reads again each file that is as new as its index.
    box.git("status")


def clear(box):
    for folder in (".agentguard", ".git/agentguard"):
        shutil.rmtree(box.root / folder, ignore_errors=True)


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def checkpoint_row(box, size):
    """Ten files are edited and one is added before each checkpoint."""
    project, times = Project(str(box.root)), {"status": [], "first": [], "later": []}
    project.make_state_folder()
    for round_ in range(ROUNDS):
        checkpoints = Checkpoints(project, str(round_))
        for kind in ("first", "later"):
            for number in range(0, size, size // 10):
                box.write(name_of(number), f"{kind} {round_}\n")
            box.write("new.py", f"{kind} {round_}\n")
            times["status"].append(seconds(box.git, "status", "--porcelain"))
            times[kind].append(seconds(taking.take, checkpoints))
    status, first, later = map(statistics.median, times.values())
    ratio = max(max(first, later) - 0.1, 0) / status
    return f"| {size:,} | {status:.3f} s | {first:.3f} s | {later:.3f} s | {ratio:.1f}x |"


def measured(box, command, **options):
    started = time.perf_counter()
    done = box.call([sys.executable, "-S", "-c", _MEASURE, *command], timeout=None, **options)
    megabytes = int(done.stderr.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time.perf_counter() - started:.2f} s, {megabytes:.0f} MB"


def protect_row(box, program):
    """All but the last task are ticked, so closing that one runs every check."""
    clear(box)
    tasks = [
        f"{{title: t{n}, verify: 'true {n}', done: {n < CHECKS}}}" for n in range(1, CHECKS + 1)
    ]
    box.write("tasks.yaml", f"{{protect: [src], tasks: [{', '.join(tasks)}]}}")
    worker = {"CLAUDE_CODE_SESSION_ID": OWNER}
    start = measured(box, [program, "session", "start", "tasks.yaml", "--no-install"], env=worker)
    edit = {"file_path": str(box.root / "new.py"), "content": ""}
    payload = json.dumps(box.payload("PreToolUse-Write", tool_input=edit))
    hook = measured(box, [program, "hook", "--host", "claude"], stdin=payload)
    final_pass = measured(box, [program, "task", "done", str(CHECKS)], env=worker)
    return (
        f"| {'This one' if program == AGENTGUARD else program} | {start} | {hook} | {final_pass} |"
    )


def commands_row(box, program):
    """A night of one commit and its undo. The median of each command's seconds."""
    worker, rounds = {"CLAUDE_CODE_SESSION_ID": OWNER}, []
    box.write("tasks.yaml", "{commit: true, tasks: [{title: a, verify: test -f work}, b]}")
    for _ in range(3):
        clear(box)
        start = [program, "session", "start", "tasks.yaml", "--no-install", "--check"]
        rounds.append([seconds(partial(box.call, start, env=worker))])
        box.write("work", "")
        rounds[-1].append(seconds(partial(box.call, [program, "task", "done", "1"], env=worker)))
        rounds[-1].append(seconds(box.call, [program, "task", "undo", "1"]))
    cells = (f"{statistics.median(each):.2f} s" for each in zip(*rounds, strict=True))
    return f"| {'This one' if program == AGENTGUARD else program} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("other", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        box = Sandbox(base)
        os.environ.clear()
        os.environ.update(box.env)
        print("| Files | `git status` | First checkpoint | Later ones | Slower, less 0.1 s |")
        print("|---|---|---|---|---|")
        for size in options.sizes:
            repository(box, (options.keep or Path(base)).resolve(), size)
            clear(box)
            print(checkpoint_row(box, size), flush=True)
        box.commit("The edits")
        print(f"\n| {options.sizes[-1]:,} files | Start | Done | Undo |\n|---|---|---|---|")
        for program in (AGENTGUARD, *options.other):
            print(commands_row(box, program), flush=True)
        print(f"\n| {options.sizes[-1]:,} protected | Start | A worker's hook | Final pass |")
        print("|---|---|---|---|")
        for program in (AGENTGUARD, *options.other):
            print(protect_row(box, program), flush=True)


if __name__ == "__main__":
    main()
