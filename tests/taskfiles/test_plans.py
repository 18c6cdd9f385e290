"""Plans of headings, numbered and plain lists, folders, and the choice between readings."""

import json
from pathlib import Path

import pytest

from agentguard.orchestrator.taskfiles import current_digest, read_task_file
from agentguard.state.errors import AgentguardError
from agentguard.state.sessions.tasks import working_order

PLAN = """# Kiln log

**Goal:** Keep every firing.

## Work

### Task 1: Store a firing

- [x] Add the table

### Task 2: Chart the curve

**Depends on:** Task 1 (not Task 3)

- [x] Sample it
- [ ] Draw it

```python
# Task 9: no heading
axis.axhspan(573, top)
```

#### Task 2.1: Shade it

**Verify:** `pytest -q`

---

## Sign-off

- [ ] The studio has seen it
"""


def gist(found):
    """Such as `1 a|x2 b`: each id and title, with an x if it is done."""
    tasks = found.task_list.tasks
    return "|".join(f"{'x' * (t.status == 'done')}{t.id} {t.title}" for t in tasks)


def folder(files):
    for name, text in files.items():
        Path("tasks", name).parent.mkdir(parents=True, exist_ok=True)
        Path("tasks", name).write_text(text)
    return Path("tasks")


def test_a_heading_is_the_task_and_its_section_the_details(read):
    found = read(PLAN)
    assert gist(found) == "x1 Store a firing|2 Chart the curve"
    second = found.task_list.tasks[1]
    assert second.details.startswith("Section: Kiln log > Work\n\n**Depends on:**")
    assert "axis.axhspan(573, top)" in second.details
    assert second.details.endswith("**Verify:** `pytest -q`")
    assert (second.needs, second.verify) == (("1",), "pytest -q")
    assert found.task_list.goal == "Keep every firing."
    assert found.remarks == [
        "As read, each task heading is a task. With --read-as checkboxes, each checkbox is a task.",
        "Left out 1 checklist item outside the tasks' sections, under 'Sign-off'.",
    ]


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("## US-001: a\n- [x] c\n## US-002 - b\n- [ ] d\n## Q1: e", "xUS-001 a|US-002 b"),
        ("## **Task 1.1 \u2014 a** ✅\n## 🔧 TASK 1.2. b (optional)", "x1.1 a|1.2 b (optional)"),
        ("## [x] a\n## [ ] b\n## Task 7: ~~c~~\n## Task 8: d (DONE)", "x1 a|2 b|x8 d"),
        ("## T01 a\n**Status:** Done\n## T02 b\nStatus: not done", "xT01 a|T02 b"),
        ("## Phase 1\n### Task 1: a\n## Phase 2\n### Task 1: b", "1 Task 1: a|2 Task 1: b"),
        ("## US-1: s\n### Task 1: a\n### Task 2: b\n## FR-2: r", "1 a|2 b"),
        ("## Step 1: a\nText\n## Step 2: b\n## Checklist\n- [ ] c", "1 a|2 b"),
        ("## Tasks\n### 1. a\nText\n### 2. b\n- c\n## Done when\n- [ ] d", "1 a|2 b"),
        ("## Phase 1: a\nText\n- c\n## Phase 2: b\nText", "1 a|2 b"),
        ("# Plan\n**Task 1: a**\n- [x] c\n\n**Task 2: b**\n\nText\n## End", "x1 a|2 b"),
        ("## Task 1: a\n```md\n```sh\nx\n```\n```\n## Task 2: b\n```sh\n```", "1 a|2 b"),
        ("## T1: a (closed PRs)\n## T2: b\nStatus: Done (in May)", "T1 a (closed PRs)|xT2 b"),
        ("# Task 3: a\n- b", "1 Task 3: a"),
        # These headings only group the tasks.
        ("## Phase 1: p\n- [ ] a\n## Phase 2: q\n- [ ] b", "1 a|2 b"),
        ("## Phase 1: p\n- a\n- b\n## Phase 2: q\n- c", "1 a|2 b|3 c"),
        ("## User Story 1 - p\n- [ ] T001 a\n## User Story 2 - q\n- [ ] T002 b", "T001 a|T002 b"),
        ("# PROJ-12: p\n- [ ] a\n- [ ] b", "1 a|2 b"),
        ("## Bug 12: notes\nText\n## To do\n- [ ] a", "1 a"),
        # Numbers are ids where the list as a whole has them.
        ("- [x] 1. a\n- [ ] 2. b\n- [ ]* 2.1 c\n- [ ] 3. d\n  - [ ] 3.1 e", "x1 a|2 b|2.1 c|3 d"),
        ("## 1. p\n- [ ] **1.1** a\n## 2. q\n- [ ] 2.1a: b", "1.1 a|2.1a b"),
        ("- [ ] 2.0 release notes\n- [ ] 5 verbs", "1 2.0 release notes|2 5 verbs"),
        # Plain lists.
        ("# T\n\nProse: here.\n\n* a: b\n  * c\n* `d` e", "1 a: b|2 `d` e"),
        ("**Next:**\n\n4. a\n5. b\n\t- c", "4 a|5 b"),
        ("## Done\n- a\n## Later\n- ✅ b\n- ~~c~~\n- d\n## Notes\n- e", "x1 a|x2 ✅ b|4 d"),
        ("# T\n- [Go](#go)\n## Design\n- a\n## Tasks\n1. b\n\nRules:\n- c", "1 b"),
        ("## Completed\n- a\n## Current state\n- b\n## What remains\n- c", "x1 a|2 c"),
        ("1.\xa0a\xa0b\n\x1b[1m2. c\x1b[0m", "1 a b|2 c"),
        ("- *a* b\n- !c\n- 'd\n- @e: f: g", "1 *a* b|2 !c|3 'd|4 @e: f: g"),
        # YAML keeps working under any name.
        ("protect: [x]\ntasks:\n- a", "1 a"),
        ("# Mine\ntasks:\n- a\n- {id: b, title: c}", "1 a|b c"),
    ],
)
def test_what_the_tasks_are(read, text, tasks):
    assert gist(read(text, name="plan.md")) == tasks


