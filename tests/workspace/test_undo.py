import os
import shutil
import subprocess
import sys

import pytest

from support.sandbox import AGENTGUARD

ODD = ["-rf", "sp ace/é\t'q'.txt", "new\nline", ":(glob)*", os.fsdecode(b"latin\xe9.txt")]


def numbered(**changes):
    return "".join(changes.get(f"at{number}", f"line {number}\n") for number in range(30))


@pytest.mark.parametrize("commit", [False, True])
def test_a_task_is_taken_out_of_the_middle_after_the_session_has_ended(box, night, commit):
    box.write("app.py", numbered())
    box.commit("App")
    night.start("[one, two, {title: three, needs: ['2']}]", commit)
    night.done("1", {"app.py": numbered(at1="one\n")})
    night.done("2", {"app.py": numbered(at1="one\n", at15="two\n"), "two/file.txt": "two\n"})
    (box.root / "app.py").unlink()
    assert "complete" in night.done("3", {"main.py": numbered(at1="1\n", at15="two\n")})
    box.write("main.py", numbered(at1="1\n", at15="two\n", at28="the user's\n"))
    morning, history = night.files(), night.subjects()

    diff = box.run("task", "diff", "2").stdout
    assert "+two" in diff and "+one" not in diff
    assert "the user's" not in box.run("session", "diff").stdout
    assert "main.py" in box.run("task", "undo", "1", code=1).stderr
    assert (night.files(), night.subjects()) == (morning, history)

    assert "[3] three" in box.run("task", "undo", "2").stdout
    assert box.read("main.py") == numbered(at1="1\n", at28="the user's\n")
    assert not (box.root / "two").exists()
    assert [task["status"] for task in night.report()["tasks"]] == ["done", "open", "done"]
    assert night.subjects() == ["Undo: two"] * commit + history
    if commit:
        assert night.git_status() == [" M main.py", "?? tasks.yaml"]
    assert box.run("task", "diff", "2").stdout == diff

    box.run("task", "redo", "2")
    assert night.files() == morning and night.statuses() == ["done"] * 3
    box.run("task", "redo", "2", code=1)

    box.run("task", "undo", "2")
    box.run("session", "start", "tasks.yaml", "--no-install")
    assert night.statuses() == ["done", "open", "done"]


@pytest.mark.parametrize("commit", [False, True])
def test_a_whole_session_goes_back_and_forth_with_every_kind_of_file(box, night, commit):
    library = box.base / "library"
    box.git("init", "-q", library)
    box.git("commit", "-q", "--allow-empty", "-m", "Library", cwd=library)
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor")
    box.write(".gitignore", "*.log\n")
    box.write("run.sh", "echo\n").chmod(0o755)
    for name in ("becomes-folder", "becomes-file/inside", "becomes-link/inside", *ODD):
        box.write(name, f"was {name!a}\n")
    (box.root / "link").symlink_to("README.md")
    box.commit("Kinds")
    box.write("staged.txt", "staged\n")
    box.git("add", "staged.txt")
    box.write("private.txt", "only for me\n").chmod(0o600)
    box.write("photo.bin", bytes(range(256)))
    box.write("vendor/mine.txt", "in the submodule\n")
    (box.base / "outside").mkdir()
    (box.base / "outside/inside").write_text("not the project's\n")
    night.start("[one, two]", commit)
    evening, status = night.files(), night.git_status()

    (box.root / "run.sh").chmod(0o644)
    for name in ("becomes-folder", "link", "private.txt", *ODD[:3]):
        (box.root / name).unlink()
    shutil.rmtree(box.root / "becomes-file")
    shutil.rmtree(box.root / "becomes-link")
    (box.root / "becomes-link").symlink_to(box.base / "outside")
    (box.root / "link").symlink_to("nowhere")
    untouched = {"night.log": "ignored\n", ".env": "KEY=s3cret-value-77\n"}
    files = {
        "becomes-folder/x": "x",
        "becomes-file": "x",
        "photo.bin": b"\0",
        ODD[3]: "",
        ODD[4]: "",
    }
    said = night.done("1", files | untouched, code=int(commit))
    if commit:
        assert "becomes-link" in said
        night.done("1")
    box.write("begun.txt", "under way\n")
    morning, morning_status = night.files(), night.git_status()
    assert night.report()["lost_files"] == ["photo.bin", "private.txt"]

    box.run("session", "undo")
    assert night.files() == evening | {name: morning[name] for name in untouched}
    assert night.git_status() == sorted([*status, "?? .env"])
    assert os.listdir(box.base / "outside") == ["inside"]
    assert night.statuses() == ["open", "open"]

    box.run("session", "redo")
    assert (night.files(), night.git_status()) == (morning, morning_status)
    assert night.statuses() == ["done", "open"]
    assert "+under way" in box.run("task", "diff", "2").stdout
    box.run("session", "redo", code=1)


