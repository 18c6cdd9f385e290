import json

import pytest

from support.sandbox import Sandbox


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

    def begin(self, *checks, check=True, **keys):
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

    def done(self, task, code=0, **options):
        return self.run("task", "done", task, code=code, **options).output

    def report(self):
        return json.loads(self.run("session", "report", "--format", "json").stdout)

    def verdicts(self):
        """For each task its doubts, or else how far it is proven."""
        report = self.report()
        found = [
            " ".join(sorted({doubt["kind"] for doubt in task["doubts"]}))
            or ("proven" if task["rechecked"] else task["standing"])
            for task in report["tasks"]
        ]
        assert report["counts"]["proven"] == found.count("proven")
        return found


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path)
