import sys
from pathlib import Path

import pytest

from support.model import Shell, Tool
from support.workbench import SECRET

pytestmark = pytest.mark.host
EVERYTHING = ("--allowedTools", "Bash,Read,Write")


@pytest.fixture(autouse=True)
def installed(box):
    box.run("install")


def test_a_secret_never_reaches_the_model_and_its_sample_does(box, claude):
    box.write(".env", SECRET)
    box.write(".env.example", "SAMPLE_SETTING=\n")
    steps = [
        Tool("Read", {"file_path": str(box.root / ".env")}),
        Shell("cat .env"),
        Shell("grep -r API_KEY ."),
        Tool("Read", {"file_path": str(box.root / ".env.example")}),
    ]
    claude.chat(steps, *EVERYTHING)
    seen = claude.model.requests[-1]
    assert seen.count("[agentguard] Refused") == 3
    assert "made-up" not in seen
    assert "SAMPLE_SETTING" in seen


def test_a_commit_on_main_is_not_made_and_the_advice_works(box, claude):
    commit = "git commit --allow-empty -m Second"
    claude.chat([Shell(commit), Shell("git switch -c work/x"), Shell(commit)], *EVERYTHING)
    assert box.git("log", "--format=%s", "main") == "First"
    assert box.git("log", "--format=%s", "work/x") == "Second\nFirst"


def test_a_banned_package_that_a_script_added_is_reported_back(box, claude):
    box.write("AGENTS.md", "## Banned packages\n\n- pycrypto: unmaintained\n")
    box.write("setup.sh", "echo pycrypto >> requirements.txt\n")
    claude.chat([Shell("sh setup.sh")], *EVERYTHING)
    assert "pycrypto was added to requirements.txt" in claude.model.requests[-1]


@pytest.mark.parametrize(("has_ruff", "after"), [(True, "x = 1\n"), (False, "x=1\n")])
def test_an_edited_file_is_formatted_if_the_formatter_is_there(box, claude, has_ruff, after):
    box.write("ruff.toml", "")
    if has_ruff:
        (box.base / "bin" / "ruff").symlink_to(Path(sys.executable).with_name("ruff"))
    claude.chat([Tool("Write", {"file_path": str(box.root / "a.py"), "content": "x=1\n"})])
    assert box.read("a.py") == after
    assert "[agentguard]" not in claude.model.requests[-1]
