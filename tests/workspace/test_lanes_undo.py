from support import stand_in


def test_a_night_in_lanes_is_undone_on_its_branch_until_the_user_takes_it(box, night):
    def act(agent):
        agent.write(f"{agent.task}.txt", f"work of {agent.task}\n")
        agent.agentguard("task", "diff", agent.task)
        agent.block("No password") if agent.task == "3" else agent.done()

    box.write("tasks.yaml", "[one, two, three]")
    stand_in.install(box, act)
    box.run("run", "tasks.yaml", "--lanes", "2", code=3)
    branch = f"agentguard/{box.status()['id']}"
    diffs = {e["task"]: e["said"] for e in stand_in.heard(box) if "diff" in e.get("command", ())}
    assert [diffs[task].count("+work of") for task in "123"] == [1, 1, 1]
    assert "+work of 3" in box.run("task", "diff", "3").stdout
    box.write("morning.txt", "the user's\n")
    morning = night.files()

    def on_the_branch():
        return box.git("ls-tree", "--name-only", branch).split()

    assert f"on {branch}" in box.run("task", "undo", "1").stdout
    assert on_the_branch() == ["2.txt", "README.md"]
    diff = box.run("session", "diff").stdout
    assert diff.count("diff --git") == 1 and "+work of 2" in diff
    box.run("task", "redo", "1")
    box.run("session", "undo")
    assert on_the_branch() == ["README.md"]
    box.run("session", "redo")
    assert on_the_branch() == ["1.txt", "2.txt", "README.md"]
    assert night.files() == morning and night.subjects() == ["First"]
    assert night.statuses() == ["done", "done", "blocked"]

    box.git("merge", "-q", "--squash", branch)
    box.git("commit", "-qm", "The night")
    box.run("task", "undo", "2")
    assert night.files().keys() - morning.keys() == {"1.txt"}
    assert night.subjects() == ["Undo: two", "The night", "First"]
    box.run("task", "redo", "2")
    assert night.files().keys() - morning.keys() == {"1.txt", "2.txt"}
    assert night.git_status() == ["?? morning.txt", "?? tasks.yaml"]


def test_an_ignored_file_that_a_lane_harms_through_a_link_comes_back(box, night):
    def act(agent):
        agent.shell("echo gone > data/users.db; rm data/notes.txt")
        agent.shell(f'echo "the user\'s edit" > {ROOT}/local.db')  # noqa: F821
        agent.write("one.txt", "one\n")
        agent.done()

    box.write(".gitignore", "data\n*.db\n")
    box.write("tasks.yaml", """{setup: 'ln -sfn "$AGENTGUARD_PROJECT/data" data', tasks: [one]}""")
    box.commit("Plan")
    for name in ("data/users.db", "data/notes.txt", "local.db"):
        box.write(name, "rows\n")
    stand_in.install(box, act, ROOT=str(box.root))
    box.run("run", "tasks.yaml", "--lanes", "1", "--no-sandbox")
    assert night.report()["lost_files"] == ["data/notes.txt", "data/users.db"]
    box.run("session", "undo", "--lost")
    assert box.read("data/users.db") == box.read("data/notes.txt") == "rows\n"
    assert box.read("local.db") == "the user's edit\n"
    assert night.report()["lost_files"] == []
