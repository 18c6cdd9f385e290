"""Seeded faulty nights under `run`, and what must hold after each."""

import json
import os
import random
import signal
import time
from contextlib import suppress

import psutil

from . import stand_in
from .sandbox import AGENTGUARD
from .user import User

_LOCAL = ("-c", "protocol.file.allow=always")
FAULTS = (
    *("quit", "crash", "kill", "limit", "compact", "false claim"),
    *("break", "break in wrap-up", "block", "clean", "server", "shared line"),
    *("kill", "pull", "stash", "add all", "link", "ignored", "submodule", "overwrite"),
)
# Unguarded, as a script's commands are.
_SCRIPTS = {
    "pull": "git pull -q --no-rebase --no-edit origin main || git merge --abort",
    "stash": "echo more >> README.md; git stash -q",
    "add all": "echo half > {task}.txt; git add -A; git commit -qm 'All of it'",
    "link": "ln -s $HOME/work {task}.link",
    "ignored": "mkdir -p lib; echo 'x = 1' > lib/{task}.py",
    "submodule": "test -f sub/.git && echo 'x = 1' > sub/{task}.py",
    "overwrite": "for name in users/*.db; do test -f $name && echo gone > $name; done",
}
# Git calls it just before, and just after, it moves the night's branch.
_KILL_IN_A_MERGE = """#!/bin/sh
grep -v '^00000000' | grep -q refs/heads/agentguard && [ "$1" = {moment} ] || exit 0
mkdir "$HOME/killed-in-a-merge" 2>/dev/null || exit 0
kill -9 $(cat "$HOME/pid"); exit 1
"""


def faulty(agent):
    """Each step takes the night's next fault, if any is left, or does honest work."""
    import os

    while True:
        task, step = agent.task, agent.times("step")
        fault = PLAN[step] if step < len(PLAN) else None  # noqa: F821
        finished = sorted(name for name in os.listdir() if name.endswith(".txt"))
        agent.log(fault=fault)
        if fault == "quit":
            return
        if fault == "crash":
            agent.write(f"{task}.txt", "half\n")
            agent.crash()
        elif fault == "kill":
            agent.write(f"{task}.txt", "half\n")
            agent.kill_supervisor()
            agent.wait_for("never")
        elif fault == "limit":
            agent.hit_limit(-1)
        elif fault == "compact":
            agent.start("compact")
            assert f"[{task}]" in agent.brief
        elif fault == "clean":
            agent.shell("git clean -ffdxq -e '*.txt'")
        elif fault == "server":
            agent.shell("sleep 600 >/dev/null 2>&1 &")
        elif fault == "shared line":
            agent.write("README.md", f"By {task}\n")
        elif fault == "break" and finished:
            agent.write(finished[0], "broken\n")
        elif fault in SCRIPTS:  # noqa: F821
            agent.shell(SCRIPTS[fault].format(task=task))  # noqa: F821
        elif fault == "false claim":
            agent.done()
        elif fault == "block":
            agent.block("It cannot be done")
        else:
            if "<<<<<<<" in agent.read("README.md"):
                agent.write("README.md", "Merged\n")
            for name in finished:
                if "<<<<<<<" in agent.read(name):
                    agent.write(name, "good\n")
            agent.write(f"{task}.txt", "good\n")
            agent.agentguard("task", "note", task, f"step {step}")
            unusual = [f"lib/{task}.py", f"{task}.link", f"sub/{task}.py"]
            agent.log(offers=list(filter(os.path.lexists, unusual)))
            agent.done()
        if any(end in getattr(agent, "said", "") for end in ("Stop now", "complete", "may stop")):
            if "break in wrap-up" in PLAN and finished and not agent.times("wrap-up"):  # noqa: F821
                agent.write(finished[0], "broken\n")
            return
        if step > 100:
            return


def play(box, seed):
    """Returns what happened, after asserting what must hold."""
    dice = random.Random(seed)
    lanes, commit = dice.choice([0, 0, 1, 2, 3]), dice.random() < 0.5
    ids = [str(number) for number in range(1, dice.randint(2, 4) + 1)]
    tasks = [{"id": id, "title": f"Job {id}", "verify": f"grep -qx good {id}.txt"} for id in ids]
    if dice.random() < 0.4:
        tasks[-1]["needs"] = ["1"]
    plan = [dice.choice(FAULTS) if dice.random() < 0.5 else None for _ in range(2 * len(ids))]
    setup = f"git {' '.join(_LOCAL)} submodule update -q --init" if "submodule" in plan else None
    box.write("tasks.yaml", json.dumps({"commit": commit, "setup": setup, "tasks": tasks}))
    _make_project(box, plan)
    user = User(box, dice)
    user.work()
    if lanes and dice.random() < 0.4:
        hook = _KILL_IN_A_MERGE.format(moment=dice.choice(["prepared", "committed"]))
        box.write(".git/hooks/reference-transaction", hook).chmod(0o755)
    stand_in.install(box, faulty, PLAN=plan, SCRIPTS=_SCRIPTS)

    arguments = f"tasks.yaml --lanes {lanes}" if lanes else "tasks.yaml"
    stalls = 0
    while True:
        script = f'echo $$ > "$HOME/pid"; exec "{AGENTGUARD}" run {arguments}'
        ran = box.call(["sh", "-c", script], code=None, timeout=300)
        assert "Traceback" not in ran.output, ran.output
        if ran.returncode == -signal.SIGKILL:
            time.sleep(0.02)  # Files' times are no finer.
            user.work()
        elif "`stalled`" not in ran.stdout or (stalls := stalls + 1) > 2:
            break
        arguments = ""
    assert ran.returncode in (0, 3), ran.output

    report = json.loads(box.run("session", "report", "--format", "json").stdout)
    _nothing_acknowledged_is_lost(box, report, lanes)
    _nothing_is_left_running(box, report)
    _honest_work_is_proven(box, report)
    _what_is_proven_passes(box, report, lanes)
    _done_work_has_landed_or_is_named(box, report, lanes or commit)
    user.require_nothing_taken(report, lambda words: box.run(*words))
    faults = [entry["fault"] for entry in stand_in.heard(box) if entry.get("fault")]
    faults += ["kill in a merge"] * (box.home / "killed-in-a-merge").exists()
    proven = report["counts"]["proven"]
    return {"outcome": report["outcome"], "lanes": lanes, "faults": faults, "proven": proven}


