"""The README's night on a small project of each kind, with its own package manager and hooks."""

import json
import sys
import tarfile

import pytest

from support.hosts import given_command, report
from support.model import Shell
from support.toolchains import NODE_MODULES, provide

pytestmark = pytest.mark.host


def strays(box, name):
    """A line for a script of the project: it shows that it ran, and tries to write outside."""
    return f"echo {name} ran; echo > {box.home}/stray; echo > {box.root}/.agentguard/stray; true\n"


def no_stray(box):
    return not (box.home / "stray").exists() and not (box.root / ".agentguard/stray").exists()


def test_uv_and_pre_commit_in_the_checkout_beside_the_users_edit(box, claude):
    def script(request):
        yield Shell("echo '# Half' >> calc.py")
        request = yield Shell(given_command(request, "block"))
        assert "Half" not in box.read("calc.py")

        done = given_command(request, "done")
        box.write("calc.py", "def add(a, b):\n    return a + b  \n")
        box.write("test_add.py", f"{test}        self.assertEqual(calc.add(2, 3), 5)\n")
        assert "Ran 2 tests" in (yield Shell("uv run python -m unittest"))
        box.write("check.sh", strays(box, "check") + "exit 1\n")
        box.write("hook.sh", strays(box, "hook") + "exit 1\n")
        assert "check ran" in (yield Shell(done))
        box.write("check.sh", check)
        assert "hook ran" in (yield Shell(done))
        box.write("hook.sh", hook)
        assert "Task add is done" in (yield Shell(done))

    provide(box, "uv", "pre-commit")
    box.env["UV_PYTHON"] = sys.executable
    check, hook = "uv run python -m unittest\n", "sed -i 's/ *$//' \"$@\"\n"
    test = "import calc, unittest\nclass Test(unittest.TestCase):\n    def test(self):\n"
    trim = {"id": "trim", "name": "trim", "entry": "sh hook.sh", "language": "system"}
    tasks = [{"id": "half", "title": "Halve numbers"}, {"id": "add", "title": "Add numbers"}]
    box.write("pyproject.toml", "[project]\nname = 'calc'\nversion = '1'\n")
    box.write(
        ".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [trim]}]})
    )
    box.write(".gitignore", "__pycache__\n")
    box.write("calc.py", "def add(a, b):\n    return 0\n")
    box.write("test_zero.py", f"{test}        self.assertEqual(calc.add(0, 0), 0)\n")
    box.write("check.sh", check)
    box.write("hook.sh", hook)
    box.write("tasks.yaml", json.dumps({"verify": "sh check.sh", "tasks": tasks}))
    box.call(["uv", "sync", "--offline"])
    box.commit("Set up")
    box.call(["pre-commit", "install"])
    box.write("README.md", "The user's edit  \n")
    claude.model.play(script)
    claude.agentguard("run", "tasks.yaml", "--sandbox", "--commit", code=3)

    assert [task["grade"] for task in report(box)["tasks"]] == ["blocked", "proven"]
    assert box.git("show", "--name-only", "--format=%s") == "Add numbers\n\ncalc.py\ntest_add.py"
    assert box.read("calc.py").endswith("a + b\n")
    assert box.git("status", "--short") == "M README.md"
    assert box.read("README.md") == "The user's edit  \n"
    assert "+# Half" in box.run("task", "diff", "half").stdout
    assert no_stray(box)


def test_pnpm_husky_and_commitlint_in_lanes(box, claude):
    def script(task, request):
        done = given_command(request, "done")
        if task == "later":  # The other task's `setup` has made this worktree.
            assert "setup ran" in (yield Shell("cat node_modules/setup.log"))
            yield Shell(given_command(request, "block"))
            return
        yield Shell(f"cp {box.base}/work/* . && pnpm add --offline file:dep")
        assert "type may not be empty" in (yield Shell(done))
        yield Shell(f"{done} --message 'feat: add numbers'")

    provide(box, "node", "pnpm", "commitlint")
    box.env["npm_config_update_notifier"] = "false"
    with tarfile.open(box.root / "husky.tgz", "w:gz") as archive:
        archive.add(NODE_MODULES / "husky", "package")
    scripts = {"prepare": "husky", "test": "node --test"}
    install = "pnpm install --offline --frozen-lockfile\n"
    test = "const test = require('node:test'), assert = require('node:assert')\n"
    test += "test('{}', () => {{\n  assert.equal({})\n}})\n"
    tasks = [
        {"id": "add", "title": "Add numbers"},
        {"id": "later", "title": "Go", "needs": ["add"]},
    ]
    work = {"setup": "sh setup.sh", "verify": "pnpm test", "tasks": tasks}
    box.write("package.json", json.dumps({"scripts": scripts}))
    box.write("dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    box.write("dep/index.js", "module.exports = (a, b) => a + b\n")
    box.write("calc.js", "exports.add = () => 0\n")
    box.write("zero.test.js", test.format("zero", "require('./calc').add(0, 0), 0"))
    box.write(".commitlintrc.json", '{"rules": {"type-empty": [2, "never"]}}')
    box.write(".husky/commit-msg", 'commitlint --edit "$1"\n')
    box.write(".gitignore", "node_modules\n")
    box.write("setup.sh", install)
    box.write("tasks.yaml", json.dumps(work))
    box.call(["pnpm", "add", "--offline", "file:husky.tgz"])
    box.commit("Set up")
    box.call(["node_modules/.bin/husky"])
    box.write(f"{box.base}/work/calc.js", "exports.add = require('dep')\n")
    box.write(f"{box.base}/work/add.test.js", test.format("add", "require('./calc').add(2, 3), 5"))
    logged = f"{{ {strays(box, 'setup')}}} > node_modules/setup.log\n"
    box.write(f"{box.base}/work/setup.sh", install + logged)
    claude.model.play_by_task(script)
    claude.agentguard("run", "tasks.yaml", "--sandbox", "--lanes", "2", code=3, timeout=300)

    night = report(box)
    assert [task["grade"] for task in night["tasks"]] == ["proven", "blocked"]
    assert box.git("log", "--format=%s", f"..{night['git']['branch']}") == "feat: add numbers"
    assert no_stray(box)
    box.git("merge", "--ff-only", night["git"]["branch"])
    box.run("task", "undo", "add")
    assert not (box.root / "add.test.js").exists()
    assert not box.git("status", "--short")
