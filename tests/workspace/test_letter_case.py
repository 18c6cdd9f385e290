import os

from support.casefs import mounted


def test_names_that_changed_only_in_case_are_shelved_and_undone(box, night):
    for name in ("button.js", "parts/list.js", "docs"):
        box.write(name, f"{name}\n")
    box.write(".gitignore", "*.log\n")
    box.git("config", "core.ignorecase", "true")
    box.commit("More")
    box.write("parts/debug.log", "keeps its folder from being removed\n")
    box.write("parts/list.js", "parts/list.js\nthe user's edit\n")
    # Git's own folder stays off the slow mount.
    box.git("init", "-q", "--separate-git-dir", box.base / "git")

    def rename():
        box.git("mv", "button.js", "Button.js")
        os.rename(box.root / "parts", box.root / "Parts")  # Git does not notice this one.
        (box.root / "docs").unlink()
        box.write("Docs/index.md", "new\n")

    with mounted(box.root):
        before = night.files()
        night.start("[one, two]", commit=True)
        before["tasks.yaml"] = night.files()["tasks.yaml"]
        rename()
        renamed = night.files()
        assert "Left as" not in box.run("task", "block", "1", "--reason", "No key").output
        assert night.files() == before

        rename()
        night.done("2")
        committed = box.git("ls-tree", "-r", "--name-only", "HEAD").split()
        assert {"Button.js", "Parts/list.js", "Docs/index.md"} < set(committed)
        assert night.files() == renamed
        box.run("task", "undo", "2")
        assert night.files() == before