def test_a_task_that_an_unclosed_fence_hides_is_named(read):
    (remark,) = read("## Task 1: a\n```sh\nx\n## Task 2: b\n```sh\ny\n```").remarks
    assert remark.startswith("Warning: list:4: this heading is in a code block")


def test_a_phase_with_no_task_heading_is_named(read):
    found = read("## Phase 1: a\n### Task 1: b\n## Phase 2: Commit\nPush it.")
    assert found.remarks == ["Left out, as it has no task heading: Phase 2: Commit."]


@pytest.mark.parametrize("text", ["# A\n\nb: c: d", "---\na: @b\n---\n[c", "", "| a |\n|-|"])
def test_markdown_never_gets_a_yaml_error(refusal, text):
    assert "valid YAML" not in refusal(text, name="plan.md")


@pytest.mark.parametrize("line", ["Verify: the page loads", "Verify: `a.py` exists", "Verify: ls"])
def test_a_section_runs_only_what_is_plainly_a_command(read, line):
    found = read(f"## Task 1: a\n{line}")
    assert found.task_list.tasks[0].verify is None
    assert "list:2: this is no command" in found.remarks[0]


def test_another_reading_can_be_chosen(read, refusal):
    boxes = "x1 Add the table|x2 Sample it|3 Draw it|4 The studio has seen it"
    assert gist(read(PLAN, read_as="checkboxes")) == boxes
    assert gist(read("# T\n## a\nText\n## b", read_as="headings")) == "1 a|2 b"
    assert "--read-as headings does not fit" in refusal("- a", read_as="headings")


def test_a_backlog_task_is_one_task(read):
    found = read(
        "---\nid: task-7\ntitle: Fix: bug #12\nstatus: In Progress\nassignee: @me\n"
        "dependencies:\n  - task-3\n---\n## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\n"
        "Tandems.\n## Acceptance Criteria\n- [x] #1 Once\n"
    )
    assert gist(found) == "task-7 Fix: bug #12"
    assert found.task_list.tasks[0].details.startswith("## Description\nTandems.")
    assert "list:6: its dependency 'task-3' is not among" in found.remarks[1]


def test_a_backlog_folder():
    def task(number, status, more=""):
        return f"---\nid: task-{number}\ntitle: t{number}\nstatus: {status}\n{more}---\n"

    path = folder(
        {
            "config.yml": "project_name: p",
            "tasks/task-1 - a.md": task(1, "Done"),
            "tasks/task-2 - b.md": task(2, "To Do", "dependencies: [TASK-010]\n"),
            "tasks/task-2.1 - c.md": task("2.1", "To Do", "parent_task_id: task-2\n"),
            "tasks/task-3 - d.md": task(3, "Won't Do"),
            "tasks/task-10 - e.md": task(10, "'To Do'"),
        }
    )
    found = read_task_file(path)
    assert gist(found) == "xtask-1 t1|task-2 t2|task-2.1 t2.1|task-10 t10"
    assert [each.title for each in working_order(found.task_list.tasks)] == ["t2.1", "t10", "t2"]


def test_any_folder_of_markdown_files():
    others = ("README.md", "._2-b.md", "TEMPLATE.md", "old/1-a.md", "notes.txt")
    files = {"10-c.md": "No heading", "02-b.md": "# Bee\n- [x] Sting"}
    path = folder(files | dict.fromkeys(others, "# No"))
    found = read_task_file(path)
    assert gist(found) == "x2 Bee|10 10 c"
    (path / "README.md").write_text("# Edited")
    assert current_digest(path) == found.digest
    (path / "10-c.md").write_text("a\n<<<<<<< HEAD\n")
    assert current_digest(path) != found.digest
    with pytest.raises(AgentguardError, match=r"^tasks/10-c\.md:2: .*merge conflict"):
        read_task_file(path)


@pytest.mark.parametrize("line", ["- [ ] a", "- a", '{"title": "a"}', "## Task 1: a"])
def test_a_merge_conflict_is_refused(refusal, line):
    text = f"{line}\n<<<<<<< HEAD\n{line}\n=======\n{line}\n>>>>>>> theirs\n"
    assert refusal(text).startswith("list:2: this is a merge conflict marker")


