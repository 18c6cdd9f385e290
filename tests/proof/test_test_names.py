"""Each test's result is read from the real runners, and the command behaves as without us."""

import json
import pickle
import re
import sys
import tempfile
from pathlib import Path

import pytest

from agentguard.orchestrator.test_results import Collector
from support.toolchains import provide

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
UNITTEST = f"{sys.executable} -m unittest"
ONE = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
ONE_PASSED = {"test_one.py::T::test_a": "passed"}


@pytest.fixture(autouse=True)
def without_plugins(box):
    box.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


def check(box, command, code=0, **env):
    """The results. What the command printed is left in `box.output`."""
    collector = Collector(tempfile.mkdtemp(dir=box.base), str(box.root), box.env | env, command)
    box.output = box.call(["sh", "-c", command], env=env | collector.env, code=code).output
    output = box.output.encode()
    for start in range(0, len(output), 7):
        collector.feed(output[start : start + 7])
    return collector.results()


def named(prefix, **outcomes):
    return {prefix + name: outcome for outcome, names in outcomes.items() for name in names}


@pytest.mark.parametrize("flags", ["", "-p xdist -n 1"])
def test_pytest(box, flags):
    box.write("fixture/test_inner.py", "def test_inner(): assert 0\n")
    box.write("tests/test_broken.py", "import missing\n")
    box.write(
        "tests/test_x.py",
        f"""import os, pytest
class TestA:
    @pytest.mark.parametrize("n", [1, 0, __file__])
    def test_b(self, n): assert n
@pytest.mark.xfail
def test_expected(): assert 0
@pytest.fixture
def bad():
    yield
    raise OSError
def test_teardown(bad): pass
def test_nested():
    assert os.system("{PYTEST} fixture") and pytest.main(["-q", "fixture"])
""",
    )
    command = f"{PYTEST} -s {flags} --continue-on-collection-errors --junitxml=own.xml tests"
    assert check(box, command, 1) == {"tests/test_broken.py": "failed"} | named(
        "tests/test_x.py::",
        passed=["TestA::test_b[1]", "TestA::test_b[tests/test_x.py]", "test_nested"],
        failed=["TestA::test_b[0]", "test_teardown"],
        skipped=["test_expected"],
    )
    assert "test_teardown" in box.read("own.xml")


def test_a_conftest_that_does_not_load_is_named(box):
    box.write("conftest.py", "import missing\n")
    assert check(box, PYTEST, 4) == {"conftest.py": "failed"}


def test_unittest(box):
    box.write("test_broken.py", "import missing\n")
    box.write(
        "test_x.py",
        """import unittest
class A(unittest.TestCase):
    def test_nested(self):
        unittest.TextTestRunner().run(unittest.FunctionTestCase(lambda: 1 / 0))
    def test_sub(self):
        for n in (1, 0):
            with self.subTest(n): assert n
    @unittest.expectedFailure
    def test_expected(self): assert 0
    @unittest.skip("no")
    def test_skip(self): pass
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_b(self): pass
""",
    )
    assert check(box, UNITTEST, 1) == {"test_broken.py": "failed"} | named(
        "test_x.py::",
        passed=["A::test_nested"],
        failed=["A::test_sub", "B::test_b"],
        skipped=["A::test_expected", "A::test_skip"],
    )
    plain = box.call(["sh", "-c", UNITTEST], code=1).output
    assert re.sub(r"[\d.]+s\n", "", box.output) == re.sub(r"[\d.]+s\n", "", plain)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"{PYTEST} | tail -1", ONE_PASSED),
        (f"PYTHONPATH=src {PYTEST}", ONE_PASSED),
        ("PYTHONPATH=src python3 -m unittest", ONE_PASSED),
        (f"{PYTEST} -k nothing || true", {}),
        (f"{UNITTEST} -k nothing || true", {}),
        (f"{PYTEST} --collect-only", None),
        (f"{PYTEST} --version", None),
        (f"{UNITTEST} -k nothing; env -i {UNITTEST}", None),
        (f"{UNITTEST} -k nothing; echo '  3 passing (4ms)'", None),
        ("echo '[1]' > $AGENTGUARD_TEST_SHIMS/runs/jest.1", None),
        ("mkfifo $AGENTGUARD_TEST_SHIMS/runs/jest.1", None),
        ("true", None),
    ],
)
def test_no_test_ran_differs_from_not_known(box, command, expected):
    box.write("test_one.py", ONE)
    box.env["PATH"] = f"{Path(sys.executable).parent}:{box.env['PATH']}"
    assert check(box, command) == expected


def test_a_large_suite_and_endless_output(box):
    box.write(
        "test_many.py",
        ONE + "for n in range(5_000): setattr(T, f'test_{n}', T.test_a)\n",
    )
    assert len(check(box, UNITTEST)) == 5_001
    collector = Collector(tempfile.mkdtemp(dir=box.base), str(box.root), box.env)
    for _ in range(100):
        collector.feed(b"\xff" * 100_000)
    assert len(pickle.dumps(collector)) < 10_000
    assert collector.results() is None


def test_a_killed_runner_leaves_no_names(box):
    box.write("test_one.py", ONE)
    box.write("dies.py", ONE.replace("pass", "import os; os._exit(0)"))
    assert check(box, f"{UNITTEST} test_one; {UNITTEST} dies") is None


