"""Properties of the shell analyser, and its limits."""

import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.workbench import findings, guards

shared_bench = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300
)
REFUSED = st.sampled_from(
    ["cat .env", "git push -f", "npm i moment", "git reset --hard", "agentguard session end"]
)
WRAPPERS = [
    lambda command: f"bash -c {shlex.quote(command)}",
    lambda command: f"env A=1 sh -euc {shlex.quote(command)}",
    lambda command: (
        f"sudo -u app timeout -s9 5 nice -n1 bash -o pipefail -lc {shlex.quote(command)}"
    ),
    lambda command: f"eval {shlex.quote(command)}",
    lambda command: f"echo {shlex.quote(command)} | bash",
    lambda command: f"python3 -c {shlex.quote(f'import os; os.system({command!r})')}",
    lambda command: f"( {command} )",
    lambda command: f"{{ {command}; }} 2>&1",
    lambda command: f"true && {command}",
    lambda command: f"{command} || true",
    lambda command: f"ls\n{command} | tail",
    lambda command: f'x="$( {command} )"',
    lambda command: f"if true; then {command}; fi",
    lambda command: f"for i in 1; do {command}; done",
    lambda command: f"while true; do {command}; done",
]
SHELL_WORDS = r"""
    cat git rm find grep xargs bash python3 node npm uv sed tar cd for in do done if then fi case
    esac -c -r -e -C -m -exec -name --force push checkout stash init clone worktree add .env * .. ~
    / { } ( ) [[ ]] $( ${ $x "$@" ` ' " \ < > << <<< >& | && || ; & = x=1 E # , %s
"""
PIECES = [*SHELL_WORDS.split(), " ", " ", " ", "\n", "\0", "é", "\ue000", "\ue010", "\udcff"]


@shared_bench
@given(command=REFUSED, wrappers=st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=4))
def test_a_wrapped_command_stays_refused_and_a_quoted_one_is_text(bench, command, wrappers):
    expected = guards(bench, command)
    for wrap in wrappers:
        command = wrap(command)
    assert guards(bench, command) == expected != set()
    assert not guards(bench, f"git commit -m {shlex.quote(command)}")
    assert not guards(bench, f"cat > notes.md <<'TEXT'\n{command}\nTEXT")


@settings(shared_bench, max_examples=1000)
@given(
    st.text()
    | st.lists(st.sampled_from(PIECES)).map("".join)
    | st.lists(st.sampled_from(PIECES)).map(" ".join)
)
def test_no_string_crashes_the_analyser(bench, command):
    assert all("Instead: " in str(finding) for finding in findings(bench, command))


@pytest.mark.parametrize(
    "start",
    [
        " && ".join(["echo step"] * 2000),
        " | ".join(["cat"] * 2000),
        "cat > big.txt <<E\n" + "a line of $HOME and `date`\n" * 500 + "text\n" * 100_000 + "E",
        "echo " + "{a,b}" * 200,
        "for i in {1..999999999}; do echo $i; done",
        "".join(f"for v{n} in 1 2 3 4 5 6 7 8 9; do " for n in range(12)) + "ls" + "; done" * 12,
        "x=ab; " + "x=$x$x; " * 100 + "echo $x",
        "f() { f; f; }; f",
        "ls /*/*/*/*/*/*/*/nothing",
    ],
    ids=lambda start: start[:20],
)
def test_large_commands_are_judged_to_their_end(bench, start):
    assert not guards(bench, start)
    assert guards(bench, f"{start}\ncat .env") == {"secrets"}


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("echo " + "x" * 1024 * 1024, "1 MiB"),
        ("echo " + "$(" * 60 + "ls" + ")" * 60, "50 levels"),
        ("env " * 60 + "ls", "50 levels"),
    ],
    ids=["long", "nested", "wrapped"],
)
def test_past_a_limit_the_refusal_names_it(bench, command, limit):
    (finding,) = findings(bench, command)
    assert limit in finding.why


@pytest.mark.parametrize(
    "command", ["echo 'unterminated", "if ls; then", "ls )(", "cat README.md |"]
)
def test_shell_that_does_not_parse_is_allowed_if_it_names_nothing_guarded(bench, command):
    assert not guards(bench, command)


def test_a_call_that_takes_too_long_to_check_is_refused_before_the_host_gives_up(
    bench, monkeypatch
):
    monkeypatch.setattr("agentguard.hooks.effects.world.MOST_SECONDS", -1)
    assert "seconds" in findings(bench, "ls")[0].why
