import os
import shutil

from agentguard.state.checkpoints import differences, taking
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project
from support.trees import read_files


def store_of(box):
    return Checkpoints(Project(str(box.root)), "night")


def test_a_checkpoint_has_the_users_files_and_leaves_their_git_alone(box):
    box.write(".gitignore", "*.log\n")
    box.write("forced.log", "tracked all the same\n")
    box.write(".env.production", "TOKEN=committed-long-ago\n")
    box.write("hidden.txt", "as committed\n")
    box.git("add", "-f", "forced.log")
    box.commit("More")
    box.git("update-index", "--skip-worktree", "hidden.txt")
    box.write("hidden.txt", "edited where git does not look\n")
    box.write("staged.txt", "one\n")
    box.git("add", "staged.txt")
    box.write("staged.txt", "one\ntwo\n")
    box.write('odd \n"name" é*.txt', "odd\n")
    box.write("debug.log", "ignored\n")
    box.write(".env", "TOKEN=not-for-the-record\n")
    os.truncate(box.write("huge.bin", ""), 600 * 2**20)
    os.mkfifo(box.root / "pipe")
    box.git("init", "-q", "nested")
    (box.home / ".gitconfig").unlink()
    index = (box.root / ".git/index").read_bytes()
    objects = box.git("count-objects", "-v")

    store = store_of(box)
    first = taking.take(store)

    files = read_files(store, first.tree, differences.entries(store, first.tree))
    assert files == {
        ".gitignore": b"*.log\n",
        "README.md": b"# Project\n",
        "forced.log": b"tracked all the same\n",
        "hidden.txt": b"edited where git does not look\n",
        "staged.txt": b"one\ntwo\n",
        'odd \n"name" é*.txt': b"odd\n",
    }
    assert first.secret == [".env", ".env.production"]
    assert (first.too_large, first.repositories) == (["huge.bin"], ["nested"])
    assert taking.take(store) == first
    assert (box.root / ".git/index").read_bytes() == index
    assert box.git("count-objects", "-v") == objects
    assert box.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    kept = store.git("cat-file", "--batch", "--batch-all-objects", borrow=False)
    assert b"TOKEN" not in kept


def test_differences_have_renames_and_line_counts(box):
    box.write("old.txt", "a\nb\nc\nd\ne\n")
    store = store_of(box)
    first = taking.take(store).tree
    (box.root / "old.txt").unlink()
    box.write("new.txt", "a\nb\nc\nd\ne\nf\n")
    box.write("image.bin", b"\0\1")
    second = taking.take(store).tree

    pairs = [(first, second), (first, first), (first, "0" * 40), (second, first)]
    found = differences.changed_in_each(store, pairs, renames=True, lines=True)

    assert [(c.status, c.old_path, c.path, c.added, c.removed) for c in found[first, second]] == [
        ("A", "image.bin", "image.bin", None, None),
        ("R", "old.txt", "new.txt", 1, 0),
    ]
    assert found[first, first] == [] and len(found[second, first]) == 2 and len(found) == 3
    assert b"+f\n" in differences.patch(store, first, second)


def test_checkpoints_outlast_a_rewritten_history_and_a_clean(box, monkeypatch):
    box.git("worktree", "add", "-q", "--detach", box.base / "lane")
    for name, many in (("copied", 2000), ("linked", 0)):
        monkeypatch.setattr(taking, "_MANY_FILES", many)
        box.write("README.md", f"{name}\n")
        box.commit("First of two")
        store = Checkpoints(Project(str(box.root)), name)
        first = taking.take(store).tree
        box.write("README.md", f"{name} again\n")
        box.commit("Second of two")
        second = taking.take(store).tree
        (box.base / "lane/README.md").write_text(f"{name} in a lane\n")
        box.git("commit", "-qam", "In a lane", cwd=box.base / "lane")
        third = taking.take(store, str(box.base / "lane")).tree

        box.git("reset", "-q", "--hard", "HEAD~2")
        box.git("reset", "-q", "--hard", "HEAD~", cwd=box.base / "lane")
        box.git("reflog", "expire", "--expire=now", "--all")
        box.git("gc", "-q", "--prune=now")
        box.git("clean", "-ffdx")

        read = [read_files(store, tree, ["README.md"]) for tree in (first, second, third)]
        assert [files["README.md"].decode() for files in read] == [
            f"{name}\n",
            f"{name} again\n",
            f"{name} in a lane\n",
        ]
    shutil.rmtree(box.base / "lane")