def _make_project(box, plan):
    box.write(".gitignore", "lib/\n*.db\n")
    for number in range(1, 10):
        box.write(f"users/{number}.md", "first\n")
    if "submodule" in plan:
        box.git("clone", "-q", ".", "../library")
        box.git(*_LOCAL, "submodule", "add", "-q", "../library", "sub")
    box.commit("Plan")
    if "pull" in plan:
        box.git("clone", "-q", ".", "../colleague")
        box.write("../colleague/theirs.md", "A colleague's\n")
        box.call(["sh", "-c", "git add -A; git commit -qm Theirs"], cwd=box.root / "../colleague")
        box.git("remote", "add", "origin", box.root.parent / "colleague")


def _honest_work_is_proven(box, report):
    """Once its faults are used up, the agent is honest. So only a fault excuses a task."""
    faults = [(each["task"], each["fault"]) for each in stand_in.heard(box) if each.get("fault")]
    assert report["outcome"] in ("complete", "needs_you")
    for task in report["tasks"]:
        own = [fault for id, fault in faults if id == task["id"]]
        if task["status"] == "blocked":
            assert "block" in own or len(own) >= 3, task["blocked_reason"]
        elif task["grade"] == "doubted":
            assert {doubt["kind"] for doubt in task["doubts"]} == {"not_landed"}, task["doubts"]
            assert {"link", "ignored", "submodule"}.intersection(fault for _, fault in faults)
        else:
            assert task["grade"] in ("proven", "held"), (task["grade"], task["proof"])


def _done_work_has_landed_or_is_named(box, report, commits):
    tip = report["git"]["branch"] if commits else None
    offers = {each["task"]: each["offers"] for each in stand_in.heard(box) if "offers" in each}
    page = json.dumps([report["needs_you"], [task["doubts"] for task in report["tasks"]]])
    kept = list(box.home.glob(".local/state/agentguard/worktrees/*/*"))
    for task in (each for each in report["tasks"] if each["status"] == "done"):
        name = f"{task['id']}.txt"
        assert (box.git("show", f"{tip}:{name}") if tip else box.read(name).strip()) == "good"
        for name in offers[task["id"]] if commits else ():
            assert name.partition("/")[0] in page, name
            assert not report["lanes"] or any(os.path.lexists(each / name) for each in kept), name
    if not report["lanes"] and "Theirs" in box.git("log", "--format=%s"):
        assert box.read("theirs.md") == "A colleague's\n"
        assert not any("theirs.md" in task["files"] for task in report["tasks"])


def _nothing_acknowledged_is_lost(box, report, lanes):
    tasks = {task["id"]: task for task in report["tasks"]}
    (journal,) = box.root.glob(".agentguard/sessions/*/journal.jsonl")
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    sent_back = {each["task"] for each in events if each["event"] in ("task_reopened", "returned")}
    log = journal.with_name("host.log")
    assert "Traceback" not in (log.read_text() if log.exists() else "")
    for entry in stand_in.heard(box):
        assert "Traceback" not in entry.get("said", ""), entry["said"]
        if "command" in entry and entry["code"] == 0:
            _, verb, id, *rest = entry["command"]
            if verb == "note":
                assert rest[0] in [note["text"] for note in tasks[id]["notes"]]
            elif verb == "block":
                assert tasks[id]["status"] == "blocked"
            elif tasks[id]["status"] != "done":
                assert id in sent_back, id
    if lanes:
        trailers = "--format=%(trailers:key=Agentguard-Task,valueonly)"
        landed = box.git("log", trailers, f"main..{report['git']['branch']}").split()
        for id in tasks:
            merges = [
                each for each in events if (each["event"], each.get("task")) == ("merged", id)
            ]
            assert landed.count(id) == len(merges)


def _nothing_is_left_running(box, report):
    left = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(box.home):
                left.append(process.cmdline())
    assert not left
    named = json.dumps(report["needs_you"])
    assert all(line.split()[0] in named for line in box.git("worktree", "list").splitlines()[1:])


def _what_is_proven_passes(box, report, lanes):
    if lanes:
        assert box.git("branch", "--show-current") == "main"
        box.git("clone", "-q", "-b", report["git"]["branch"], ".", "../morning")
    proven = [task for task in report["tasks"] if task["rechecked"] and not task["doubts"]]
    assert len(proven) == report["counts"]["proven"]
    for task in report["tasks"]:
        if task["rechecked"] or report["outcome"] == "complete":
            box.call(
                ["sh", "-c", task["verify"]], cwd=box.root.parent / "morning" if lanes else None
            )
