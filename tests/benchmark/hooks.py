"""Times the real hook process, interleaved with a bare interpreter.

Run it with the Python of a regular install; an editable one adds a whole interpreter start:

    python tests/benchmark/hooks.py [--rounds N] ['OTHER HOOK COMMAND' ...]

The other commands get the same payload for an ordinary shell command, and a temporary HOME.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.sandbox import AGENTGUARD, BYSTANDER, Sandbox

CONFIG = """\
secrets: {files: ["*.tfvars"]}
packages: {banned: [moment, "pypi:pycrypto"]}
rules: [{command: terraform apply}]
"""
ORDINARY = "git status --short && pytest -q tests/test_app.py 2>&1 | tail -20"
HOOK = [AGENTGUARD, "hook"]


class Case:
    def __init__(self, name, box, command, payload=None, before=None, expect=""):
        self.name, self.box, self.command, self.before = name, box, command, before
        self.stdin, self.expect = json.dumps(payload or {}), expect
        self.seconds = []

    def run(self):
        if self.before:
            self.box.hook(self.before)
        started = time.perf_counter()
        said = self.box.call(self.command, stdin=self.stdin, timeout=None).stdout
        self.seconds.append(time.perf_counter() - started)
        assert self.expect is None or (self.expect in said if self.expect else not said), said

    def megabytes(self):
        """From a small parent, since a child's peak starts at the size of the one that forked."""
        measure = (
            "import os, sys; pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ); "
            "print(os.wait4(pid, 0)[2].ru_maxrss, file=sys.stderr)"
        )
        command = [sys.executable, "-S", "-c", measure, *self.command]
        peak = int(self.box.call(command, stdin=self.stdin).stderr.split()[-1])
        return peak / (2**20 if sys.platform == "darwin" else 2**10)


def project(base, tasks, events=0, past_sessions=0):
    box = Sandbox(tempfile.mkdtemp(dir=base))
    box.env["PATH"] = os.environ["PATH"]
    box.write(".agentguard.yaml", CONFIG)
    box.start("".join(f"- Do the task numbered {number}\n" for number in range(tasks)))
    (folder,) = box.root.glob(".agentguard/sessions/*")
    for number in range(past_sessions):
        shutil.copytree(folder, folder.with_name(f"20200101-{number:06}"))
    with (folder / "journal.jsonl").open("a") as journal:
        journal.write(f'{{"format": 1, "at": {time.time()}, "event": "active"}}\n' * events)
    return box


def shell_call(box, command=ORDINARY):
    return box.payload("PreToolUse-Bash", tool_input={"command": command})


def stop(name, box):
    return Case(name, box, HOOK, box.payload("Stop-first"), "UserPromptSubmit", "Not finished")


def cases(base, others):
    box, old = project(base, 100), project(base, 100, events=100_000, past_sessions=1000)
    heredoc = "cat > big.txt <<E\n" + "a line of text\n" * 35_000 + "E"
    chain = " && ".join(f"cp src/{number}.py out/{number}.py" for number in range(2000))
    return [
        Case("python -c pass", box, [sys.executable, "-c", "pass"]),
        Case("Shell command", box, HOOK, shell_call(box)),
        *(
            Case(Path(each.split()[0]).name, box, shlex.split(each), shell_call(box), expect=None)
            for each in others
        ),
        Case(
            "File read",
            box,
            HOOK,
            box.payload("PreToolUse-Read", tool_input={"file_path": "README.md"}),
        ),
        Case("After a shell command", box, HOOK, box.payload("PostToolUse-Bash")),
        Case("A bystander's stop", box, HOOK, box.payload("Stop-first", conversation=BYSTANDER)),
        stop("Stop gate", box),
        Case(
            "Status line", box, [AGENTGUARD, "status-line"], {"cwd": str(box.root)}, expect="0/100"
        ),
        Case("Brief", box, HOOK, box.payload("SessionStart-compact"), expect="Next steps"),
        Case("Shell command, long history", old, HOOK, shell_call(old)),
        stop("Stop gate, long history", old),
        stop("Stop gate, 1,000 tasks", project(base, 1000)),
        stop("Stop gate, 10,000 tasks", project(base, 10_000)),
        Case("A 500 kB heredoc", box, HOOK, shell_call(box, heredoc)),
        Case("A chain of 2,000 commands", box, HOOK, shell_call(box, chain)),
        Case(
            "Report on 100,000 events", old, [AGENTGUARD, "session", "report"], expect="100 tasks"
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", metavar="COMMAND")
    parser.add_argument("--rounds", type=int, default=31)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as base:
        timed = cases(base, arguments.others)
        for _ in range(arguments.rounds + 1):
            for case in timed:
                case.run()
        print("| Case | Median ms | Times bare Python | Peak MB |\n|---|--:|--:|--:|")
        bare = statistics.median(timed[0].seconds[1:])
        for case in timed:
            median = statistics.median(case.seconds[1:])
            print(
                f"| {case.name} | {median * 1000:,.0f} | {median / bare:.1f} "
                f"| {case.megabytes():.0f} |"
            )


if __name__ == "__main__":
    main()
