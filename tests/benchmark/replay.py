"""Replays five real commits of a project as the README's night, through the real Claude Code.

python tests/benchmark/replay.py CLONE ... [--lanes N ...] [--agentguard PROGRAM] [--keep FOLDER]

A clone is of hynek/stamina or of unjs/ufo. Lanes 0 is the checkout. One task is blocked half-way,
answered, and finished by a second `run`, and one has a check that outlasts the command timeout.
The model is scripted. Installing and `setup` need the package registries, but nothing needs GitHub:
stamina's pre-commit hooks are declared as local ones. ufo has no hooks, so husky and commitlint
are added.
"""

import argparse
import json
import os
import re
import shlex
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.hosts import Claude, given_command
from support.model import Tool
from support.sandbox import AGENTGUARD, Sandbox
from support.toolchains import provide

COMMAND_TIMEOUT = 20
CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT")
PRE_COMMIT = """\
repos:
  - repo: local
    hooks:
      - {id: ruff-check, name: ruff check, entry: ruff check --fix --exit-non-zero-on-fix,
         language: python, types: [python], additional_dependencies: [ruff==0.14.3]}
      - {id: ruff-format, name: ruff format, entry: ruff format,
         language: python, types: [python], additional_dependencies: [ruff==0.14.3]}
"""
# A commit's change to some files, merged into what they hold now.
APPLY = """\
commit=$1; shift
for file in $(git diff --name-only "$commit^" "$commit" -- "$@" ':!.pre-commit-config.yaml'); do
    git show "$commit^:$file" > "$TMPDIR/$commit.old" 2>/dev/null
    git show "$commit:$file" > "$TMPDIR/$commit.new"
    touch "$file" && git merge-file --union "$file" "$TMPDIR/$commit.old" "$TMPDIR/$commit.new"
done
"""


@dataclass
class Replay:
    base: str
    tasks: dict  # Each commit's title.
    needs: dict
    blocked: str
    slow: tuple  # A commit, and its own check.
    tools: tuple
    files: dict
    install: str
    setup: str
    verify: str


REPLAYS = (
    Replay(
        base="d41d642",
        tasks={
            "e2c9b1e": "Let retry decorate generator functions",
            "9eb211c": "Stop retrying when attempts or timeout is zero",
            "4bab59d": "Make the default base of the backoff an integer",
            "10012a6": "Mend the off-by-one error in next_wait",
            "5a62ed2": "Say that asend and athrow are provisional",
        },
        needs={"5a62ed2": ["e2c9b1e"], "10012a6": ["e2c9b1e"]},
        blocked="10012a6",
        slow=("4bab59d", "uv run pytest -q tests/test_sync.py"),
        tools=("uv", "pre-commit"),
        files={".pre-commit-config.yaml": PRE_COMMIT},
        install="uv sync && pre-commit install --install-hooks",
        setup="uv sync",
        verify="uv run pytest -q",
    ),
    Replay(
        base="e383832",
        tasks={
            "4d024df": "Parse a query into an object without a prototype",
            "7959de5": "Let parseFilename be called without options",
            "3c4b43d": "Add a way to filter a query",
            "31ea74c": "Make that object in the plain way",
            "eb29945": "Match a base only as a whole segment",
        },
        needs={"31ea74c": ["4d024df"]},
        blocked="7959de5",
        slow=("eb29945", "pnpm vitest run test/base"),
        tools=("pnpm",),
        files={
            ".husky/commit-msg": 'pnpm exec commitlint --edit "$1"\n',
            ".commitlintrc.json": '{ "extends": ["@commitlint/config-conventional"] }\n',
        },
        install='sed -i \'s/"scripts": {/&\\n    "prepare": "husky",/\' package.json && '
        "pnpm add -D husky@9 @commitlint/cli@19 @commitlint/config-conventional@19 && pnpm prepare",
        setup="pnpm install --frozen-lockfile",
        verify="pnpm test",
    ),
)


def prepared(base, clone):
    """The project as its user has it in the evening: installed, and with an edit of their own."""
    box = Sandbox(tempfile.mkdtemp(dir=base))
    box.env |= {name: os.environ[name] for name in CERTIFICATES if name in os.environ}
    box.git("fetch", "-q", "--tags", clone, "HEAD")
    replay = next(r for r in REPLAYS if box.git("rev-parse", "-q", "--verify", r.base, code=None))
    box.git("reset", "-q", "--hard", replay.base)
    provide(box, "node", *replay.tools)
    for name, content in replay.files.items():
        box.write(name, content)
    box.call(["sh", "-c", replay.install], timeout=None)
    box.git("add", "-A")
    box.git("commit", "-q", "--no-verify", "-m", "chore: set up hooks")
    box.write("LICENSE", box.read("LICENSE") + "An edit of the user's\n")
    (box.base / "apply.sh").write_text(APPLY)
    return box, replay


