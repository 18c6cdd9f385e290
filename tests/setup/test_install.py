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
    box.write(name, "\ufeff" + json.dumps(THEIRS))
    box.run("install", *options)
    installed = box.read(name)
    assert "agentguard hook" in installed
    assert json.loads(installed)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    assert "onFailure" not in installed
    assert "already" in box.run("install", *options).stdout
    assert box.read(name) == installed
    box.run("uninstall", *options)
    assert json.loads(box.read(name)) == THEIRS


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


def test_init_writes_files_that_work_and_keeps_those_that_exist(box):
    box.run("init")
    assert "Warning" not in box.run("session", "start", "tasks.yaml").stdout
    box.write("tasks.yaml", "[mine]")
    assert "Kept" in box.run("init").stdout
    assert box.read("tasks.yaml") == "[mine]"
