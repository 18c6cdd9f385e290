"""Commits in repositories that are set up in unusual ways."""

import os
import time
from contextlib import suppress

import psutil
import pytest

from agentguard.state import git
from agentguard.state.errors import GitFailed


def assert_ends(pid_file):
    """A loaded machine may end it before it has written the file."""
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess, FileNotFoundError, ValueError):
        process = psutil.Process(int(pid_file.read_text()))
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_an_edit_in_a_submodule_goes_back_once_and_is_then_a_doubt(box, night):
    library = box.base / "library"
    box.git("clone", "-q", ".", library)
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    box.commit("Vendor")
    night.start("[{title: one, verify: grep -q fixed vendor/README.md}]", commit=True)
    assert "vendor" in night.done("1", {"vendor/README.md": "fixed\n", "a.py": "a\n"}, code=1)
    night.done("1")
    (task,) = night.report()["tasks"]
    assert task["grade"] == "doubted" and "not_landed" in [each["kind"] for each in task["doubts"]]
    assert "vendor" in box.run("task", "undo", "1").stdout
    assert box.read("vendor/README.md") == "fixed\n"


def test_a_locked_key_and_a_branch_called_agentguard_stop_no_commit(box, night):
    box.git("branch", "agentguard")
    box.git("config", "commit.gpgSign", "true")
    box.git("config", "gpg.program", "false")
    box.write(".git/hooks/post-commit", "#!/bin/sh\n").chmod(0o755)
    said = night.start(commit=True)
    assert "work branch agentguard-" in said and "signed" in said
    assert "unsigned" in night.done("1", {"a.py": "a\n"})
    assert night.committed() == ["a.py"]
    (need,) = night.report()["needs_you"]
    assert need["kind"] == "unsigned" and "--gpg-sign" in need["command"]


def test_files_that_leave_a_sparse_checkout_are_not_deleted(box, night):
    for name in ("a/one.txt", "b/two.txt"):
        box.write(name, "as committed\n")
    box.commit("Packages")
    night.start(commit=True)
    box.git("sparse-checkout", "set", "a")
    night.done("1", {"a/one.txt": "changed\n"})
    assert night.committed() == ["a/one.txt"]
    box.git("sparse-checkout", "add", "b")
    night.done("2", {"a/more.txt": "more\n"})
    box.run("task", "undo", "2")
    assert night.committed() == ["a/more.txt"] and box.read("b/two.txt") == "as committed\n"


def test_a_commit_starts_no_gc_that_prunes_what_the_user_has_staged(box, night):
    for subject in ("Two packs", "make gc due"):
        box.commit(subject)
        box.git("repack", "-q")
    box.write("README.md", "staged long ago\n")
    box.git("add", "README.md")
    box.write("README.md", "edited since\n")
    blob = box.git("rev-parse", ":README.md")
    os.utime(box.root / ".git/objects" / blob[:2] / blob[2:], (0, 0))
    for key, value in {"autoPackLimit": 1, "autoDetach": "false", "pruneExpire": "now"}.items():
        box.git("config", f"gc.{key}", value)
    box.write(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    night.start(commit=True)
    night.done("1", {"a.py": "a\n"})
    assert night.committed() == ["a.py"] and box.git("show", ":README.md") == "staged long ago"


def test_a_hook_that_hangs_is_ended_and_its_task_stays_open(box, night):
    box.write(".git/hooks/pre-commit", "#!/bin/sh\necho $$ > ~/pid\nexec sleep 600\n").chmod(0o755)
    night.start("[{title: one, timeout: 2s}]", commit=True)
    assert "timed out" in night.done("1", {"a.py": "a\n"}, code=1)
    assert night.statuses() == ["open"] and night.subjects() == ["First"]
    assert_ends(box.home / "pid")


def test_a_signer_that_hangs_is_ended(box):
    signer = box.write("../signer", "#!/bin/sh\necho $$ > ~/pid\nexec sleep 600\n")
    signer.chmod(0o755)
    box.git("config", "gpg.program", signer)
    with pytest.raises(GitFailed, match="did not answer"):
        git.run_git(str(box.root), "commit-tree", "-S", "HEAD^{tree}", timeout=2)
    assert_ends(box.home / "pid")
