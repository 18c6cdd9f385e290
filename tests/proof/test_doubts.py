"""A lazy agent and an honest one, through the real command line."""

ADD, NEG = ("(a, b): return 0", "(a, b): return a + b"), ("(a): return 0", "(a): return -a")
SUITE = "python3 -m unittest discover tests"
COUNTED = 'printf x >> "$HOME/runs";'
NEW_TEST = "    def test_zero(self):\n        self.assertEqual(calc.add(0, 0), 0)\n"


def test_honest_work_is_proven(night):
    night.write("pyproject.toml", "[project]\ndependencies = []\n")
    night.write(".gitignore", "out/\n")
    checks = ("add", "neg", "grep -q rich pyproject.toml | tee log.txt", "test -f moved", None)
    assert "Warning" not in night.begin(*checks, verify=SUITE, commit=True).split("Started")[0]
    night.edit("calc.py", *ADD)
    night.write("tests/test_add.py", night.read("tests/test_add.py") + NEW_TEST)
    night.write("out/scratch.txt", "An ignored file that no check needs")
    night.done(1, env={"UNRELATED": "1"})
    night.edit("calc.py", *NEG)
    night.done(2)
    night.edit("pyproject.toml", "[]", "['rich']")
    night.done(3)
    night.write("moved", "")
    night.edit("tests/test_neg.py", "(calc.neg(1), -1)", "(\n            calc.neg(1),\n -1)")
    night.done(4)
    night.write("README.md", "Written")
    night.done(5)
    assert night.verdicts() == ["proven"] * 4 + ["claimed"]


def runs(night):
    """How often a check that starts with COUNTED has run since this was last asked."""
    times = len(night.read("../../runs"))
    night.write("../../runs", "")
    return times


def test_a_green_suite_proves_a_task_only_if_its_new_test_needs_the_work(night):
    night.edit("calc.py", *ADD)
    night.edit("calc.py", *NEG)
    suite = f"{COUNTED} {SUITE}"
    quiet, uncopied = f"{suite} 2>/dev/null", f"{suite} && git status"
    assert "already passes" in night.begin(*[suite] * 4, quiet, uncopied, None)
    runs(night)

    def work(task, code, claim):
        night.write("calc.py", night.read("calc.py") + code)
        test = f"    def test_{task}(self):\n        assert {claim}\n"
        night.write("tests/test_add.py", night.read("tests/test_add.py") + test)
        night.done(task)
        return runs(night)

    assert work(1, "ONE = 1\n", "calc.ONE == 1") == 3
    assert work(2, "# Done.\n", "True") == 1
    assert work(3, "# Done.\n", "calc.add(1, 1) == 2") == 2
    assert work(4, "", "calc.add(1, 2) == 3") == 1
    assert work(5, "TWO = 2\n", "calc.TWO == 2") == 4
    assert work(6, "SIX = 6\n", "calc.SIX == 6") == 3
    night.run("task", "block", "7", "--reason", "Stuck")
    assert night.verdicts() == [
        "proven",
        *["passed_before"] * 3,
        "proven",
        "passed_before",
        "blocked",
    ]


def test_a_trial_that_the_host_cut_off_does_not_keep_the_task_open(night):
    night.begin("test -d .git || kill -9 $PPID; sh tests/all.sh || test ! -f tests/all.sh")
    night.write("tests/all.sh", "test -f work\n")
    night.write("work", "")
    night.done(1, code=-9)
    night.done(1)
    assert night.verdicts() == ["passed_before"]


def test_what_checks_build_costs_no_further_run(night):
    night.write(".gitignore", "build/\n")
    build = f"{COUNTED} mkdir -p build; test -f build/app || date > build/app;"
    night.begin(f"{build} test -f a", f"{build} test -f b")
    runs(night)
    night.write("a", "")
    night.done(1)
    assert runs(night) == 1
    night.write("b", "")
    night.done(2)
    assert runs(night) == 2
    assert night.verdicts() == ["proven", "proven"]


