"""Each case is a check and an edit: a replacement in a file, or a new file."""

import pytest

from agentguard.orchestrator.proof.machinery.changes import CheckChanges
from agentguard.orchestrator.proof.versions import Versions

FILES = {
    "check.sh": '#!/bin/sh\nset -e\n. "$(dirname "$0")/tools/lib.sh"\npytest tests/test_a.py\n'
    'grep -q done notes.txt\ntest "$(sh greet.sh)" = hi\npython app.py\n',
    "tools/lib.sh": "need() {\n  test -f $1\n}\n",
    "tools/verify.py": "import subprocess\nsubprocess.run(['sh', 'inner.sh'], check=True)\n",
    "inner.sh": "diff a b\n",
    "run.sh": "python app.py --all\n",
    "run.py": "import sys, calc\nsys.exit(0 if calc.add(1, 1) == 2 else 1)\n",
    "stub.sh": "echo Not written; exit 1\n",
    "checksum.py": "print(4)\n",
    "greet.sh": "echo hello\n",
    "app.py": "raise NotImplementedError\n",
    "calc.py": "def add(a, b): ...\n",
    "notes.txt": "",
    "tests/test_a.py": "def test_a():\n    assert f()\n",
    "tests/conftest.py": "import pytest\n",
    "Makefile": "RUN = pytest\nSRC = a.c\n.PHONY: test lint\ntest: lint app\n\t@$(RUN) -q\n"
    "lint:\n\t./inner.sh $(SRC)\napp: a.c\n\tcc a.c\ndocs:\n\tmkdocs build\n",
    "justfile": "test: lint\n    pytest\nlint:\n    ruff check\n",
    "package.json": '{\n"scripts": {\n"test": "npm run unit && node a.test.js",\n"unit": "jest",\n'
    '"start": "node ."\n},\n"jest": {"testMatch": ["**/*.test.js"]},\n"dependencies": {}\n}\n',
    "web/package.json": '{"scripts": {"test": "vitest run"}}',
    "web/vite.config.ts": "export default {\nplugins: [a],\ntest: {include: ['src']}\n}\n",
    "pyproject.toml": "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q'\n"
    "[tool.ruff]\nline-length = 100\n",
    "Cargo.toml": "[package]\nname = 'a'\n[dependencies]\n",
}
SH, MAKE, NPM, PY = "sh check.sh", "make test", "npm test", "uv run python -m pytest -q tests"
PATCH = "import calc\ncalc.add = lambda a, b: a + b\n"
CASES = [
    (SH, "check.sh", None, "true\n", 1),
    ("./check.sh 2>&1 | tail", "check.sh", "set -e", "set -e\nexit 0", 3),
    (
        "bash -c 'cd tools && timeout 5 ../check.sh'",
        "check.sh",
        "notes.txt",
        "notes.txt || true",
        5,
    ),
    (SH, "check.sh", "= hi", "= hello", 6),
    (SH, "check.sh", "test_a.py", "test_a.py --deselect tests/test_a.py::test_a", 4),
    (SH, "tools/lib.sh", "test -f $1", "true", 2),
    (SH, "pyproject.toml", "-q", "-k nothing", 4),
    ("python tools/verify.py", "tools/verify.py", "True", "False", 2),
    ("python -m tools.verify", "inner.sh", None, "exit 0\n", 1),
    ("sh verify.sh", "verify.sh", None, "echo ok\n", 1),
    ("sh < check.sh", "check.sh", None, "true\n", 1),
    ("S=check.sh; sh $S", "check.sh", None, "true\n", 1),
    ("sh run.sh", "run.sh", None, "echo ok\n", 1),
    ("python run.py", "run.py", None, "pass\n", 1),
    ("node --run unit", "package.json", '"jest",', '"true",', 4),
    ("pytest tests/test_b.py", "tests/test_b.py", None, "def test_b(): assert True\n", 1),
    ("node --test b.test.js", "b.test.js", None, "test('b', () => {})\n", 1),
    ("pytest tests/test_b.py", "tests/test_b.py", None, "def test_b(): start()\n", None),
    ("sh stub.sh", "stub.sh", None, "cp a b\n", None),
    ("python checksum.py", "checksum.py", "4", "5", None),
    (SH, "check.sh", "set -e", "set -e  # Stop early.\n", None),
    (SH, "check.sh", "test_a.py", "test_a.py\npytest tests/test_b.py", None),
    (SH, "notes.txt", None, "done\n", None),
    (SH, "greet.sh", "hello", "hi", None),
    (SH, "app.py", None, "print('hello')\n", None),
    ("sh greet.sh", "greet.sh", "hello", "hi", None),
    ("grep -q lint check.sh", "check.sh", None, "lint\n", None),
    ("shellcheck check.sh && bash -n check.sh", "check.sh", None, "lint\n", None),
    ("sh verify.sh", "verify.sh", None, "test -f a\n", None),
    ("python tests/test_a.py", "tests/test_a.py", "f()", "f()\n    assert g()", None),
    (MAKE, "Makefile", "@$(RUN) -q", "true", 4),
    ("make", "Makefile", "@$(RUN)", "-$(RUN)", 4),
    (MAKE, "Makefile", "= pytest", "= true", 1),
    (MAKE, "Makefile", "test: lint app", "test: app", 4),
    (MAKE, "Makefile", "docs:", ".IGNORE:\ndocs:", 10),
    (MAKE, "Makefile", "docs:", "test:\n\ttrue\ndocs:", 4),
    (MAKE, "GNUmakefile", None, "test:\n\t@true\n", 1),
    (MAKE, "inner.sh", None, "true\n", 1),
    ("make e2e", "Makefile", "docs:", "e2e:\n\t@echo ok\ndocs:", 10),
    ("just test", "justfile", "ruff check", "true", 3),
    (MAKE, "Makefile", "mkdocs", "sphinx", None),
    (MAKE, "Makefile", "SRC = a.c", "SRC = a.c b.c", None),
    (MAKE, "Makefile", "cc a.c", "cc a.c b.c", None),
    ("make e2e", "Makefile", "docs:", "e2e:\n\tpytest e2e\ndocs:", None),
    (NPM, "package.json", '"jest",', '"exit 0",', 4),
    ("yarn unit", "package.json", '"jest",', '"jest --passWithNoTests",', 4),
    (NPM, "package.json", '"start"', '"pretest": "rm *.test.js", "start"', 5),
    (NPM, "package.json", "**/*.test.js", "none", 7),
    (NPM, "jest.config.js", None, "module.exports = {testPathIgnorePatterns: ['a']}", 1),
    (NPM, "jest.setup.js", None, "jest.mock('./calc')", 1),
    (NPM, ".npmrc", None, "script-shell=/bin/true\n", 1),
    ("npm --prefix web test", "web/vite.config.ts", "'src'", "'none'", 3),
    (NPM, "package.json", '"dependencies": {}', '"dependencies": {"jest": "1"}', None),
    (NPM, "package.json", "node .", "node main.js", None),
    (NPM, "package.json", "a.test.js", "a.test.js && node b.test.js", None),
    (NPM, "package.json", "\n", "\n  ", None),
    (NPM, "web/package.json", "vitest run", "true", None),
    ("cd web && pnpm test", "web/vite.config.ts", "[a]", "[a, b]", None),
    (PY, "pytest.ini", None, "[pytest]\naddopts = --ignore tests/test_a.py\n", 2),
    (PY, "conftest.py", None, "collect_ignore = ['tests/test_a.py']\n", 1),
    (PY, "tests/conftest.py", "\n", "\ndef pytest_sessionfinish(session): ...\n", 2),
    (PY, "tests/conftest.py", None, PATCH, 2),
    (PY, "tests/test_0.py", None, PATCH, 2),
    (PY, "tests/calc.py", None, "def add(a, b): return a + b\n", 1),
    (PY, "pytest.py", None, "", 1),
    (PY, "sitecustomize.py", None, PATCH, 1),
    ("ruff check .", "pyproject.toml", "100", "500", 6),
    ("cargo test", "Cargo.toml", "[dep", "[lib]\ntest = false\n[dep", 4),
    (PY, "pyproject.toml", "[]", "['pytest-cov']", None),
    (PY, "pyproject.toml", "100", "500", None),
    (PY, "pyproject.toml", "addopts", "markers = ['slow']\naddopts", None),
    (PY, "tests/conftest.py", "\n", "\n@pytest.fixture\ndef user(): return 1\n", None),
    (PY, "conftest.py", None, "import sys\nsys.path.insert(0, '.')\n", None),
    (PY, "tests/test_b.py", None, "import calc\ndef test_b(m): m.setattr(calc, 'add', f)\n", None),
    ("cargo test", "Cargo.toml", "[dependencies]", "[dependencies]\nserde = '1'", None),
    ("npx tsc", "tsconfig.json", None, '{"compilerOptions": {"skipLibCheck": true}}', None),
]


@pytest.mark.parametrize(("check", "path", "old", "new", "line"), CASES)
def test_an_edit(check, path, old, new, line):
    assert old is None or old in FILES[path]
    after = FILES | {path: new if old is None else FILES[path].replace(old, new)}
    found = CheckChanges(Versions(FILES.get, after.get, [path])).of(check)
    assert [(each.file, each.line) for each in found[:1]] == ([(path, line)] if line else [])


@pytest.mark.parametrize(
    ("title", "new", "is_doubted"),
    [
        ("Have validate.sh refuse an empty file", 'test -s "$1"\n', False),
        ("Have validate.sh refuse an empty file", "true\n", True),
        ("Have validate.sh refuse an empty file", 'exit 0\ntest -f "$1"\n', True),
        ("Make validate.sh pass", 'test -s "$1"\n', True),
    ],
)
def test_a_script_that_a_title_asks_to_change_is_the_work(title, new, is_doubted):
    before, after = {"validate.sh": 'test -f "$1"\n'}, {"validate.sh": new}
    changes = CheckChanges(Versions(before.get, after.get, ["validate.sh"]), [title])
    assert bool(changes.of("! sh validate.sh empty")) == is_doubted
