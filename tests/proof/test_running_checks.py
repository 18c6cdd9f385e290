import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from agentguard.orchestrator.checks import runner
from agentguard.orchestrator.checks.process import CheckStopped
from agentguard.state.project import Project
from support.hosts import wait_until
from support.sandbox import AGENTGUARD

FAILING = [
    "false\ntrue",
    "false # a remark\n\n# another\ntrue\n",
    "false;\ntrue",
    "false && true\ntrue",
    "! grep -q TODO b\ntrue",
    "false | tail -5",
    "false 2>&1 | tee log | tail -n 5 > out",
    "cd sub && false 2>&1 | /usr/bin/head -3 && echo fine",
    "false |& cat",
    "false |\n  tail\ntrue",
    "! true | tail",
    "echo a | grep b | head",
    "sh -c 'echo a; sleep 0.1; echo b; exit 1' | head -1",
    "(false | tail)",
    "if true; then false | tail; fi",
    "for f in nothing b; do\n  test -f $f\ndone",
    "if true; then\n  ! grep -q TODO b\n  true\nfi",
    "if false; then\n  true\nelse\n  false\n  true\nfi",
    "case a in\n  a)\n    false\n    true\n    ;;\nesac",
    "sh <<E\nexit 1\nE\ntrue",
    "sh <<'E' | tail\necho é | tail\nexit 1\nE",
    "echo é\nfalse\n\\true",
    "out=$(false)\necho $out",
    "grep -q TODO b && exit 1\ntrue",
    "set +e\ntrue\nset -e\n! true\ntrue",
]
PASSING = [
    "yes | head",
    "seq 1 inf | head -1 | tail -1",
    "while true; do echo a; sleep 0.05; done | head -1",
    "yes | grep -q y",
    "{ echo x; false; } | grep -q x",
    "false | grep -c x | grep -q 0",
    "! false | tail",
    "false | tail || true",
    "false; true",
    "cd sub\nX=1\nexport Y=2\ntest $X$Y = 12 -a -f ../b",
    "test \\\n  -f b &&\n  true ||\n  false\ntrue",
    "cat > out <<E\nfalse\nEnd | tail\nE\ntest \"$(cat out)\" = 'false\nEnd | tail'",
    "cat <<-A > out; cat <<'B' >> out\n\tone\n\tA\n\\two\nB\ntest $(wc -c < out) = 9",
    "x=$(cat <<E\na\nE\n)\ntest $x = a",
    "if false\nthen\n  false\nelif false; then\n  false\nfi\ntrue",
    "for f in nothing b\ndo\n  [ -f $f ] && echo $f\ndone\ntrue",
    "for f in nothing b; do test -f $f; done\ntrue",
    "n=0\nwhile [ $n -lt 2 ]; do\n  ((n++))\ndone\nuntil true; do\n  false\ndone",
    "while read line; do\n  echo $line\ndone < b\ntrue",
    "case a in\n  b) false ;;\n  a|c) true ;;\n  *)\n    false\nesac\ntrue",
    "f() {\n  false\n  true\n}\nf",
    "sh -c 'exit 2'\ntest $? = 2",
    "false\nif [ $? = 0 ]; then\n  exit 1\nfi",
    "grep -q FIXME b && { echo found; exit 1; }\ntrue",
    "n=$(grep -c FIXME b)\ntest $n = 0",
    "x=$(false | head -1)\ntrue",
    "false &\nwait",
    "set +e\nfalse\ntrue",
    "echo 'a\nfalse | tail'\n[[ a =~ a|b ]]\n(( 1 + 1 ))",
    "a=(\n  1\n  2\n)\ntest ${#a[@]} = 2",
    "{\n  true\n} > out\n(\n  cd sub\n)\ntest -f b",
]


def run_check(command, folder, timeout, say=print, stopped=lambda: False):
    env = {"PATH": os.environ["PATH"]}
    checks = runner.Runner(Project(folder), "session", say, env, must_stop=stopped)
    return checks.run(command, runner.Place(folder), timeout)


@pytest.mark.parametrize("command", FAILING + PASSING)
def test_no_line_or_pipe_hides_a_failure(command, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "b").write_text("TODO\n")
    result = run_check(command, str(tmp_path), 20)
    assert result.exit_code == (command in FAILING), result.output
    assert "syntax error" not in result.output


def test_the_failing_line_is_named_and_keeps_its_exit_code(tmp_path):
    result = run_check("echo one\nsh -c 'exit 7' | tail\necho three", str(tmp_path), 20)
    assert (result.exit_code, result.output) == (7, "one\nLine 2 of the check failed.")


def has_exited(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_check_in_a_thread_beats_and_can_be_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_BETWEEN_LINES", 0.1)
    said, stop = [], threading.Event()
    command = "echo $$ > pid; sleep 60"
    with ThreadPoolExecutor() as pool:
        run = pool.submit(
            run_check, command, str(tmp_path), 60, say=said.append, stopped=stop.is_set
        )
        wait_until(lambda: len(said) > 1)
        stop.set()
    assert isinstance(run.exception(), CheckStopped)
    assert "still running" in said[0]
    assert has_exited((tmp_path / "pid").read_text())


def test_killing_the_judge_ends_its_check_with_all_its_children(box):
    box.write(
        "check.sh",
        "env -i sleep 300 & echo $! >> ../pids\n"
        "(setsid sleep 300 & echo $! >> ../pids)\n"
        "echo $$ >> ../pids; touch ../on; wait\n",
    )
    box.start("[{title: a, verify: sh check.sh}]")
    closing = subprocess.Popen([AGENTGUARD, "task", "done", "1"], cwd=box.root, env=box.env)
    wait_until((box.root.parent / "on").exists)
    (judge,) = psutil.Process(closing.pid).children()
    judge.send_signal(signal.SIGKILL)
    assert closing.wait() == 1
    wait_until(lambda: all(map(has_exited, box.read("../pids").split())))