def task_list(replay, lanes):
    tasks = [
        {"id": commit, "title": title, "needs": replay.needs.get(commit, [])}
        for commit, title in replay.tasks.items()
    ]
    commit, check = replay.slow
    tasks[list(replay.tasks).index(commit)]["verify"] = f"sleep {COMMAND_TIMEOUT + 1} && {check}"
    return {"verify": replay.verify, "tasks": tasks} | ({"setup": replay.setup} if lanes else {})


class Agent:
    """Applies each commit, runs the tests once, and does what it is told."""

    def __init__(self, box, replay):
        self.box, self.replay = box, replay
        self.is_answered, self.waits, self.refusals = False, 0, []

    def shell(self, command, **options):
        """The whole conversation after the command, and the part that is new."""
        request = yield Tool("Bash", {"command": command, **options})
        new = request.rpartition("\ntool_use\n")[2]  # The command, and its output.
        with (self.box.base / "agent.log").open("a") as log:
            log.write(f"\n$$$ {time.strftime('%X')} {new[-5000:]}\n")
        return request, new

    def hand_in(self, command):
        request, said = yield from self.shell(command)
        while re.search("The verdict is still to come|moved to the background", said):
            self.waits += 1
            request, said = yield from self.shell(command)
        return request, said

    def task(self, commit, request):
        done, block = given_command(request, "done"), given_command(request, "block")
        apply = f"sh {self.box.base}/apply.sh {commit}"
        if commit == self.replay.blocked:
            if not self.is_answered:
                yield from self.shell(f"{apply} src")
                return (yield from self.hand_in(block))[0]
            apply += " ':!src'"  # That half must have been brought back.
        yield from self.shell(apply)
        request, said = yield from self.shell(self.replay.verify, timeout=600_000)
        if "Exit code" in said:
            self.refusals.append(f"{commit}: its own test run failed")
        for _ in range(4):
            request, said = yield from self.hand_in(done)
            if f"Task {commit} stays open" not in said:
                return request
            if conflict := re.search(r"Resolve the conflict in (.*?):", said):
                self.refusals.append(f"{commit}: conflict")
                files = " ".join(re.split(r", | and ", conflict[1]))
                unmark = f"sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' {files}"
                yield from self.shell(unmark)
            elif "commit-msg" in said and "--message" not in done:
                self.refusals.append(f"{commit}: message")
                done += (
                    f" --message {shlex.quote(self.box.git('log', '-1', '--format=%s', commit))}"
                )
            else:
                self.refusals.append(f"{commit}: unexpected")
                break
        return (yield from self.hand_in(block))[0]

    def whole_list(self, request):
        seen = set()
        while (commit := given_command(request, "done").split()[-1]) not in seen:
            seen.add(commit)
            request = yield from self.task(commit, request)


def night(base, clone, lanes, program):
    box, replay = prepared(base, clone)
    box.write("tasks.yaml", json.dumps(task_list(replay, lanes), indent=1))
    claude, agent = Claude(box), Agent(box, replay)
    claude.enter_alone()
    box.env["BASH_DEFAULT_TIMEOUT_MS"] = str(COMMAND_TIMEOUT * 1000)
    before, started = box.git("status", "--short"), time.monotonic()

    def run(*arguments):
        if lanes:
            claude.model.play_by_task(agent.task)
        else:
            claude.model.play(agent.whole_list)
        logged = f'"$@" >> {box.base}/run.log 2>&1'
        return box.call(["sh", "-c", logged, "sh", program, *arguments], code=None, timeout=None)

    options = ["--lanes", str(lanes)] * bool(lanes)
    codes = [run("run", "tasks.yaml", "--sandbox", "--commit", *options).returncode]
    run("task", "answer", replay.blocked, "Go on as you began")
    agent.is_answered = True
    codes.append(run("run").returncode)
    claude.close()
    report = json.loads(box.call([program, "session", "report", "--format", "json"]).stdout)
    print(f"{Path(clone).name}, {lanes} lanes: {time.monotonic() - started:.0f} s, exits {codes}")
    print(f"  Waited again {agent.waits} times. Sent back: {', '.join(agent.refusals) or 'never'}")
    for task in report["tasks"]:
        print(f"  {task['id']} {task['grade']}", *(each["kind"] for each in task["doubts"]))
    is_untouched = box.git("status", "--short") == before
    print(f"  The user's uncommitted files are {'as they were' if is_untouched else 'CHANGED'}.")
    return codes == [3, 0] and is_untouched


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clones", nargs="+", type=os.path.abspath)
    parser.add_argument("--lanes", nargs="+", type=int, default=[0, 2])
    parser.add_argument("--agentguard", default=AGENTGUARD, type=os.path.abspath)
    parser.add_argument("--keep", help="leave the projects and their logs in this folder")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        held = [
            night(asked.keep or scratch, clone, lanes, asked.agentguard)
            for clone in asked.clones
            for lanes in asked.lanes
        ]
    sys.exit(not all(held))