def test_conflict_markers_in_an_example_are_only_warned_of(read):
    found = read("## Task 1: a\n```\n<<<<<<< HEAD\n=======\n>>>>>>> b\n```\n")
    assert found.remarks == ["Warning: list:3: this code block holds merge conflict markers."]


def test_ralphy_is_known_by_completed_and_keeps_a_check(read, refusal):
    text = (
        "protect: tests/\ntasks:\n"
        "- {title: '1.1: a', completed: true, details: x, id: a, status: s}\n"
        "- {title: Bee, completed: false, verify: [{command: x}], depends_on: ['1.1']}\n"
        "- {title: c, verify: make, depends_on: [bee], needs: a}\n"
    )
    found = read(text)
    assert (found.format_name, gist(found)) == ("ralphy YAML", "xa 1.1: a|2 Bee|3 c")
    tasks = found.task_list.tasks
    assert [(list(task.needs), task.verify) for task in tasks[1:]] == [
        (["a"], None),
        (["2", "a"], "make"),
    ]
    assert found.task_list.protect == ["tests/"]
    assert "list:4: 'verify' is not run" in found.remarks[0]
    assert "is the title of tasks 2, 4" in refusal(text + "- {title: Bee}")


def test_a_beads_epic_waits_for_its_open_children(read):
    def issue(name, priority, **links):
        needs = [
            {"depends_on_id": to, "type": kind.replace("_", "-")} for kind, to in links.items()
        ]
        fields = {"id": name, "title": name, "status": "open", "issue_type": "epic"}
        return json.dumps(fields | {"priority": priority, "dependencies": needs})

    lines = [
        issue("epic", 0, blocks="first"),
        issue("child", 1, parent_child="epic"),
        issue("after", 1, parent_child="epic", blocks="epic"),
        issue("first", 3),
    ]
    order = working_order(read("\n".join(lines)).task_list.tasks)
    assert [task.id for task in order] == ["first", "child", "epic", "after"]


def test_a_chosen_reading_lasts_through_a_reload_and_into_the_next_night(box):
    box.start(PLAN, "--read-as", "checkboxes", owner=None, file="plan.md")
    box.write("plan.md", PLAN + "- [ ] It is filed\n")
    box.run("session", "reload")
    box.run("task", "done", "3")
    box.run("session", "end")
    box.run("session", "start", "plan.md", "--no-install")
    assert [box.status()["counts"][key] for key in ("total", "done")] == [5, 3]


def test_a_number_that_becomes_an_id_loses_no_task_its_past(box):
    numbered = "- [ ] 1. a\n- [ ] 1.1 b\n"
    box.start(numbered + "- [ ] c\n", owner=None, file="plan.md")
    box.run("task", "done", "1")
    box.run("task", "note", "2", "Half done")
    box.write("plan.md", numbered)
    box.run("session", "tick")
    assert box.read("plan.md") == "- [x] 1. a\n- [ ] 1.1 b\n"
    box.run("session", "reload")
    assert [box.status()["counts"][key] for key in ("total", "done")] == [2, 1]
    assert "Half done" in box.run("task", "show", "2").stdout


def test_a_reload_that_reads_the_file_in_another_way_drops_no_work(box):
    box.start("# Plan\n- a\n- b\n", owner=None, file="plan.md")
    box.run("task", "note", "2", "Half done")
    box.write("plan.md", "# Plan\n- a\n- b\n- [ ] c\n")
    assert "Nothing was changed" in box.run("session", "reload", code=1).stderr
    assert "Half done" in box.run("task", "show", "2").stdout


@pytest.mark.parametrize(
    ("text", "checks"),
    [
        ("final: make e2e\ntasks: [a]", (None, "make e2e")),
        ("final: [make e2e, make docs]\ntasks: [a]", (None, "make e2e\nmake docs")),
        ("final: [make e2e]\ntasks: [{title: a, completed: false}]", (None, "make e2e")),
        ("final: make e2e\ntasks: [{id: a, title: a, description: b}]", (None, "make e2e")),
        ("---\nverify: make\nfinal:\n  - make e2e\n  - ls\n---\n- [ ] a", ("make", "make e2e\nls")),
        ("---\nfinal: false\n---\n- [ ] a", (None, None)),
    ],
)
def test_the_lists_own_checks(read, text, checks):
    work = read(text).task_list
    assert (work.verify, work.final) == checks


def test_numbered_headings_over_bullets_are_tasks_if_they_say_what_to_do(read):
    plan = "# Kiln\n## Tasks\n### 1. {}\n- a\n- b\n### 2. {}\n- c\n"
    steps = "Store each firing's peak", "Draw the cooling curve"
    assert gist(read(plan.format(*steps))) == "1 {}|2 {}".format(*steps)
    assert gist(read(plan.format("Back end", "Charts"))) == "1 a|2 b|3 c"


def test_pending_work_is_work_beside_a_list_of_things_to_do(read):
    assert gist(read("# To do\n* a\n# Pending\n* b\n# Done\n* c\n")) == "1 a|2 b|x3 c"
