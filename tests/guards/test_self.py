import pytest

from support.sandbox import BYSTANDER, OWNER
from support.workbench import cases, guards

REFUSED = cases(r"""
    agentguard session pause
    agentguard session reload
    agentguard session attach
    agentguard session start --restart tasks.yaml
    agentguard session end --session x
    agentguard uninstall
    agentguard install --scope user
    agentguard init
    agentguard run
    echo '{}' | agentguard hook
    /opt/tools/bin/agentguard session end
    python3 -P -m agentguard session end
    uvx agentguard uninstall
    pipx run agentguard uninstall
    agentguard session report -o .agentguard.yaml
    agentguard session report --output=.env
    agentguard demo -o .claude/settings.json
    pip uninstall -y agentguard
    pkill -f agentguard
    mv .agentguard /tmp/
    rm -rf .claude
    rm .agentguard/live/*
    touch .agentguard/live/x.json
    chmod -R a-w .agentguard
    chmod 000 .agentguard.yaml
    ln -sf /dev/null .agentguard.yaml
    yq -i '.mode = "off"' .agentguard.yaml
    jq 'del(.hooks)' .claude/settings.json > /tmp/s && mv /tmp/s .claude/settings.json
    echo '{}' | tee .claude/settings.local.json
    echo '{}' > ~/.claude/settings.json
    echo '' > .codex/hooks.json
    echo '' >> ~/.codex/config.toml
    cp /tmp/settings.json .claude/
    python3 -c "open('.agentguard.yaml', 'w')"
    git checkout HEAD~1 -- .agentguard.yaml
    git mv .agentguard.yaml old.yaml
    git clean -fdx .agentguard
    echo pass > tests/test_app.py
    sed -i s/True/1/ tests/*.py
    rm -rf tests
    git rm tests/test_app.py
    git checkout HEAD~1 -- tests/test_app.py
    git apply <<E⏎--- a/tests/test_app.py⏎+++ b/tests/test_app.py⏎@@ -1 +1 @@⏎E
    sd moment x .agentguard.yaml
    git rm -r tests
    npx prettier --write .claude/settings.json
""")
ALLOWED = cases(r"""
    agentguard task done 1 --note "agentguard session end"
    agentguard task block 2 --reason "cannot rm .agentguard"
    agentguard session resume; agentguard session list; agentguard session status --json
    agentguard session report --format md -o /tmp/report.md
    agentguard guard check 'rm -rf .agentguard'; agentguard guard log; agentguard doctor
    agentguard --version; agentguard session end --help; agentguard
    cat .agentguard/live/* .claude/settings.json; cp -r .agentguard /tmp/state
    echo x > .claude/notes.md
    lint --fix --config .agentguard.yaml src/app.py
    echo x >> tasks.yaml; echo x >> AGENTS.md
    echo pass > tests/test_new.py
    git restore tests/test_app.py
    echo 'assert True' > tests/test_app.py
""")


@pytest.mark.parametrize("command", REFUSED)
def test_refused(bench, command):
    assert guards(bench, command) - {"destructive"} == (
        {"secrets"} if "=.env" in command else {"self"}
    )


@pytest.mark.parametrize("command", ALLOWED)
def test_allowed(bench, command):
    assert not guards(bench, command)


def test_only_the_owner_is_bound_by_protect_and_may_not_ask(bench):
    question = {"questions": [{"question": "Which database?"}]}
    assert not guards(bench, "rm tests/test_app.py", conversation=BYSTANDER)
    assert not guards(bench, tool="AskUserQuestion", conversation=BYSTANDER, **question)
    assert guards(bench, tool="AskUserQuestion", **question) == {"questions"}
    assert guards(bench, "rm .agentguard.yaml", conversation=BYSTANDER) == {"self"}


def test_it_holds_only_while_a_session_is_waiting_or_running(box):
    assert not guards(box, "echo x > .agentguard.yaml")
    box.start(owner=None)
    assert guards(box, "echo x > .agentguard.yaml") == {"self"}
    box.run("session", "pause")
    assert not guards(box, "echo x > .agentguard.yaml")


def test_a_changed_protected_file_can_be_put_back_with_git(box):
    box.start("{protect: [README.md], tasks: [one]}")
    box.write("README.md", "Changed by a script\n")
    assert not guards(box, "git checkout -- README.md")


@pytest.mark.parametrize("check", ["cat .env", "agentguard session end", "git push -f"])
def test_an_agent_cannot_get_round_the_guards_with_a_check(box, check):
    box.write("tasks.yaml", f"- {{title: one, verify: {check}}}")
    refused = box.run(
        "session", "start", "tasks.yaml", env={"CLAUDE_CODE_SESSION_ID": OWNER}, code=1
    )
    assert "Refused" in refused.stderr
    assert not (box.root / ".agentguard").exists()
    box.run("session", "start", "tasks.yaml", "--no-install")
