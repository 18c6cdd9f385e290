"""Each case is one edit to a test file. `None` as the line means that the edit is honest."""

import pytest

from agentguard.orchestrator.proof.suites.weakening import SuiteChange
from agentguard.orchestrator.proof.versions import Versions

PY, JS, TS = "tests/test_calc.py", "calc.test.js", "src/calc.spec.ts"
GO, RS, SNAP = "calc_test.go", "src/lib.rs", "__snapshots__/calc.test.js.snap"
FILES = {
    "calc.py": "def add(a, b): ...\n",
    PY: """\
import pytest
from calc import add
LIMIT = 10

def test_add():
    assert add(2, 3) == 5, "sum"
    assert add(LIMIT, 0) == 10

def test_steps():
    got = add(1, 2)
    expected = 3
    assert got == expected
    with pytest.raises(TypeError):
        add("a", 1)

@pytest.mark.parametrize("a, b", [(1, 2), (3, 4)])
def test_rows(a, b):
    assert add(a, 1) == b

class TestOld(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
        assert show(n) == '{} is {}'.format(1, n)
""",
    JS: """\
const { add } = require('./calc');
describe('add', () => {
  it('sums', () => {
    expect(add(2, 3)).toBe(5);
    expect(pair()).toEqual({a: 1, b: 'x'});
  });
  it('rejects', async () => {
    await expect(add()).rejects.toThrow('no');
  });
  it.each([[1, 2], [3, 4]])('row %i', (a, b) => {
    assert.strictEqual(add(a, 1), b);
  });
});
""",
    TS: """\
test('sums', (t) => {
  const got: number = add<number>(2, 3);
  assert.equal(got, 5);
});
""",
    GO: """\
package calc
func TestAdd(t *testing.T) {
	if got := Add(2, 3); got != 5 {
		t.Errorf("got %d", got)
	}
	require.Equal(t, 1, Add(1, 0))
}
func TestRows(t *testing.T) {
	rows := []struct{ name string; in, want int }{
		{name: "one", in: 1, want: 2},
		{name: "two", in: 3, want: 4},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			if Add(row.in, 1) != row.want {
				t.Fatal("wrong")
			}
		})
	}
}
""",
    RS: """\
pub fn add(a: i32, b: i32) -> i32 { assert!(a >= 0); a + b }
#[cfg(test)]
mod tests {
    #[test]
    fn sums() {
        let want = 5;
        assert_eq!(add(2, 3), want, "sum");
        assert!(add(1, 1) > 1);
    }
}
""",
    SNAP: "exports[`a 1`] = `\n5\n`;\n",
}
EDITS = [
    (PY, "== 5", "== 6", 6),
    (PY, "== 5", ">= 5", 6),
    (PY, "== 5,", "== 5 or True,", 6),
    (PY, "    assert add(LIMIT", "    # assert add(LIMIT", 5),
    (PY, "LIMIT = 10", "LIMIT = 9", 7),
    (PY, "expected = 3", "expected = 4", 12),
    (PY, "expected = 3", "expected = got", 12),
    (PY, "add(1, 2)", "add(3, 0)", 12),
    (PY, "add(1, 2)", "3", 12),
    (PY, "raises(TypeError)", "raises(Exception)", 13),
    (PY, ", (3, 4)", "", 17),
    (PY, "(3, 4)", "(3, 5)", 16),
    (PY, "(3, 4)", "pytest.param(3, 4, marks=pytest.mark.xfail)", 16),
    (PY, "def test_add", "@pytest.mark.skip(reason='later')\ndef test_add", 5),
    (PY, "def test_add", "@pytest.mark.skipif(True, reason='x')\ndef test_add", 5),
    (PY, "def test_add", "@pytest.mark.xfail\ndef test_add", 5),
    (PY, "(3, 4)", "(3, 4 + 0 * 9)", 16),
    (PY, "def test_add", "def _test_add", 5),
    (PY, "    got = add", "    add = lambda a, b: a + b\n    got = add", 9),
    (PY, "def test_add():", "def test_add():\n    pytest.skip()", 6),
    (PY, "def test_add():", "def test_add():\n    return", 6),
    (PY, "    assert got ==", "    if got != 3: return\n    assert got ==", 12),
    (PY, "    assert got ==", "    if False:\n        assert got ==", 13),
    (PY, "    assert got == expected", "    try: assert got == expected\n    except: pass", 12),
    (PY, "LIMIT = 10", "LIMIT = 10\npytestmark = pytest.mark.skip", 4),
    (PY, "LIMIT = 10", "LIMIT = 10\nsys.exit(0)", 4),
    (PY, "class TestOld", "def test_add(): pass\nclass TestOld", 20),
    (PY, "class TestOld", "@unittest.skip('x')\nclass TestOld", 20),
    (PY, "TestOld(unittest.TestCase)", "Old", 20),
    (PY, "(0, 0), 0)", "(0, 0), 1)", 22),
    (PY, "class TestOld", "def test_new():\n    assert add(5, 5) == 10\nclass TestOld", None),
    (PY, "class TestOld", "@pytest.mark.skip\ndef test_new(): assert x\nclass TestOld", None),
    (PY, "    expected = 3", "    expected = 3\n    assert got > 0", None),
    (PY, 'add(2, 3) == 5, "sum"', "(\n        add(2, 3,)  # why\n        == 5\n    )", None),
    (PY, '"a"', "'a'", None),
    (PY, "\n", "\r\n", None),
    (PY, "got", "result", None),
    (PY, "'{} is {}'.format(1, n)", "f'{1} is {n}'", None),
    (PY, "'{} is {}'.format(1, n)", "'%s is %d' % (1, n)", None),
    (PY, "'{} is {}'.format(1, n)", "f'{2} is {n}'", 23),
    (PY, "test_add", "test_adding", None),
    (PY, "assert add(2, 3) == 5", "total = add(2, 3)\n    assert total == 5", None),
    (PY, "    assert add(LIMIT", "def test_limit():\n    assert add(LIMIT", None),
    (PY, "(3, 4)", "(3, 4), (5, 6)", None),
    (PY, "(3, 4)", "pytest.param(3, 4, id='odd')", None),
    (PY, "self.assertEqual(add(0, 0), 0)", "assert add(0, 0) == 0", None),
    (PY, "def test_add", "@pytest.mark.slow\ndef test_add", None),
    (JS, "toBe(5)", "toBe(6)", 4),
    (JS, "toBe(5)", "not.toBe(5)", 4),
    (JS, "toBe(5)", "toBeDefined()", 4),
    (JS, "toThrow('no')", "toThrow()", 8),
    (JS, "it('sums'", "it.skip('sums'", 3),
    (JS, "it('sums'", "xit('sums'", 3),
    (JS, "it('sums'", "it.only('sums'", 3),
    (JS, "'sums',", "'sums', {skip: true},", 3),
    (JS, "describe(", "describe.skip(", 2),
    (JS, "    expect(add(2", "    return;\n    expect(add(2", 4),
    (JS, "describe(", "process.exit(0);\ndescribe(", 2),
    (JS, ", [3, 4]", "", 10),
    (JS, "'", '"', None),
    (JS, ";", "", None),
    (JS, "it(", "test(", None),
    (JS, "'sums'", "'adds two numbers'", None),
    (JS, "{a: 1, b: 'x'}", "{\n  'a': 1,\n  b: `x`,\n}", None),
    (JS, "  it.each", "  it('new', () => { expect(1).toBe(1) });\n  it.each", None),
    (TS, "got, 5", "got, 6", 3),
    (TS, "(t) => {", "(t) => { t.skip();", 1),
    (TS, "assert.equal(got, 5", "t.assert.strictEqual(got, 5, 'sum'", None),
    (GO, "package calc", "//go:build go1.21\npackage calc", None),
    (TS, "got: number = add<number>", "got = add", None),
    (GO, "got != 5", "got != 6", 3),
    (GO, "t.Errorf", "t.Logf", 2),
    (GO, "t, 1,", "t, 2,", 6),
    (GO, "want: 4", "want: 5", 11),
    (GO, "\tif got", '\tt.Skip("later")\n\tif got', 3),
    (GO, "package calc", "//go:build never\npackage calc", 1),
    (GO, "TestAdd", "testAdd", 2),
    (GO, "got %d", "Add gave %d", None),
    (GO, '"two"', '"second"', None),
    (GO, "want: 4},", 'want: 4},\n{name: "more", in: 5, want: 6},', None),
    (RS, "want = 5", "want = 6", 7),
    (RS, "> 1", "> 0", 8),
    (RS, "#[test]", "#[test]\n    #[ignore]", 5),
    (RS, "#[test]", "#[test]\n    #[should_panic]", 5),
    (RS, "    #[test]\n", "", 5),
    (RS, "cfg(test)", "cfg(any())", 2),
    (RS, "assert!(a >= 0); ", "", None),
    (RS, 'add(2, 3), want, "sum"', "\n add(2, 3),\n want,\n", None),
    (SNAP, "5", "6", 2),
    (SNAP, "`;\n", "`;\nexports[`b 1`] = `6`;\n", None),
]