def test_the_users_own_settings_hold(box):
    provide(box, "node")
    box.write("test_one.py", ONE + "    def test_b(self): assert 0\n")
    box.write("own/sitecustomize.py", "print('own site')\n")
    box.write("own.cjs", "console.log('own require')\n")
    own = {"PYTHONPATH": "own", "PYTEST_ADDOPTS": "-k test_a", "NODE_OPTIONS": "-r ./own.cjs"}
    assert check(box, f"node -e 1 && {PYTEST}", **own) == ONE_PASSED
    assert box.output.startswith("own require\nown site\n")
    assert "xml" not in box.output


def test_a_check_inside_another_checks_test_is_read(box):
    box.write("test_one.py", ONE)
    outer = Collector(tempfile.mkdtemp(dir=box.base), str(box.root), box.env)
    assert check(box, PYTEST, **outer.env | {"AGENTGUARD_IN_TEST": "1"}) == ONE_PASSED
    assert outer.results() is None


SUITE = """
describe("parse", () => {
  it("empty", () => {});
  it("bad", () => { throw new Error("no"); });
  it.skip("later", () => {});
  it.todo("some day");
});
describe("hooked", () => {
  beforeEach(() => { throw new Error("no"); });
  it("never", () => {});
});
it("nested", () => {
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  require("child_process").spawnSync("node", ["--test", "inner.cjs"], { env });
});
"""


@pytest.mark.parametrize(
    ("program", "script", "header", "own"),
    [
        ("vitest", "vitest run --globals", "", "vitest.config.mjs"),
        ("jest", "jest -i --json --outputFile=own.json", "", ""),
        (
            "node",
            "node --test test/*.js",
            "const {describe, it, beforeEach} = require('node:test');",
            "",
        ),
    ],
)
def test_node_runners(box, program, script, header, own):
    provide(box, "node", "npm", program)
    box.write("package.json", json.dumps({"scripts": {"test": script}, "jest": {"transform": {}}}))
    box.write("inner.cjs", "require('node:test')('inner', () => { throw 1; });")
    box.write("test/a.test.js", header + SUITE)
    box.write("test/broken.test.js", "syntax error(")
    if own:
        box.write(own, "export default {test: {reporters: [['json', {outputFile: 'own.json'}]]}}")
    assert check(box, "npm test --no-update-notifier", 1) == {
        "test/broken.test.js": "failed"
    } | named(
        "test/a.test.js > ",
        passed=["parse > empty", "nested"],
        failed=["parse > bad", "hooked > never"],
        skipped=["parse > later", "parse > some day"],
    )
    assert program == "node" or json.loads(box.read("own.json"))["numPassedTests"] == 2


def test_node_without_tests(box):
    provide(box, "node", "vitest", "jest")
    box.write("package.json", "{}")
    assert check(box, "jest", 1) == {}
    assert check(box, "node --test") == {}
    assert check(box, "vitest run --passWithNoTests") == {}
    assert check(box, "vitest --version") is None


def test_go(box):
    provide(box, "go")
    box.write("go.mod", "module example.com/m\ngo 1.18\n")
    box.write(
        "broken/b_test.go", 'package b\nimport "testing"\nfunc TestB(t *testing.T) { no() }\n'
    )
    box.write("main.go", 'package main\nfunc main() { println("ran") }\n')
    box.write(".home/.config/go/env", "GOFLAGS=-tags=own -vet=off\n")
    box.write(
        "pkg/a_test.go",
        r"""//go:build own
package pkg
import ("fmt"; "testing")
func TestA(t *testing.T) {
    t.Run("sub", func(t *testing.T) { fmt.Print("no newline") })
    t.Run("bad", func(t *testing.T) { t.Error("the cause") })
}
func TestSkip(t *testing.T) { t.Skip() }
func TestPrints(t *testing.T) {
    fmt.Println("=== RUN   TestInner\n--- FAIL: TestInner (0.00s)\nFAIL\tinner [build failed]")
}
""",
    )
    box.env["GOENV"] = str(box.root / ".home/.config/go/env")
    assert check(box, "go test ./...", None) == {"example.com/m/broken": "failed"} | named(
        "example.com/m/pkg.",
        passed=["TestA/sub", "TestPrints"],
        failed=["TestA", "TestA/bad"],
        skipped=["TestSkip"],
    )
    assert "the cause" in box.output and "--- PASS" not in box.output
    assert check(box, "go test .") == {}
    assert (check(box, "go run ."), box.output) == (None, "ran\n")


LEAVES_A_SERVER = """#[test] fn up() {
    let wait = "until [ -e over ] || [ ! -e src ]; do sleep 0.1; done";
    std::process::Command::new("sh").args(["-c", wait]).spawn().unwrap();
}"""


def test_cargo(box):
    provide(box, "cargo")
    box.write("Cargo.toml", '[package]\nname = "my-lib"\nversion = "0.1.0"\nedition = "2021"\n')
    box.write(
        "src/lib.rs",
        """/// ```
/// my_lib::f();
/// ```
pub fn f() {}
mod tests {
    #[test] fn good() {}
    #[test] fn bad() { panic!() }
    #[test] #[ignore] fn slow() {}
}
""",
    )
    unit = named("my-lib::tests::", passed=["good"], failed=["bad"], skipped=["slow"])
    assert check(box, "cargo test --no-fail-fast", 101) == unit | {"src/lib.rs - f": "passed"}
    assert check(box, "cargo test -q --lib 2>&1 | tail -1") == unit
    assert check(box, "cargo test --lib nothing") == {}
    box.write("tests/server.rs", LEAVES_A_SERVER)
    assert check(box, "cargo test --test server; touch over") == {"my-lib::server::up": "passed"}
    assert check(box, "cargo build") is None
    box.write("tests/broken.rs", "no")
    assert check(box, "cargo test", 101) == {"my-lib": "failed"}
