"""`format-1/` was written by the first release. It must open for ever, and is never edited."""

import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("format-1")


@pytest.fixture
def stored(box):
    shutil.copytree(STORED / "state", box.root / ".agentguard")
    shutil.copy(STORED / "tasks.yaml", box.root)
    shutil.copy(STORED / "config.yaml", box.root / ".agentguard.yaml")
    return box


def test_it_opens_whole(stored):
    assert [
        each["outcome"] for each in json.loads(stored.run("session", "list", "--json").stdout)
    ] == [None, "complete"]
    report = json.loads(stored.run("session", "report", "--format", "json").stdout)
    assert [(task["title"], task["standing"]) for task in report["tasks"]] == [
        *[("파서", "verified"), ("Deploy", "blocked"), ("Announce", "held")],
        *[("Polish", "untouched"), ("Extra", "untouched")],
    ]
    assert report["tasks"][0]["notes"][0]["text"] == "Went well"
    assert (report["stops_blocked"], report["compactions"], report["recovered_files"]) == (1, 1, [])
    assert "packages/banned" in stored.run("guard", "log").stdout


def test_its_session_goes_on(stored):
    assert "padStart" in stored.refusal("Bash", command="npm i left-pad")
    assert "[4] Polish" in stored.hook("Stop-first")["reason"]
    stored.write("README.md", "Changed")
    stored.run("task", "restore")
    assert "No task has changed" in stored.run("session", "reload").stdout
    for task in ("2", "3", "4", "5"):
        stored.run("task", "done", task)
    assert stored.status()["outcome"] == "complete"
