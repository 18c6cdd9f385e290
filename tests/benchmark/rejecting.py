"""How often a task of a real history can be rejected, and the next session finishes the job.

    python tests/benchmark/rejecting.py REPOSITORY [REVISION]

The five commits up to REVISION are played as tasks, in a scratch clone. Each is rejected in turn.
The next session must tell its agent why, show the old diff, and commit the work done anew.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.sandbox import Sandbox

TASKS, REASON = 5, "Do it another way"


def write_files_of(box, commit):
    """Through an index of its own, as an agent that only edits files."""
    scratch = {"GIT_INDEX_FILE": str(box.base / "index")}
    box.git("read-tree", "HEAD", env=scratch)
    box.git("update-index", "-q", "--refresh", env=scratch)
    box.git("read-tree", "-m", "-u", "HEAD", commit, env=scratch)


def play_night(box, repository, revision):
    shutil.rmtree(box.root)
    box.git("clone", "-q", repository, box.root, cwd=box.base)
    first, *commits = box.git("rev-list", "--first-parent", f"-{TASKS + 1}", revision).split()[::-1]
    box.git("switch", "-qc", "night", first)
    box.write(".git/info/exclude", "/tasks.yaml\n")
    titles = [box.git("log", "-1", "--format=%s", commit) for commit in commits]
    box.start(json.dumps({"commit": True, "tasks": [{"title": title} for title in titles]}))
    for number, commit in enumerate(commits, 1):
        write_files_of(box, commit)
        box.run("task", "done", number)
    box.hook("Stop-first")
    assert box.git("diff", commits[-1], "HEAD") == ""
    return commits[-1]


def reject(box, number, last):
    """Whether agentguard took the work out itself."""
    before = box.git("rev-parse", "HEAD")
    said = box.run("task", "reject", number, REASON).stdout
    is_out = box.git("rev-parse", "HEAD") != before
    assert is_out or "Later tasks" in said, said
    said = box.start(box.read("tasks.yaml")).stdout
    assert REASON in said and f"{TASKS - 1} done tasks" in said, said
    assert "diff --git" in box.run("task", "diff", number).stdout
    write_files_of(box, last)
    box.write("another-way.txt", "Done anew\n")
    box.run("task", "done", number)
    assert box.status()["outcome"] == "complete" and box.git("status", "--porcelain") == ""
    assert box.git("diff", "--name-only", last, "HEAD") == "another-way.txt"
    return is_out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=os.path.abspath)
    parser.add_argument("revision", nargs="?", default="HEAD")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        box, morning = Sandbox(Path(folder, "night")), Path(folder, "morning")
        last = play_night(box, options.repository, options.revision)
        shutil.copytree(box.base, morning, symlinks=True)
        taken_out = []
        for number in range(1, TASKS + 1):
            shutil.rmtree(box.base)
            shutil.copytree(morning, box.base, symlinks=True)
            taken_out.append(reject(box, number, last))
    print(
        f"Up to {last[:10]}: {sum(taken_out)} taken out, {taken_out.count(False)} left to the next "
        f"agent, {len(taken_out)} finished by the next session."
    )


if __name__ == "__main__":
    main()
