import json

import pytest

from support.sandbox import AGENTGUARD

LOCAL = ".claude/settings.local.json"
THEIRS = {
    "model": "모델",
    "permissions": {"allow": ["Bash(ls *)"], "deny": ["Read(./x)"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
}


@pytest.mark.parametrize(
    ("host", "scope", "name"),
    [
        ("claude", "local", LOCAL),
        ("claude", "project", ".claude/settings.json"),
        ("claude", "user", "../../.claude/settings.json"),
        ("codex", "local", ".codex/hooks.json"),
        ("gemini", "user", "../../.gemini/settings.json"),
    ],
)
def test_install_merges_is_harmless_to_repeat_and_is_undone(box, host, scope, name):
    options = ("--host", host, "--scope", scope)
    box.write(name, json.dumps(THEIRS))
    box.run("install", *options)
    installed = box.read(name)
    assert "agentguard hook" in installed
    assert json.loads(installed)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert "onFailure" not in installed
    assert "already" in box.run("install", *options).stdout
    assert box.read(name) == installed
    box.run("uninstall", *options)
    assert box.read(name) == json.dumps(THEIRS)


def test_the_permission_goes_where_the_host_honours_it_and_stays_out_of_git(box):
    box.run("install", "--scope", "project")
    assert "permissions" not in json.loads(box.read(".claude/settings.json"))
    allowed = json.loads(box.read(LOCAL))["permissions"]["allow"]
    assert allowed == ["Bash(agentguard task *)", f"Bash({AGENTGUARD} task *)"]
    assert box.git("status", "--porcelain", "-uall") == "?? .claude/settings.json"
    box.run("uninstall", "--scope", "project")
    assert not list(box.root.glob(".claude/*"))


@pytest.mark.parametrize("content", ['{"a": 1,}', "[]", '{"hooks": {"Stop": {}}}', "// note\n{}"])
def test_settings_that_cannot_be_read_are_not_overwritten(box, content):
    box.write(LOCAL, content)
    box.write("tasks.yaml", "[one]")
    for command in (["install"], ["uninstall"], ["session", "start", "tasks.yaml"]):
        assert "left as it is" in box.run(*command, code=1).stderr
    assert box.read(LOCAL) == content
    assert not (box.root / ".agentguard").exists()


def test_gemini_gets_milliseconds_and_a_missing_program_blocks_nothing(box):
    box.run("install", "--host", "gemini")
    (hook,) = json.loads(box.read(".gemini/settings.json"))["hooks"]["BeforeTool"][0]["hooks"]
    assert hook["timeout"] == 10_000
    box.call(["sh", "-c", hook["command"].replace(AGENTGUARD, "/gone/agentguard")], code=1)


def aged(text):
    """As an earlier version might have registered it."""
    settings = json.loads(text)
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash"
    settings["hooks"]["PostToolUse"][0]["hooks"][0]["timeout"] = 5
    settings["hooks"]["Retired"] = settings["hooks"].pop("SessionEnd")
    return json.dumps(settings, indent=2) + "\n"


@pytest.mark.parametrize(
    ("host", "scope", "name"),
    [
        ("claude", "local", LOCAL),
        ("claude", "project", ".claude/settings.json"),
        ("claude", "user", "../../.claude/settings.json"),
        ("codex", "user", "../../.codex/hooks.json"),
    ],
)
def test_a_start_brings_an_old_registration_up_to_date_where_it_lies(box, host, scope, name):
    box.run("install", "--host", host, "--scope", scope)
    current = box.read(name)
    box.write(name, aged(current))
    box.write("tasks.yaml", "[one]")
    assert "up to date" in box.run("session", "start", "tasks.yaml", "--host", host).stdout
    assert json.loads(box.read(name)) == json.loads(current)
    copies = [each for each in box.home.rglob("*.json") if "agentguard hook" in each.read_text()]
    assert [each for each in copies if "agentguard/" not in str(each)] == [
        (box.root / name).resolve()
    ]


def test_an_update_keeps_what_the_user_chose_and_leaves_an_older_install(box):
    older = box.write("../older/agentguard", "#!/bin/sh\n").resolve()
    older.chmod(0o755)
    box.run("install")
    chosen = box.read(LOCAL).replace('"timeout": 60', '"timeout": 300, "statusMessage": "Tidying"')
    box.write(LOCAL, chosen.replace(f"{AGENTGUARD} hook", f"{older} hook"))
    box.write("tasks.yaml", "[one]")
    assert "out of date" in box.run("session", "start", "tasks.yaml", "--no-install").stdout
    box.run("session", "start", "tasks.yaml", "--restart", "--name", "second", code=None)
    assert box.read(LOCAL) == chosen


def test_a_shared_file_keeps_a_command_that_works_only_for_others(box):
    box.run("install", "--scope", "project", env={"PATH": f"{AGENTGUARD[:-11]}:{box.env['PATH']}"})
    shared = box.read(".claude/settings.json")
    box.write("tasks.yaml", "[one]")
    box.run("session", "start", "tasks.yaml")
    assert box.read(".claude/settings.json") == shared
    assert f"{AGENTGUARD} hook" in box.read(LOCAL)


def test_our_status_line_never_replaces_or_hides_the_users(box):
    box.run("install", "--scope", "project")
    assert "statusLine" not in box.read(".claude/settings.json")
    assert json.loads(box.read(LOCAL))["statusLine"]["command"] == f"{AGENTGUARD} status-line"
    theirs = {"statusLine": {"type": "command", "command": f"date; {AGENTGUARD} status-line"}}
    box.write("../../.claude/settings.json", json.dumps(theirs))
    box.run("install", "--scope", "project")
    assert "statusLine" not in box.read(LOCAL)
    box.run("install", "--scope", "user")
    box.run("uninstall", "--scope", "user")
    assert box.read("../../.claude/settings.json") == json.dumps(theirs)


def test_init_writes_files_that_work_and_keeps_those_that_exist(box):
    box.run("init")
    assert "Warning" not in box.run("session", "start", "tasks.yaml").stdout
    box.write("tasks.yaml", "[mine]")
    assert "Kept" in box.run("init").stdout
    assert box.read("tasks.yaml") == "[mine]"