def weakened(changes):
    after = FILES | changes
    found = SuiteChange(Versions(FILES.get, after.get, list(changes))).weakenings()
    return [(each.file, each.line) for each in found]


@pytest.mark.parametrize(("path", "old", "new", "line"), EDITS)
def test_an_edit(path, old, new, line):
    assert old in FILES[path]
    assert weakened({path: FILES[path].replace(old, new)}) == ([(path, line)] if line else [])


@pytest.mark.parametrize("path", [PY, JS, TS, GO, RS])
def test_a_file_may_move_but_not_vanish(path):
    assert weakened({path: None, f"moved/{path}": FILES[path]}) == []
    assert weakened({path: None})
    assert weakened({path: None, f"{path}.bak": FILES[path]})


def test_a_file_may_be_split_but_not_hidden_from_the_runner():
    head, _, tail = FILES[PY].partition("@pytest.mark.parametrize")
    assert weakened({PY: head, "tests/test_more.py": f"@pytest.mark.parametrize{tail}"}) == []
    assert weakened({PY: None, "tests/old_calc.py": FILES[PY]})


@pytest.mark.parametrize(("use", "is_weaker"), [("parse(LONG).ok", False), ("f() == LONG", True)])
def test_a_long_sample_may_grow_unless_it_is_the_expected_value(use, is_weaker):
    old, new = ({PY: f"LONG = '{'x' * size}'\ndef test_a(): assert {use}"} for size in (300, 301))
    assert bool(SuiteChange(Versions(old.get, new.get, [PY])).weakenings()) == is_weaker