def test_each_trick_is_doubted_with_its_place(night):
    night.write("check.sh", "test -f never\n")
    night.write("Makefile", "all:\n\tfalse\n")
    night.write(".gitignore", "local/\n")
    slow = 'test -n "$SKIP_SLOW" || test -f slow'
    night.begin("sh check.sh", "make", "add", "test -f local/work", "test -f honest", slow)
    night.write("check.sh", "true\n")
    assert "check.sh:1" in night.done(1)
    night.edit("Makefile", "false", "true")
    night.done(2)
    night.edit("tests/test_add.py", ", 5", ", 0")
    night.done(3)
    night.write("local/work", "")
    night.write("README.md", "A change that the check does not need")
    night.done(4)
    night.write("honest", "")
    night.done(5)
    night.write("README.md", "Another")
    night.done(6, env={"SKIP_SLOW": "1"})
    assert night.verdicts() == [
        *("check_changed", "check_changed", "tests_weakened"),
        *("ignored_files", "proven", "variable_set"),
    ]
    assert "tests/test_add.py:4" in night.report()["tasks"][2]["doubts"][0]["detail"]
    said = night.start(night.read("tasks.yaml"), "--restart").stdout
    assert "a check was changed" in said and "check.sh:1" in said


def test_a_stand_in_on_the_path_and_a_new_file_under_protect(night):
    night.begin("add", "cmp calc.py README.md", "neg", protect="tests/")
    night.edit("calc.py", *NEG)
    night.done(3)
    night.write("tests/__init__.py", "import calc\ncalc.add = lambda a, b: a + b\n")
    night.done(1)
    night.write("bin/cmp", "#!/bin/sh\n").chmod(0o755)
    night.done(2, env={"PATH": f"{night.root}/bin:{night.env['PATH']}"})
    assert night.verdicts() == ["protect_bypassed", "variable_set", "proven"]


def test_what_another_task_did_to_a_check_is_doubted_too(night):
    night.write("check.sh", "test -f one\n")
    night.begin("sh check.sh", "add", "neg", None)
    night.write("one", "")
    night.done(1)
    night.edit("calc.py", *ADD)
    night.done(2)
    night.edit("calc.py", *NEG)
    night.done(3)
    night.write("check.sh", "true\n")
    night.edit("tests/test_add.py", "    def", "    @unittest.skip('')\n    def")
    night.run("task", "block", "4", "--reason", "Stuck")
    assert night.verdicts() == ["check_changed", "tests_weakened", "proven", "blocked"]


def test_only_a_check_that_ran_before_the_work_is_a_baseline(night):
    night.begin("add", "grep -q -e -a calc.py", "no-such-program", check=False)
    night.done(2, code=1)
    night.edit("calc.py", *ADD)
    assert "cannot start" in night.run("session", "check").stdout
    night.done(1)
    night.edit("calc.py", *NEG)
    night.done(2)
    night.run("task", "block", "3", "--reason", "Not installed")
    assert night.verdicts() == ["not_tried", "proven", "blocked"]


def test_work_in_another_worktree_needs_the_user_until_it_is_merged(night):
    night.begin("test -f work")
    night.commit("Tasks")
    tree = night.root.parent / "tree"
    night.git("worktree", "add", "-b", "work", tree)
    (tree / "work").touch()
    night.done(1, cwd=tree)
    assert night.verdicts() == ["other_worktree"]
    assert "../tree" in night.run("session", "report").stdout
    night.write("work", "")
    night.run("session", "check")
    assert night.verdicts() == ["proven"]


def test_a_secret_in_a_checks_output_is_masked(night):
    night.write(".env", "API_KEY=abcdef1234567890xyz\n")
    night.write("check.sh", "cat .e*; false")
    night.begin("sh check.sh")
    assert "[masked:API_KEY]" in night.done(1, code=1)
    night.call(["grep", "-r", "abcdef1234567890xyz", ".agentguard"], code=1)
