import os
import shutil
import subprocess
import sys

import pytest

from agentguard.state.checkpoints import differences, exact, taking, users_files, writing
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project

VALUE, PUBLIC = "k7Qz91xWm4Lp0aTr", "p3Vn58cYe2Hs6dUb"


def started(box):
    store = Checkpoints(Project(str(box.root)), "night")
    store.project.make_state_folder()
    return store, users_files.take_first(store, box.git("rev-parse", "HEAD")).tree


def changes(store, before, checkpoint):
    return {each.path: each.status for each in differences.changed(store, before, checkpoint.tree)}


def test_a_sandboxs_placeholders_are_in_no_checkpoint(box):
    store, first = started(box)
    for name in (".bashrc", ".claude/settings.json", ".env", "tracked"):
        box.write(name, "").chmod(0o444)
    box.git("add", "tracked")
    box.write("__init__.py", "")
    taken = taking.take(store)
    assert changes(store, first, taken) == {"__init__.py": "A", "tracked": "A"}
    assert not taken.left_out


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_files_that_leave_a_sparse_checkout_are_not_deleted(box, index):
    for name in ("a/one", "b/two", "c/three"):
        box.write(name, name)
    box.commit("More")
    box.git("sparse-checkout", "set", index, "a", "b")
    store, first = started(box)
    for cone in (["a"], ["a", "c"], ["a"]):
        box.git("sparse-checkout", "set", *cone)
        assert taking.take(store).tree == first
    box.git("sparse-checkout", "add", "b")
    (box.root / "b/two").unlink()
    assert changes(store, first, taking.take(store)) == {"b/two": "D"}


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_file_in_lfs_may_be_of_any_size(box, monkeypatch):
    for module in (taking, exact):
        monkeypatch.setattr(module, "LARGEST_FILE", 1000)
    box.write(".gitattributes", "*.bin filter=lfs -text\n")
    content = box.write("model.bin", os.urandom(5000)).read_bytes()
    store, first = started(box)
    assert taking.take(store).too_large == ["model.bin"]  # Git would store all of it.

    box.git("lfs", "install", "--skip-repo")
    taken = taking.take(store)
    assert not taken.too_large and changes(store, first, taken) == {"model.bin": "A"}
    assert content not in store.git("cat-file", "--batch", "--batch-all-objects")
    (box.root / "model.bin").unlink()
    writing.write_difference(store, str(box.root), first, taken.tree)
    assert (box.root / "model.bin").read_bytes() == content


@pytest.mark.parametrize("in_lane", [False, True])
def test_a_secret_is_not_public_because_the_agent_committed_it(box, in_lane):
    box.write(".gitignore", ".env\n")
    box.write(".env", f"API_TOKEN={VALUE}\nDEMO_TOKEN={PUBLIC}\n")
    box.write("config.json", f"{PUBLIC}\n")
    box.commit("More")
    store, _ = started(box)
    folder = box.base / "lane" if in_lane else box.root
    if in_lane:
        box.git("worktree", "add", "-q", "--detach", folder)
    (folder / "config.json").write_text("an earlier task's\n")
    box.git("commit", "-qam", "Earlier", cwd=folder)
    before = taking.take(store, str(folder)).tree

    (folder / "config.json").write_text(VALUE)
    box.git("commit", "-qam", "The agent's own", cwd=folder)
    (folder / "staged.txt").write_text(VALUE)
    (folder / "demo.txt").write_text(PUBLIC)
    box.git("add", "-A", cwd=folder)

    taken = taking.take(store, str(folder))
    assert taken.with_secret_values == ["config.json", "staged.txt"]
    assert changes(store, before, taken) == {"demo.txt": "A"}


def test_a_file_is_put_in_place_across_two_mounts_of_one_device(box):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    box.write("drafts/0", "new\n")
    code = f"import {writing.__name__} as w; w.put_in_place('.', [], {{'README.md': 'drafts/0'}})"
    script = 'mount --bind drafts drafts && "$0" -c "$1"'
    box.call(["unshare", "-Urm", "sh", "-c", script, sys.executable, code])
    assert box.read("README.md") == "new\n"
    assert sorted(os.listdir(box.root)) == [".git", "README.md", "drafts"]
