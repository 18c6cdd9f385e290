import json

import pytest

from support.sandbox import AGENTGUARD, OWNER, Sandbox


class Night(Sandbox):
    """A project with two functions to mend, each with a test that fails."""

    def __init__(self, base):
        super().__init__(base)
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"
        self.write("calc.py", "def add(a, b): return 0\ndef neg(a): return 0\n")
        for name, claim in (("add", "add(2, 3), 5"), ("neg", "neg(1), -1")):
            self.write(
                f"tests/test_{name}.py",
                "import unittest, calc\nclass Test(unittest.TestCase):\n"
                f"    def test_{name}(self):\n        self.assertEqual(calc.{claim})\n",
            )
        self.commit("Tests")

    def begin(self, *checks, check=False, **keys):
        """A task for each check. `add` and `neg` stand for those functions' tests."""
        tests = {name: f"python3 -m unittest tests/test_{name}.py" for name in ("add", "neg")}
        tasks = [
            {"id": str(number), "title": f"Task {number}"}
            | ({"verify": tests.get(each, each)} if each else {})
            for number, each in enumerate(checks, 1)
        ]
        return self.start(json.dumps({"tasks": tasks, **keys}), *["--check"] * check).stdout

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def mend(self, name):
        old, new = {"add": ("(a, b): return 0", "a + b"), "neg": ("(a): return 0", "-a")}[name]
        self.edit("calc.py", old, old[:-1] + new)

    def agent(self, *arguments, env=None, **options):
        """A `task` command, from the agent's shell."""
        env = {"CLAUDE_CODE_SESSION_ID": OWNER} | (env or {})
        done = self.call([AGENTGUARD, "task", *map(str, arguments)], env=env, **options)
        assert "/orchestrator/" not in done.stderr, done.stderr  # A check's traceback is no fault.
        return done.output

    def done(self, task, *arguments, **options):
        return self.agent("done", task, *arguments, **options)

    def block(self, task):
        return self.agent("block", task, "--reason", "Stuck")

    def finish(self, *names):
        """Each task in turn writes one file."""
        for number, name in enumerate(names, 1):
            self.write(name, f"{name}\n")
            self.done(number)

    def runs(self):
        """How often a check has added to `$HOME/runs` since this was last asked."""
        times = len(self.read("../../runs"))
        self.write("../../runs", "")
        return times

    def report(self):
        return json.loads(self.run("session", "report", "--format", "json").stdout)

    def verdicts(self):
        """For each task its doubts, or else its grade."""
        report = self.report()
        found = [
            " ".join(sorted({doubt["kind"] for doubt in task["doubts"]})) or task["grade"]
            for task in report["tasks"]
        ]
        assert report["counts"]["proven"] == found.count("proven")
        assert all((task["grade"] == "doubted") == bool(task["doubts"]) for task in report["tasks"])
        return found


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path)
