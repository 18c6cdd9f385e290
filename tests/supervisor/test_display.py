import io

from rich.console import Console

from agentguard.orchestrator.supervisor import progress
from agentguard.state.project import Project
from agentguard.state.sessions import store
from agentguard.state.sessions.workers import Worker


def test_a_terminal_gets_a_bar_with_the_task_time_and_cost_and_titles_stay_text(box, monkeypatch):
    screen = io.StringIO()
    terminal = {"file": screen, "force_terminal": True, "width": 100}
    monkeypatch.setattr(progress, "Console", lambda **options: Console(**terminal, **options))
    box.start(r'[one, "[red]two[/red] \e[2J"]')
    box.run("task", "done", "1")
    session = store.load(Project(str(box.root)), box.status()["id"])
    session.costs["conversation"] = 1.5
    display = progress.Display()
    with display:
        display.show(session)
    assert "━" in screen.getvalue()
    assert "s · $1.50 · 1 of 2 done · [2] [red]two[/red]" in screen.getvalue()
    assert "\x1b[2J" not in screen.getvalue()


def test_a_terminal_gets_a_line_for_each_lane(box, monkeypatch):
    screen = io.StringIO()
    terminal = {"file": screen, "force_terminal": True, "width": 100}
    monkeypatch.setattr(progress, "Console", lambda **options: Console(**terminal, **options))
    box.start("[one, two]")
    session = store.load(Project(str(box.root)), box.status()["id"])
    session.lanes, session.workers = 2, [Worker("c", "claude", "../lane", task="2", lane=2)]
    display = progress.Display()
    with display:
        display.doing(2, "merging")
        display.show(session)
    assert "lane 1 · free\n  lane 2 · merging · [2] two" in screen.getvalue()