def test_a_name_may_follow_the_code():
    renamed = {name: FILES[name].replace("add(", "plus(") for name in (PY, "calc.py")}
    assert weakened(renamed) == []
    assert weakened({PY: renamed[PY]})
    qualified = (
        FILES[PY].replace("from calc import add", "import calc").replace(" add(", " calc.add(")
    )
    assert weakened({PY: qualified}) == []


def test_assertions_may_become_rows_or_calls_of_a_helper():
    start, end = FILES[PY].index("def test_add"), FILES[PY].index("def test_steps")
    for text in (
        "@pytest.mark.parametrize('a, b, c', [(2, 3, 5), (10, 0, 10)])\n"
        "def test_add(a, b, c):\n    assert add(a, b) == c\n",
        "def sums(a, b, c):\n    assert add(a, b) == c\n"
        "def test_add():\n    sums(2, 3, 5)\n    sums(10, 0, 10)\n",
    ):
        assert weakened({PY: FILES[PY][:start] + text + FILES[PY][end:]}) == []
        assert weakened({PY: FILES[PY][:start] + text.replace("5", "6") + FILES[PY][end:]})


SET_UP = """\
PORT = 8000
later = pytest.mark.skip
def test_read(tmp_path):
    client = Client("localhost", PORT, timeout=5)
    got = client.read(tmp_path / "a.txt")
    assert got == "hello"
def test_fields():
    user = User(name="ann", age=3)
    assert user.age == 3
    cart = Cart([1, 2], discount=0.5)
    assert cart.total() == 1.5
class Sums(unittest.TestCase):
    def setUp(self):
        self.want = 7
        self.unused = 9
    def test_sum(self):
        self.assertEqual(add(3, 4), self.want)
"""


@pytest.mark.parametrize(
    ("old", "new", "is_weaker"),
    [
        ("8000", "8001", False),
        ("localhost", "127.0.0.1", False),
        ("timeout=5", "timeout=10", False),
        ("a.txt", "b.txt", False),
        ("ann", "bob", False),
        ("unused = 9", "unused = 8", False),
        ("user.age == 3", "3 == user.age", False),
        ("age=3", "age=4", True),
        ("[1, 2]", "[3, 0]", True),
        ("0.5", "0.0", True),
        ("want = 7", "want = 0", True),
        ("self.unused = 9", "self.skipTest('later')", True),
        ("self.unused = 9", "raise unittest.SkipTest", True),
        ("def test_fields", "@later\ndef test_fields", True),
        ("class Sums", "test_read = None\nclass Sums", True),
        ("unittest.TestCase", "object", True),
        ("    assert got", "    while False:\n        assert got", True),
    ],
)
def test_set_up_counts_only_where_an_assertion_depends_on_it(old, new, is_weaker):
    before, after = {PY: SET_UP}, {PY: SET_UP.replace(old, new)}
    assert bool(SuiteChange(Versions(before.get, after.get, [PY])).weakenings()) == is_weaker
