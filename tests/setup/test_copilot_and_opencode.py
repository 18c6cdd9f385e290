"""The two hosts that get a file of their own, through their recorded payloads."""

import json

import pytest

from support.sandbox import AGENTGUARD, OWNER, PAYLOADS

FILES = {
    ("copilot", "local"): ".github/hooks/agentguard.json",
    ("copilot", "user"): "../../.copilot/hooks/agentguard.json",
    ("opencode", "local"): ".opencode/plugins/agentguard.js",
    ("opencode", "user"): "../../.config/opencode/plugins/agentguard.js",
}
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Delete File: .env\n*** End Patch"


def faults(box, host, **more):
    said = json.loads(box.run("doctor", "--json", "--host", host, code=None, **more).stdout)
    return " ".join(each["text"] for each in said["findings"] if each["level"] == "fault")


def opencode(box, name, conversation=OWNER, **changes):
    """A recorded call of a plugin hook, as the plugin hands it on."""
    recorded = (PAYLOADS / "opencode" / f"{name}.json").read_text()
    payload = json.loads(recorded) | {"directory": str(box.root)} | changes
    payload["conversation"] = {"root": conversation} | changes.get("conversation", {})
    fields = payload["input"].get("event", {}).get("properties", payload["input"])
    fields["sessionID"] = changes.get("sessionID", conversation)
    return json.loads(box.run("hook", "--host=opencode", stdin=json.dumps(payload)).stdout or "{}")


@pytest.mark.parametrize(("host", "scope"), FILES)
def test_our_file_is_written_proven_renewed_and_removed(box, host, scope):
    name, options = FILES[host, scope], ("--host", host, "--scope", scope)
    box.run("install", *options)
    current = box.read(name)
    assert box.git("status", "--porcelain") == ""
    assert not faults(box, host, env={"COPILOT_ALLOW_ALL": "true"})

    box.write(name, current.replace("PreCompact", "Older").replace("shell.env", "older"))
    assert "another version" in faults(box, host)
    box.write("tasks.yaml", "[one]")
    assert "up to date" in box.run("session", "start", "tasks.yaml", "--host", host).stdout
    assert box.read(name) == current
    assert not (box.root / FILES[host, "local"]).exists() or scope == "local"

    box.run("uninstall", *options)
    assert not (box.root / name).exists()
    assert not {".github", ".opencode"} & {path.name for path in box.root.iterdir()}


@pytest.mark.parametrize("host", ["copilot", "opencode"])
def test_a_file_of_the_users_under_our_name_is_left_alone(box, host):
    theirs = '{"version": 1, "hooks": {"Stop": [{"type": "command", "command": "say done"}]}}'
    box.write(FILES[host, "local"], theirs)
    for command in ("install", "uninstall"):
        assert "left as it is" in box.run(command, "--host", host, code=1).stderr
    assert box.read(FILES[host, "local"]) == theirs


def test_each_way_in_which_copilot_silently_skips_the_hooks_is_named(box):
    box.write("tasks.yaml", "[one]")
    assert "not trust" in box.run("session", "start", "tasks.yaml", "--host", "copilot").stdout
    trust = json.dumps({"trustedFolders": [str(box.root.parent)]})
    box.write("../../.copilot/config.json", f"// This file is managed automatically.\n{trust}")
    box.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    name = FILES["copilot", "local"]
    box.write(name, box.read(name).replace(AGENTGUARD, "/gone/agentguard"))
    found = faults(box, "copilot")
    assert "not trust" not in found
    assert "disableAllHooks" in found
    assert "/gone/agentguard, is not there" in found
    (hook,) = json.loads(box.read(name))["hooks"]["PreToolUse"]
    box.call(["sh", "-c", hook["command"]])  # Any other exit code would deny every call.


def test_each_of_copilots_tools_is_judged(box):
    def refusal(tool, fields):
        answer = box.hook("pre_tool_shell", "copilot", tool_name=tool, tool_input=fields)
        return answer.get("permissionDecision") == "deny"

    box.write(".env", "API_KEY=made-up-4be1c07a\n")
    assert refusal("Read", {"path": ".env"})
    assert refusal("Write", {"path": ".env", "file_text": ""})
    assert refusal("Edit", {"path": ".env", "old_str": "a", "new_str": "b"})
    assert refusal("Edit", PATCH)
    assert refusal("Grep", {"pattern": "KEY", "paths": ["src", ".env"], "output_mode": "content"})
    assert not refusal("Grep", {"pattern": "KEY"})
    reading = box.payload("pre_tool_shell", "copilot", tool_input={"command": "cat .env"})
    assert box.run("hook", stdin=json.dumps(reading)).output == ""  # The entry for Claude Code.


def test_each_of_opencodes_tools_is_judged(box):
    def refusal(name, **fields):
        return "block" in opencode(box, f"before_{name}", output={"args": fields})

    box.write("config/.env", "API_KEY=made-up-4be1c07a\n")
    box.write(".env", "API_KEY=made-up-4be1c07a\n")
    assert refusal("shell", command="cat .e*", workdir="config")
    assert refusal("read", filePath=".env")
    assert refusal("write", filePath=".env", content="")
    assert refusal("edit", filePath=".env", oldString="a", newString="b")
    assert refusal("apply_patch", patchText=PATCH)
    assert refusal("grep", pattern="KEY")
    assert not refusal("glob", pattern=".env")
    assert refusal("write", filePath="large", content="x" * 17 * 2**20)


def test_a_subagent_is_bound_like_its_worker_and_may_stop(box):
    box.start()
    child = {"conversation": "child", "agent_id": "child", "parent_agent_id": OWNER}
    assert box.hook("stop_subagent", "copilot", **child) == {}
    ending = {"command": "agentguard session end"}
    assert "Refused" in str(box.hook("pre_tool_shell", "copilot", tool_input=ending, **child))
    assert opencode(box, "step_finish_stop", sessionID="child") == {}
    assert "Not finished" in opencode(box, "step_finish_stop")["block"]


def test_an_mcp_servers_output_is_masked_on_opencode(box):
    box.write(".env", "API_KEY=made-up-4be1c07a\n")
    output = {"content": [{"type": "text", "text": "It is made-up-4be1c07a."}]}
    part = opencode(box, "after_glob", output=output)["output"]["content"][0]
    assert part == {"type": "text", "text": "It is [masked:API_KEY]."}
