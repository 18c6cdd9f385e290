import shutil

LINES = [f"line {number}\n" for number in range(30)]


def text(**changes):
    return "".join(changes.get(f"at{number}", line) for number, line in enumerate(LINES))


def test_a_commit_holds_the_tasks_change_and_nothing_of_the_users(box, night):
    for name in ("apart.txt", "tangled.txt", "moved.txt", "staged.txt"):
        box.write(name, text(at29=f"{name}\n" * 40))
    box.write(".gitignore", "data/\n")
    box.commit("Files")
    end = {"at29": "apart.txt\n" * 40}
    box.write("apart.txt", text(at0="staged\n", **end))
    box.write("staged.txt", "staged\n")
    box.git("add", "-A")
    box.write("apart.txt", text(at0="staged\n", at10="unstaged\n", **end))
    box.write("tangled.txt", "the user's\n")
    box.write("moved.txt", box.read("moved.txt") + "the user's\n")
    box.write("notes.txt", "mine\n")
    box.write("draft.txt", "my draft\n")
    box.write("data/customers.db", "rows\n")
    box.write(".env", "API_TOKEN=tok3n-0f-the-user-91\n")
    assert "to the work branch agentguard/" in night.start("['#1 Parse', two]", commit=True)

    (box.root / "moved.txt").rename(box.root / "renamed.txt")
    (box.root / "draft.txt").rename(box.root / "final.txt")
    refusal = night.done(
        "1",
        {
            "apart.txt": text(at0="staged\n", at10="unstaged\n", at20="task\n", **end),
            "tangled.txt": "the user's, and the task's\n",
            "notes.txt": "mine\nand the task's\n",
            "new/file.py": "print()\n",
            ".gitignore": "",
            "debug.txt": "sent tok3n-0f-the-user-91\n",
        },
        code=1,
    )
    assert "debug.txt" in refusal
    said = night.done("1")

    assert night.committed() == [
        ".gitignore",
        "apart.txt",
        "moved.txt",
        "new/file.py",
        "renamed.txt",
    ]
    assert box.git("log", "-1", "--format=%B") == "#1 Parse\n\nAgentguard-Task: 1"
    assert box.git("show", "HEAD:apart.txt") + "\n" == text(at20="task\n", **end)
    assert box.git("show", ":apart.txt") + "\n" == text(at0="staged\n", at20="task\n", **end)
    assert "the user's" not in box.git("show", "HEAD:renamed.txt")
    assert "data/customers.db, final.txt, notes.txt, tangled.txt" in said and "debug.txt" in said
    assert [line for line in night.git_status() if line[0] != "?"] == [
        " M renamed.txt",
        " M tangled.txt",
        "M  staged.txt",
        "MM apart.txt",
    ]
    assert night.subjects("main") == ["Files", "First"]
    (folder,) = box.root.glob(".git/agentguard/checkpoints/*/objects")
    everything = ("cat-file", "--batch", "--batch-all-objects", "--unordered")
    for objects in (folder, box.root / ".git/objects"):
        script = f"git {' '.join(everything)} | grep -ac tok3n-0f"
        env = {"GIT_OBJECT_DIRECTORY": str(objects)}
        assert box.call(["sh", "-c", script], env=env, code=1).stdout == "0\n"

    box.run("task", "undo", "1")
    assert box.read("data/customers.db") == "rows\n" and box.read("draft.txt") == "my draft\n"
    assert box.git("diff", "main", "HEAD") == ""
    assert box.git("show", ":apart.txt") + "\n" == text(at0="staged\n", **end)


def test_the_agents_own_commits_stay_and_a_hooks_refusal_goes_back_to_it(box, night):
    hook = box.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\ngit diff --cached | grep -q '^+.*TODO' && { echo 'No TODOs'; exit 1; }\n"
        "test -f b.txt && echo formatted >> b.txt && git add b.txt\nexit 0\n",
    )
    hook.chmod(0o755)
    night.start(commit=True)
    box.write("a.txt", "first try\n")
    box.git("add", "a.txt")
    box.git("commit", "-qm", "The agent's own")
    before = night.git_status()

    said = night.done("1", {"a.txt": "second try\n", "b.txt": "TODO\n"}, code=1)
    assert "No TODOs" in said and night.statuses()[0] == "open"
    assert night.git_status() == sorted([*before, " M a.txt", "?? b.txt"])

    night.done("1", {"b.txt": "done\n"})
    assert night.subjects() == ["The agent's own", "The agent's own", "First"]
    assert box.git("show", "HEAD:b.txt") == "done\nformatted"
    assert night.git_status() == before
    assert "+formatted" in box.run("task", "diff", "1").stdout

    box.run("task", "undo", "1")
    assert box.git("diff", "main", "HEAD") == "" and night.git_status() == before
    assert night.subjects()[0] == "Undo: one"


