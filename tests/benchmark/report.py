"""Times the report of long nights. Each is one short real night, with its records multiplied."""

import json
import resource
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from agentguard.state.checkpoints import taking
from agentguard.state.checkpoints.records import Change
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project
from agentguard.state.sessions import store
from support.sandbox import Sandbox

FORMATS = ("text", "html", "json")
ROUNDS = 3


def short_night(base):
    box = Sandbox(tempfile.mkdtemp(dir=base))
    box.start("[{title: One, verify: test -f a.py}, Two]")
    box.refusal("Bash", command="cat .env")
    box.hook("Stop-first")
    box.write("a.py", "first = 1\n")
    box.run("task", "done", "1")
    return box


def with_events(box, number):
    (journal,) = box.root.glob(".agentguard/sessions/*/journal.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    beat = json.dumps(json.loads(lines[-1]) | {"event": "active", "commit": None}) + "\n"
    # Most of a real journal is beats.
    stretch = [*lines, *[beat] * (50 - len(lines))]
    journal.write_text("".join(stretch) * (number // len(stretch)))
    return box


def with_tasks(box, number):
    """Each has a change of its own, between two of a hundred and one checkpoints."""
    project = Project(str(box.root))
    (session_id,) = project.live_ids()
    trees = []
    for version in range(101):
        box.write("a.py", "".join(f"line_{line} = {version}\n" for line in range(30)))
        trees.append(taking.take(Checkpoints(project, session_id), project.root).tree)
    changes = [Change(before, after) for before in trees for after in trees if before != after]
    with store.transaction(project, session_id) as session:
        done = session.tasks[0]
        session.tasks[1:1] = (
            replace(done, id=f"t{index}", changes=[changes[index]]) for index in range(number - 2)
        )
    return box


def cpu_seconds(box, format_name):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    box.run("session", "report", "--format", format_name)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    with tempfile.TemporaryDirectory() as base:
        nights = {
            "2 tasks": short_night(base),
            "100,000 events": with_events(short_night(base), 100_000),
            "10,000 tasks": with_tasks(short_night(base), 10_000),
        }
        print(f"| CPU seconds, with git's | {' | '.join(FORMATS)} |\n|---|--:|--:|--:|")
        for name, box in nights.items():
            medians = (
                statistics.median(cpu_seconds(box, each) for _ in range(ROUNDS)) for each in FORMATS
            )
            print(f"| {name} | {' | '.join(f'{each:.2f}' for each in medians)} |")


if __name__ == "__main__":
    main()
