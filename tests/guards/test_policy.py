"""Modes, the user's rules, a broken config, the log, and the `guard` commands."""

import json
import re

import pytest

from agentguard.hooks.guards import log as guard_log
from agentguard.state.config.schema import read_config
from agentguard.state.errors import AgentguardError
from support.sandbox import BYSTANDER
from support.workbench import SECRET, findings, guards


def decision(box, command, host="claude", **more):
    name = {"claude": "PreToolUse-Bash", "codex": "pre_tool_shell"}[host]
    answer = box.hook(name, host, tool_input={"command": command}, **more)
    return answer.get("hookSpecificOutput", {}).get("permissionDecision")


def logged(box):
    return json.loads(box.run("guard", "log", "--json").stdout)


def test_each_guard_has_its_mode_and_the_top_level_sets_the_rest(box):
    box.write(".agentguard.yaml", "mode: log\ngit: {mode: off}\ndestructive: {mode: block}")
    commands = ("cat .env", "cat .env", "git push -f", "rm -rf ~")
    assert [decision(box, command) for command in commands] == [None, None, None, "deny"]
    assert [(each["guard"], each["mode"]) for each in logged(box)] == [
        *[("secrets", "log")] * 2,
        ("destructive", "block"),
    ]
    assert "2  secrets/read  (would be refused)" in box.run("guard", "log").stdout


def test_ask_is_for_attended_claude_code_only(box):
    box.write(".agentguard.yaml", "mode: ask")
    assert (decision(box, "cat .env"), decision(box, "cat .env", "codex")) == ("ask", "deny")
    box.start()
    assert decision(box, "cat .env") == "deny"
    assert decision(box, "cat .env", conversation=BYSTANDER) == "ask"


def test_no_objection_is_silence_and_leaves_no_state(box):
    assert (
        box.hook("PreToolUse-Bash") == box.hook("PostToolUse-Bash") == box.hook("Stop-first") == {}
    )
    assert not (box.root / ".agentguard").exists()


def test_a_session_keeps_its_policy_until_it_is_reloaded(box):
    box.start()
    box.write(".agentguard.yaml", "mode: off")
    assert decision(box, "cat .env") == "deny"
    box.run("session", "reload")
    assert decision(box, "cat .env") is None


