import os
import shutil
from pathlib import Path

import pytest

from agentguard.state.checkpoints import ignored
from agentguard.state.project import Project
from support.moments import moment

FILES = {".env": "A=1\nB=2", "notes/todo.txt": "call\n", "dev.db": "\0rows", "dev.db-wal": "\0more"}


@pytest.fixture
def saved(box):
    for name, content in FILES.items():
        box.write(name, content)
    for name in ("node_modules/a/a.js", "dist/app.js", "debug.log", "lib/a.js", "src/a.ts"):
        box.write(name, "made again\n")
    files = ignored.IgnoredFiles(Project(str(box.root)), "night")
    entries = [".env", "notes", "dev.db", "dev.db-wal", "node_modules", "dist", "debug.log", "lib"]
    assert files.save(entries) == []
    return files


def copies(files):
    folder = Path(files.folder, "files")
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())


def test_what_a_night_cleans_away_comes_back(box, saved):
    assert copies(saved) == sorted(FILES)
    assert os.stat(saved.folder).st_mode & 0o077 == 0
    box.git("clean", "-fdx")
    box.write(".env", "A=1\nB=22")
    box.write("dev.db-shm", "of another database")
    (box.root / "notes").symlink_to(box.home)
    lost = [".env", "dev.db", "notes/todo.txt"]
    assert saved.lost(at_work=True) == (lost, [])
    saved.settle(None)
    saved.refresh()
    saved.settle(None)
    saved.discard_intact()
    assert saved.lost(at_work=False) == (lost, [])

    saved.restore(lost)
    assert {name: box.read(name) for name in FILES} == FILES
    assert not (box.root / "dev.db-shm").exists() and not (box.home / "todo.txt").exists()
    assert saved.lost(at_work=True) == ([], [])
    assert [each.read_text() for each in Path(saved.folder).glob("replaced/.env.*")] == [
        "A=1\nB=22"
    ]
    saved.delete()
    assert not os.path.exists(saved.folder)


def test_additions_and_the_users_own_changes_are_no_loss(box, saved):
    box.write(".env", "A=1\nC=3\nB=2\nD=4\n")
    (box.root / "dev.db").touch()
    saved.settle(None)
    shutil.rmtree(box.root / "notes")
    box.write(".env", "the user's\n")
    saved.settle(None)
    assert saved.lost(at_work=False) == ([], [])

    saved.refresh()
    (box.root / ".env").unlink()
    saved.settle(None)
    assert saved.lost(at_work=False) == ([".env"], [])
    saved.discard_intact()
    assert copies(saved) == [".env"]
    saved.restore([".env"])
    assert box.read(".env") == "the user's\n"
    saved.discard_intact()
    assert not os.path.exists(saved.folder)


def test_what_changes_after_a_crash_is_the_users(box, saved):
    (box.root / "dev.db").unlink()
    last_sign = moment(box)
    box.write(".env", "the user's\n")
    (box.root / "notes/todo.txt").unlink()
    saved.settle(last_sign)
    assert saved.lost(at_work=False) == (["dev.db"], [])


def test_limits_are_stated_and_a_large_folder_crowds_nothing_out(box, monkeypatch):
    for name, limit in {"LARGEST_COPY": 100, "MOST_COPIES": 3, "MOST_NAMES": 25}.items():
        monkeypatch.setattr(ignored, name, limit)
    for number in range(40):
        box.write(f"data/{number % 10}/{number}", "row\n")
    for name in ("gone.csv", "grown.csv", "rewritten.csv"):
        box.write(name, "row\n" * 50)
    box.write("notes/todo.txt", "call\n")
    files = ignored.IgnoredFiles(Project(str(box.root)), "night")

    no_copy, unseen = files.save(["data", "gone.csv", "grown.csv", "rewritten.csv", "notes"])
    assert "gone.csv" in no_copy and "data" in unseen
    assert len(copies(files)) == 3 and "notes/todo.txt" in copies(files)
    (box.root / "gone.csv").unlink()
    box.write("grown.csv", "row\n" * 60)
    box.write("rewritten.csv", "new\n" * 60)
    assert files.lost(at_work=True) == ([], ["gone.csv", "rewritten.csv"])


def test_the_hook_refuses_to_read_a_copy(box, saved):
    box.start()
    copy = f"{saved.folder}/files/notes/todo.txt"
    assert "secrets" in box.refusal("Read", file_path=copy)
    assert "secrets" in box.refusal("Bash", command="grep -r call ~/.local/state")
    assert not box.refusal("Read", file_path=str(box.write("agentguard/saved/a.py", "code\n")))
