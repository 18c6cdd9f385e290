import os
import resource
import subprocess

import pytest

from agentguard.state.checkpoints.originals import Originals
from agentguard.state.project import Project
from support.sandbox import AGENTGUARD, OWNER


@pytest.mark.parametrize("total", [3, 600], ids=["copied", "left to a checkpoint"])
def test_protected_files_are_known_refused_and_put_back(box, night, total):
    library = box.base / "library"
    box.git("init", "-q", library)
    (library / "check.py").write_text("assert True\n")
    box.git("add", "-A", cwd=library)
    box.git("commit", "-qm", "Library", cwd=library)
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "tests/shared")
    for number in range(total):
        box.write(f"tests/unit/test_{number}.py", f"assert {number}\n")
    box.write("tests.py", "not protected\n")
    box.commit("Tests")
    box.write("tests/unit/test_1.py", "uncommitted\n").chmod(0o755)
    box.write("tests/odd\tname é.py", "untracked\n")
    box.start("{protect: [tests/], tasks: [one, two]}")
    evening = night.files()

    project = Project(str(box.root))
    files = Originals(project, project.live_ids()[0])
    assert (files.checkpoint is not None) == (total > 500)
    assert len(list(files.within(f"{box.root}/tests/unit"))) == total
    assert len(list(files.within(str(box.home)))) == total + 2
    assert all(name in files for name, _ in files.items())
    assert not any(name in files for name in ("tests", "tests.py", "tests/unit/test_", "a", "z"))
    assert box.refusal("Write", file_path="tests/shared/check.py", content="")
    assert box.refusal("Bash", command="rm -rf tests/unit")
    assert not box.refusal("Write", file_path="tests/unit/test_new.py", content="")

    box.git("worktree", "add", "-q", box.base / "tree")
    box.run("task", "done", "1", cwd=box.base / "tree")
    (box.root / "tests/unit/test_0.py").touch()
    (box.root / "tests/unit/test_1.py").unlink()
    for name in ("unit/test_2.py", "shared/check.py", "odd\tname é.py"):
        box.write(f"tests/{name}", "pass\n")
    changed = (
        "tests/odd name é.py, tests/shared/check.py, tests/unit/test_1.py, tests/unit/test_2.py"
    )
    assert f"changed: {changed}. " in box.run("task", "done", "2", code=1).stderr
    box.run("task", "restore")
    assert night.files() == evening
    box.run("task", "done", "2")


def test_a_huge_file_is_protected_in_little_memory_and_a_secret_is_not_copied(box):
    os.truncate(box.write("model.bin", "weights"), 1100 * 2**20)
    box.write(".env", "API_TOKEN=tok3n-0f-the-user-91\n")
    box.write("tasks.yaml", "{protect: [model.bin, .env], tasks: [one, two]}")
    subprocess.run(
        [AGENTGUARD, "session", "start", "tasks.yaml", "--no-install"],
        env=box.env | {"CLAUDE_CODE_SESSION_ID": OWNER},
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20,) * 2),
    )
    box.call(["grep", "-r", "tok3n", ".agentguard", ".git"], code=1)
    box.run("task", "done", "1")
    box.write("model.bin", "")
    box.write(".env", "")
    assert "changed: .env, model.bin" in box.run("task", "done", "2", code=1).stderr
    assert "no good copy of .env, model.bin" in box.run("task", "restore", code=1).stderr
