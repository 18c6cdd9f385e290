"""Seeded faulty nights under `run`, and what must hold after each."""

import json
import random
import signal
from contextlib import suppress

import psutil

from . import stand_in
from .sandbox import AGENTGUARD

FAULTS = (
    *("quit", "crash", "kill", "limit", "compact", "false claim"),
    *("break", "break in wrap-up", "block", "clean", "server", "shared line"),
)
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
    box.write("tasks.yaml", json.dumps({"commit": commit, "tasks": tasks}))
    box.commit("Plan")
    if lanes and dice.random() < 0.4:
        hook = _KILL_IN_A_MERGE.format(moment=dice.choice(["prepared", "committed"]))
        box.write(".git/hooks/reference-transaction", hook).chmod(0o755)
    stand_in.install(box, faulty, PLAN=plan)

    arguments = f"tasks.yaml --lanes {lanes}" if lanes else "tasks.yaml"
    while True:
        script = f'echo $$ > "$HOME/pid"; exec "{AGENTGUARD}" run {arguments}'
        ran = box.call(["sh", "-c", script], code=None, timeout=300)
        assert "Traceback" not in ran.output, ran.output
        if ran.returncode != -signal.SIGKILL:
            break
        arguments = ""
    assert ran.returncode in (0, 3), ran.output

    report = json.loads(box.run("session", "report", "--format", "json").stdout)
    _nothing_acknowledged_is_lost(box, report, lanes)
    _nothing_is_left_running(box)
    _what_is_proven_passes(box, report, lanes)
    faults = [entry["fault"] for entry in stand_in.heard(box) if entry.get("fault")]
    faults += ["kill in a merge"] * (box.home / "killed-in-a-merge").exists()
    proven = report["counts"]["proven"]
    return {"outcome": report["outcome"], "lanes": lanes, "faults": faults, "proven": proven}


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


def _nothing_is_left_running(box):
    left = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(box.home):
                left.append(process.cmdline())
    assert not left
    assert len(box.git("worktree", "list").splitlines()) == 1


def _what_is_proven_passes(box, report, lanes):
    if lanes:
        assert (box.git("branch", "--show-current"), box.git("status", "-s")) == ("main", "")
        box.git("switch", "--detach", report["git"]["branch"])
    proven = [task for task in report["tasks"] if task["rechecked"] and not task["doubts"]]
    assert len(proven) == report["counts"]["proven"]
    for task in report["tasks"]:
        if task["rechecked"] or report["outcome"] == "complete":
            box.call(["sh", "-c", task["verify"]])
