from agentguard.state.project import Project
from agentguard.state.sessions import store


def test_a_long_list_survives_damage_a_clean_and_reloads(box):
    def damage(is_spare):
        for path in box.root.glob(".agentguard/sessions/*/tasks-*"):
            if ("spare" in path.name) == is_spare:
                path.write_text("{")

    titles = [f"Step {number}" for number in range(1, 61)]
    box.start(str(titles))
    box.commit("Tasks")
    box.run("task", "done", "60")
    damage(is_spare=False)
    box.run("task", "note", "2", "Kept")
    damage(is_spare=True)
    box.git("clean", "-xdfq")
    assert "59 of 60" in box.hook("Stop-first")["reason"]
    project, session_id = Project(str(box.root)), box.status()["id"]
    longer = [*(f"New {number}" for number in range(60)), *titles]
    for listed in (longer, [*titles[:3], titles[-1]], titles):
        box.write("tasks.yaml", str(listed))
        box.run("session", "reload")
        tasks = {task.title: task for task in store.load(project, session_id).tasks}
        assert list(tasks) == listed
        assert (tasks["Step 60"].status, tasks["Step 2"].notes[0].text) == ("done", "Kept")