def test_notes_that_a_script_cleaned_away_come_back_with_one_command(box, night):
    box.write("docs/notes.md", "my notes\n")
    box.write("README.md", "# Project\nhalf a thought\n")
    box.write("kept.txt", "one\ntwo\n")
    box.write("huge.bin", "")
    os.truncate(box.root / "huge.bin", 51 * 2**20)
    assert "over 50 MB, so undo cannot bring back: huge.bin" in night.start(commit=True)
    box.git("clean", "-ffdxq", "-e", "*.yaml", "-e", "*.txt")
    box.git("checkout", "-q", ".")
    box.git("gc", "-q", "--prune=now")
    (box.root / "kept.txt").rename(box.root / "moved.txt")
    night.done("1", {"work.py": "work\n"})
    assert night.report()["lost_files"] == ["README.md", "docs/notes.md"]

    assert "no checkpoint holds: huge.bin" in box.run("session", "undo", "huge.bin", code=1).stderr
    box.run("session", "undo", "../elsewhere", code=1)
    (box.root / "src").mkdir()
    box.run("session", "undo", "../docs/", cwd=box.root / "src")
    assert box.read("docs/notes.md") == "my notes\n"
    box.run("session", "undo", "--lost")
    assert "half a thought" in box.read("README.md") and box.read("work.py") == "work\n"
    assert night.report()["lost_files"] == [] and night.statuses()[0] == "done"
    night.done("2", {"more.py": "more\n"})
    assert night.committed() == ["more.py"] and night.subjects() == ["two", "one", "First"]


def test_files_that_git_converts_come_back_byte_for_byte(box, night):
    store = box.base / "large-files"
    store.mkdir()
    filters = {
        "strip.clean": "grep -v ^output",
        "strip.smudge": "cat",
        "lfs.clean": f"cat > {store}/new; id=$(cksum < {store}/new | tr -d ' '); "
        f"mv {store}/new {store}/$id; echo $id",
        "lfs.smudge": f"cat {store}/$(cat)",
    }
    for key, command in filters.items():
        box.git("config", f"filter.{key}", command)
    box.write(
        ".gitattributes", "*.txt text=auto\n*.bat eol=crlf\n*.nb filter=strip\n*.psd filter=lfs\n"
    )
    box.write("windows.txt", numbered().replace("\n", "\r\n"))
    box.write("unix.bat", "echo\n")
    box.write("long.bat", numbered())
    box.write("study.nb", "code\noutput of an hour's run\n")
    box.write("art.psd", b"\0layers")
    box.write("gone.txt", "a\r\nb\r\n")
    box.commit("Converted")
    box.write("notes.txt", "mixed\r\nendings\n")
    night.start(commit=True)
    evening = night.files()

    first = numbered(at1="one\n").replace("\n", "\r\n")
    deleted = dict.fromkeys(["unix.bat", "study.nb", "gone.txt", "notes.txt"])
    night.done(
        "1",
        {
            "windows.txt": first,
            "long.bat": numbered(at1="one\n"),
            "art.psd": b"\0flattened",
            **deleted,
        },
    )
    assert box.git("show", "HEAD:art.psd").isdigit()
    assert "1\t1\twindows.txt" in box.git("show", "--numstat")
    box.write("long.bat", numbered(at1="one\n", at20="two\n"))
    night.done("2", {"windows.txt": first.replace("line 20", "two")})

    box.run("task", "undo", "1")
    second = numbered(at20="two\n").encode()
    merged = {"long.bat": second, "windows.txt": second.replace(b"\n", b"\r\n")}
    assert night.files() == evening | {name: (text, "0o644") for name, text in merged.items()}
    assert night.git_status() == ["?? notes.txt", "?? tasks.yaml"]


def test_an_ignored_file_in_the_way_stops_an_undo(box, night):
    box.write(".gitignore", "*.pyc\n")
    box.write("tool", "a script\n")
    box.write("local.cfg", "the user's\n")
    night.start()
    night.done("1", {"tool": None, "tool/main.py": "a package\n", "tool/main.pyc": "compiled"})
    night.done("2", {".gitignore": "*.pyc\nlocal.cfg\n", "local.cfg": "edited since\n"})
    before = night.files()
    assert "tool/main.pyc" in box.run("task", "undo", "1", code=1).stderr
    assert night.files() == before and night.report()["lost_files"] == ["tool"]
    assert "local.cfg" in box.run("task", "undo", "2").stdout
    assert box.read("local.cfg") == "edited since\n"