def test_a_blocked_tasks_work_is_shelved_and_can_come_back(box, night):
    box.write("README.md", "# The user's title\n" + text())
    night.start(commit=True)
    files, status = night.files(), night.git_status()
    box.write("half.py", "committed half\n")
    box.git("add", "half.py")
    box.git("commit", "-qm", "Half of it")
    box.write("staged.py", "staged half\n")
    box.git("add", "staged.py")
    box.write("README.md", box.read("README.md") + "half\n")
    box.write(".gitignore", "node_modules/\n")
    box.write("node_modules/left-pad.js", "installed\n")

    assert "shelved" in box.run("task", "block", "1", "--reason", "No key").stdout
    assert night.files().keys() - files.keys() == {"node_modules/left-pad.js"}
    assert night.files().items() >= files.items()
    assert night.git_status() == sorted([*status, "?? node_modules/"])
    assert night.subjects() == ["Shelve: one", "Half of it", "First"]
    assert "+staged half" in box.run("task", "diff", "1").stdout

    night.done("2", {"two.py": "two\n"})
    assert night.committed() == ["two.py"]
    box.run("task", "redo", "1")
    night.done("3", {"three.py": "three\n"})
    assert night.committed() == ["three.py"]
    night.done("1", {"half.py": "whole\n"})
    assert night.committed() == [".gitignore", "README.md", "half.py", "staged.py"]
    assert box.git("show", "HEAD:README.md") == "# Project\nhalf"
    assert box.read("README.md").endswith("half\n")


def test_a_repository_with_no_commit_and_no_identity(box, night):
    shutil.rmtree(box.root / ".git")
    (box.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    box.git("init", "-q", "-b", "main")
    box.git("add", "README.md")
    assert "commits are made as agentguard" in night.start(commit=True)
    night.done("1", {"a.txt": "a\n"})
    assert night.committed() == ["a.txt"]
    assert night.git_status() == ["?? tasks.yaml", "A  README.md"]
    box.run("task", "undo", "1")
    assert box.git("ls-tree", "HEAD") == "" and not (box.root / "a.txt").exists()
    box.run("task", "redo", "1")
    assert night.committed() == ["a.txt"]
    assert night.git_status() == ["?? tasks.yaml", "A  README.md"]


def test_without_git_the_start_says_so_and_tasks_still_close(box, night):
    shutil.rmtree(box.root / ".git")
    assert "no checkpoints" in night.start("[one]", commit=True)
    assert "complete" in night.done("1", {"a.txt": "a\n"})
    assert "no checkpoints" in box.run("session", "undo", code=1).stderr


def test_what_the_user_does_in_the_morning_is_no_tasks_work(box, night):
    night.start(commit=True)
    box.write("begun.py", "begun in the night\n")
    box.hook("Stop-first")
    assert "decision" not in box.hook("Stop-second")
    box.write("morning.txt", "the user's\n")
    box.run("session", "resume")
    box.hook("UserPromptSubmit")
    night.done("1")
    assert night.committed() == ["begun.py"]


def test_a_second_night_commits_what_the_first_began_and_not_what_the_user_did_since(box, night):
    night.start(commit=True)
    box.write("parser.py", "def begun():\n")
    box.run("session", "end")
    box.write("morning.txt", "the user's\n")
    box.start(box.read("tasks.yaml"), owner=None)
    box.write("before-the-agent.txt", "the user's\n")
    box.hook("SessionStart-startup")
    night.done("1", {"parser.py": "def finished():\n"})
    assert night.committed() == ["parser.py"] and night.report()["lost_files"] == []


def test_a_value_from_a_secret_file_is_harmless_once_committed_code_has_it(box, night):
    box.write(".env", "SESSION_KEY=session_id\nAPI_KEY=q8Zr4Lm2Xv9Tb7\n")
    box.write("app.py", "cookie = 'session_id'\n")
    box.commit("App")
    night.start("[one]", commit=True)
    files = {"login.py": "get('session_id')\n", "client.py": "'q8Zr4Lm2Xv9Tb7'\n"}
    said = night.done("1", files, code=1)
    assert "client.py" in said and "login.py" not in said
    night.done("1")
    assert night.committed() == ["login.py"]


def test_a_blocked_task_can_be_brought_back_and_closed_as_the_redo_says(box, night):
    night.start("[one, two]", commit=True)
    box.write("half.txt", "half\n")
    box.write("__pycache__/half.pyc", "\0")
    box.run("task", "block", "1", "--reason", "Stuck")
    box.call(["sh", "-c", box.run("task", "redo", "1").stdout.rpartition("close it: ")[2]])
    assert night.committed() == ["half.txt"]