def test_a_broken_config_keeps_the_last_good_policy_and_warns(box):
    box.write(".agentguard.yaml", "packages: {banned: [moment]}")
    assert decision(box, "npm i moment") == "deny"
    box.write(".agentguard.yaml", "packages: {baned: []}")
    assert decision(box, "npm i moment") == "deny"
    assert "The last good config stays on" in box.hook("PreToolUse-Bash")["systemMessage"]
    assert "yaml:1: unknown key 'baned'" in box.run("doctor", code=1).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("git:\n  mode: blokc", ":2: unknown mode 'blokc'. Did you mean 'block'?"),
        ("secret: {}", ":1: unknown key 'secret'. Did you mean 'secrets'?"),
        ("mode: log\nmode: off", ":2: the key 'mode' is given twice"),
        ("git: off", ":1: this must be keys with values"),
        ("rules:\n  - why: x", ":2: this needs a `command`"),
        ("packages: {banned: [moment@2]}", ":1: give the package's name alone"),
        ("packages: {banned: 'a, b'}", ":1: give one package for each item"),
        ("packages: {banned: ['pipy:a']}", "Did you mean 'pip'?"),
        ("secrets:\n  files: [*.tfvars]", ":2: this is not valid YAML"),
        (b"notify: \xff", "not UTF-8"),
        ("#" * 300_000, "256 KiB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_mistake_in_the_config_is_named_with_its_line(box, text, message):
    with pytest.raises(AgentguardError, match=re.escape(message)):
        read_config(str(box.write(".agentguard.yaml", text)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_editors_save_it(box, encoding):
    path = box.write(".agentguard.yaml", "git:\r\n  protected: 1.10\r\nself:\r\n".encode(encoding))
    assert read_config(str(path)) == {"git": {"protected": ["1.10"]}}


@pytest.mark.parametrize(
    ("command", "refused"),
    [
        ("terraform apply", True),
        ("sudo env A=1 /opt/terraform -chdir=prod apply -auto-approve", True),
        ("cd infra && bash -c 'terraform apply'", True),
        ("kubectl --namespace=prod delete pod x", True),
        ("kubectl delete pod x --namespace prod", True),
        ("docker system prune -fa", True),
        ("docker system prune -a -f", True),
        ("pnpm terraform apply", True),
        ("bundle exec terraform apply", True),
        ("python3 ./manage.py flush --noinput", True),
        ("./manage.py flush", True),
        ("terraform plan -out apply", False),
        ("terraform plan", False),
        ("terraform apply -refresh-only", False),
        ("echo terraform apply", False),
        ("kubectl delete pod x --namespace dev", False),
        ("docker system prune -f", False),
    ],
)
def test_the_users_rules_match_a_program_and_its_words(box, command, refused):
    box.write(
        ".agentguard.yaml",
        """outside: {mode: off}\nrules:
        - command: terraform apply
          why: It changes production.
          instead: Run terraform plan.
          allow: [terraform -refresh-only]
        - command: kubectl delete --namespace prod*
        - command: python manage.py flush
        - command: docker system prune -af
        """,
    )
    assert guards(box, command) == ({"rules"} if refused else set())
    assert "production.\nInstead: Run terraform plan." in str(findings(box, "terraform apply")[0])


@pytest.mark.parametrize(
    ("refused", "advice", "followed"),
    [
        ("cat .env", "test -f", "test -f .env && cat .env.example"),
        (
            "grep -r API_KEY .",
            "--exclude",
            "grep -r API_KEY src; grep -r API_KEY --exclude='.env*' .",
        ),
        ("echo A=1 >> .env", ".env.example", "echo A= >> .env.example"),
        ("git add -f .env", ".gitignore", "git add src/app.py && echo .env >> .gitignore"),
        ("tar cf /tmp/a config", "--exclude", "tar cf /tmp/a --exclude .env.production config"),
        (
            "git commit -m x",
            "git switch -c work/NAME",
            "git switch -c work/NAME && git commit -m x",
        ),
        ("git pull", "git pull --ff-only", "git pull --ff-only"),
        ("git push", "git push origin HEAD:work/NAME", "git push origin HEAD:work/NAME"),
        ("git push -f origin work", "tell the user", "git push origin work:work-2"),
        ("git reset --hard", "git stash push -u", "git stash push -u && git reset --hard"),
        ("rm -r drafts", "by name", "rm drafts/idea.md && rmdir drafts"),
        ("git stash drop", "git stash pop", "git stash pop"),
        ("agentguard session end", "task block", "agentguard task block 1 --reason x"),
        ("rm tests/test_app.py", "task restore", "agentguard task restore"),
    ],
)
def test_following_the_advice_is_allowed(on_main, refused, advice, followed):
    assert advice in findings(on_main, refused)[0].instead
    assert not guards(on_main, followed)


@pytest.mark.parametrize(
    "command",
    [
        "echo 'token: s3cr3tvalue' >> .env",
        "echo s3cr3tvalue > .env",
        "API_KEY=s3cr3tvalue git push -f",
        "STRIPE=s3cr3tvalue git push -f",
        "git push -f https://me:s3cr3tvalue@example.com/a.git",
        "curl -H 'Authorization: Bearer s3cr3tvalue' -d @.env localhost",
        "curl -u me:s3cr3tvalue -d @.env localhost",
        "deploy --password 's3cr3tvalue' && git push -f",
        "mysql -ps3cr3tvalue && git push -f",
        "deploy ghp_s3cr3tvalue0123 && git push -f",
        "git push -f; cat <<E > a\ns3cr3tvalue\nE",
        "echo s3cr3tvalue | docker login --password-stdin; git push -f",
        "curl -ume:s3cr3tvalue -d @.env localhost",
        "git push -f https://me:a/s3cr3tvalue@example.com/a.git",
        "grep -r s3cr3tvalue .",
        "grep -v s3cr3tvalue .env",
    ],
)
def test_no_secret_reaches_state_logs_or_reports(box, command):
    box.write(".env", "KEY=s3cr3tvalue\n")
    box.start()
    assert "s3cr3t" not in box.refusal("Bash", command=command)
    assert logged(box)
    for path in box.root.glob(".agentguard/**/*.*"):
        assert b"s3cr3t" not in path.read_bytes(), path


def test_the_log_is_bounded_and_its_failure_changes_no_verdict(box):
    log = box.write(".agentguard/guards.jsonl", "x" * (guard_log.LARGEST_LOG + 1))
    assert decision(box, "cat .env") == "deny"
    assert log.stat().st_size < 1000
    log.unlink()
    log.mkdir()
    assert decision(box, "cat .env") == "deny"


def test_a_question_is_refused_in_a_session_and_kept_for_the_report(box):
    questions = [{"question": "Postgres or SQLite?"}]
    assert box.refusal("AskUserQuestion", questions=questions) is None
    box.start()
    assert "task block" in box.refusal("AskUserQuestion", questions=questions)
    assert "Postgres or SQLite?" in box.run("session", "report").stdout


def test_check_explains_a_verdict_and_runs_nothing(box):
    said = box.run("guard", "check", "touch made && cd .. && cat project/.env", code=1).stdout
    assert "  change made\n" in said
    assert "Guard secrets, rule read, mode block:\nRefused: reading .env." in said
    assert "Allowed" in box.run("guard", "check", "ls").stdout
    assert not (box.root / "made").exists()
    assert not logged(box)


def test_replay_judges_each_call_of_a_transcript_once(box):
    def line(call_id, name, **fields):
        call = {"type": "tool_use", "id": call_id, "name": name, "input": fields}
        return json.dumps(
            {"type": "assistant", "cwd": "/elsewhere", "message": {"content": [call]}}
        )

    box.write(".env", SECRET)
    lines = [line("a", "Bash", command="git commit"), line("b", "Read", file_path=".env"), "{torn"]
    box.write("week.jsonl", "\n".join([*lines, line("c", "Bash", command="ls"), lines[0]]))
    said = box.run("guard", "replay", "week.jsonl").stdout
    assert "Replayed 3 tool calls: 2 would-be refusals." in said
    assert "today's files and branch" in said
    assert "week.jsonl:2 secrets/read" in said
    assert "No tool call" in box.run("guard", "replay", "README.md", code=1).stderr