# Runs the real command line, and dies at one of its renames or git commands.
_DYING = """
import os, sys
from agentguard.__main__ import main
left, has_begun = int(sys.argv.pop(1)), False
def count(event, arguments):
    global left, has_begun
    git_words = arguments[1] if event == "subprocess.Popen" else ()
    is_file = event in ("os.rename", "os.remove") and "/work-" in str(arguments[:2])
    has_begun |= is_file
    if is_file or (has_begun and ("update-ref" in git_words or "diff-index" in git_words)):
        left -= 1
        if left < 0:
            os._exit(137)
sys.addaudithook(count)
main()
"""


def test_a_kill_at_any_step_of_an_undo_loses_nothing(box, night):
    box.write("work-notes.txt", "the user's\n")
    box.write("work-old.txt", "old\n")
    box.git("add", "work-old.txt")
    box.git("commit", "-qm", "Old")
    night.start(commit=True)
    evening = night.files(), night.git_status()
    night.done("1", {"work-new.txt": "new\n", "work-old.txt": "changed\n", "work-notes.txt": None})
    box.write("work-morning.txt", "written in the morning\n")
    morning = night.files(), night.git_status()

    for step in range(100):
        dying = box.call([sys.executable, "-c", _DYING, str(step), "session", "undo"], code=None)
        if step % 2:
            box.run("session", "undo")
            assert (night.files(), night.git_status()) == evening
        box.run("session", "redo")
        assert (night.files(), night.git_status()) == morning
        if dying.returncode == 0:
            break
    assert step == 6


def test_a_full_disk_changes_nothing(box, night):
    resource = pytest.importorskip("resource")
    box.write("a.txt", "small\n")
    box.write("z.txt", "large\n" * 50_000)
    night.start()
    night.done("1", {"a.txt": "changed\n", "z.txt": None})
    morning = night.files()
    done = subprocess.run(
        [AGENTGUARD, "task", "undo", "1"],
        env=box.env,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert done.returncode == 1 and "File too large" in done.stderr
    assert night.files() == morning and night.statuses()[0] == "done"
    box.run("task", "undo", "1")
    assert box.read("z.txt") == "large\n" * 50_000


def test_the_next_night_carries_over_only_work_that_is_still_there(box, night):
    box.write("app.py", numbered())
    box.write("obsolete.txt", "old\n")
    box.commit("App")
    night.start("[edited, reworked, put back, deleted, moved, removal, left open]")
    night.done("1", {"one.py": numbered()})
    night.done("2", {"app.py": numbered(at1="two\n")})
    night.done("3", {"app.py": numbered(at1="three\n"), "README.md": "three\n"})
    night.done("4", {"four.py": "four\n"})
    night.done("5", {"five.py": "five\n"})
    night.done("6", {"obsolete.txt": None})
    box.run("session", "end")
    box.write("one.py", numbered(at3="the user's\n"))
    assert "task 3" in box.run("session", "undo", "README.md").stdout
    (box.root / "four.py").unlink()
    (box.root / "five.py").rename(box.root / "5.py")
    box.run("session", "start", "tasks.yaml", "--no-install")
    assert night.statuses() == ["done", "done", "open", "open", "done", "done", "open"]


def test_a_clean_after_the_last_task_keeps_neither_undo_nor_prune_from_the_checkpoints(box, night):
    box.write("notes.md", "mine\n")
    night.start("[one]")
    night.done("1", {"a.txt": "work\n"})
    box.git("clean", "-ffdx")
    box.run("session", "undo", "notes.md")
    assert box.read("notes.md") == "mine\n"
    box.git("clean", "-ffdx")
    assert "Deleted 1 ended session" in box.run("session", "prune", "--keep", "0").stdout
    assert not list(box.root.glob(".git/agentguard/checkpoints/*"))


def test_lost_work_comes_back_beside_a_tasks_edit_to_the_same_file(box, night):
    box.write("list", "a\nb\nc\nd\ne\n")
    box.commit("List")
    box.write("list", "mine\nb\nc\nd\ne\n")
    night.start("[one]", commit=True)
    night.done("1", {"list": "a\nb\nc\nd\ntask\n"})
    assert night.report()["lost_files"] == ["list"]
    box.run("session", "undo", "--lost")
    assert box.read("list") == "mine\nb\nc\nd\ntask\n"
    assert (night.subjects()[0], night.report()["lost_files"]) == ("one", [])
