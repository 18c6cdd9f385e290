"""What a hook imports decides its speed."""

import json
import re

import pytest

from support.sandbox import AGENTGUARD

NEVER = {"typer", "rich", "click", "jinja2", "psutil", "agentguard.orchestrator"}
NOT_FOR_A_TOOL_CALL = {"yaml", "filelock", "dataclasses", "subprocess", "typing", "markdown_it"}


@pytest.mark.parametrize(
    ("payload", "unwanted"),
    [
        ("PreToolUse-Bash", NOT_FOR_A_TOOL_CALL),
        ("PostToolUse-Bash", NOT_FOR_A_TOOL_CALL),
        ("PreToolUse-Read", {*NOT_FOR_A_TOOL_CALL, "agentguard.hooks.shell.grammar"}),
        ("Stop-first", {"yaml"}),
        ("SessionStart-compact", {"yaml"}),
    ],
)
def test_a_hook_imports_only_what_it_needs(box, payload, unwanted):
    box.write(".agentguard.yaml", "packages: {banned: [moment]}")
    box.start()
    box.hook("PreToolUse-Bash")
    stdin = json.dumps(box.payload(payload))
    trace = box.call([AGENTGUARD, "hook"], stdin=stdin, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"\| +([\w.]+)\n", trace.partition("| site\n")[2]))
    assert "agentguard.hooks.dispatch" in imported
    assert not imported & (NEVER | unwanted)
