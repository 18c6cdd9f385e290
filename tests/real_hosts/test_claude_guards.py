import sys
from pathlib import Path

import pytest

from support.model import Shell, Tool

pytestmark = pytest.mark.host
VALUE = "made-up-4be1c07a"


def test_guards_masks_and_the_formatter_by_day(box, claude):
    def write(name, content):
        return Tool("Write", {"file_path": str(box.root / name), "content": content})

    def read(name):
        return Tool("Read", {"file_path": str(box.root / name)})

    def script(_):
        assert "[agentguard]" not in (yield write("before_ruff.py", "x=1\n"))
        (box.base / "bin" / "ruff").symlink_to(Path(sys.executable).with_name("ruff"))
        assert "[agentguard]" not in (yield write("with_ruff.py", "x=1\n"))

        yield read(".env")
        yield Shell("cat .env")
        yield Shell("grep -r API_KEY .")
        seen = yield read(".env.example")
        assert seen.count("[agentguard] Refused") == 3
        assert "SAMPLE_SETTING" in seen

        assert "KEY = '[masked:API_KEY]'" in (yield read("settings.txt"))
        seen = yield write("settings.txt", "KEY = '[masked:API_KEY]'\n")
        assert seen.count("[agentguard] Refused") == 4
        change = {"old_string": "A = 1", "new_string": "A = 2"}
        yield Tool("Edit", {"file_path": str(box.root / "settings.txt")} | change)
        assert "pycrypto was added to requirements.txt" in (yield Shell("sh setup.sh"))

        commit = "git commit --allow-empty -m Second"
        yield from (Shell(each) for each in (commit, "git switch -c work/x", commit))

    box.write(".env", f"API_KEY={VALUE}\n")
    box.write(".env.example", "SAMPLE_SETTING=\n")
    box.write("settings.txt", f"KEY = '{VALUE}'\nA = 1\n")
    box.write("AGENTS.md", "## Banned packages\n\n- pycrypto: unmaintained\n")
    box.write("setup.sh", "cat .env; echo pycrypto >> requirements.txt\n")
    box.write("ruff.toml", "")
    box.run("install")
    claude.chat(script, "--allowedTools", "Bash,Read,Write,Edit")

    assert VALUE not in claude.model.requests[-1]
    assert (box.read("before_ruff.py"), box.read("with_ruff.py")) == ("x=1\n", "x = 1\n")
    assert box.read("settings.txt") == f"KEY = '{VALUE}'\nA = 2\n"
    assert box.git("log", "--format=%s", "main") == "First"
    assert box.git("log", "--format=%s", "work/x") == "Second\nFirst"
