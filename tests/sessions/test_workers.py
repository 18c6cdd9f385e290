"""Who a session binds, and a session that outlasts its folder."""

import json
import shutil
import stat

import pytest

from support.ageing import age
from support.sandbox import BYSTANDER, OWNER

EDIT_CONFIG = {"file_path": ".agentguard.yaml", "content": ""}


def is_sent_back(box, conversation=OWNER):
    return box.hook("Stop-first", conversation=conversation).get("decision") == "block"


def stall(box):
    assert [is_sent_back(box), is_sent_back(box)] == [True, False]


def clear(box, old, new):
    box.hook("SessionEnd", conversation=old, reason="clear")
    return box.hook("SessionStart-clear", conversation=new)


def test_status_names_the_workers(box):
    box.start()
    worker = {"conversation": OWNER, "host": "claude", "checkout": str(box.root), "task": None}
    assert (box.status()["workers"], box.status()["conversation"]) == ([worker], OWNER)


@pytest.mark.parametrize("how", ["stall", "exit", "silence", "pause"])
def test_once_work_has_stopped_only_the_worker_stays_under_the_nights_rules(box, how):
    box.write(".agentguard.yaml", "packages: {banned: [moment]}")
    box.start()
    box.write(".agentguard.yaml", "")
    assert box.refusal("Write", BYSTANDER, **EDIT_CONFIG)
    {
        "stall": lambda: stall(box),
        "exit": lambda: box.hook("SessionEnd"),
        "silence": lambda: age(box, hours=2),
        "pause": lambda: box.run("session", "pause"),
    }[how]()
    assert not box.refusal("Write", BYSTANDER, **EDIT_CONFIG)
    assert not box.refusal("Bash", BYSTANDER, command="npm i moment")
    assert "running" not in box.run("session", "status").stdout + box.run("session", "list").stdout
    assert box.refusal("Write", **EDIT_CONFIG)
    assert box.refusal("Bash", command="npm i moment")


def test_going_back_after_clear_keeps_the_workers_place(box):
    box.start()
    clear(box, OWNER, "second")
    clear(box, "second", "third")
    box.hook("SessionEnd", conversation="third", reason="resume")
    assert "[1] one" in json.dumps(box.hook("SessionStart-resume"))
    box.hook("UserPromptSubmit")
    assert is_sent_back(box)
    assert [worker["conversation"] for worker in box.status()["workers"]] == [OWNER]


def test_clear_after_a_stall_starts_no_work(box):
    box.start()
    stall(box)
    assert "hookSpecificOutput" not in clear(box, OWNER, "second")
    assert box.hook("UserPromptSubmit", conversation="second") == {}
    assert not is_sent_back(box, "second")
    assert box.status()["outcome"] == "stalled"


@pytest.mark.parametrize("first", ["hook", "command"])
@pytest.mark.parametrize("script", ["git clean -ffdxq", "rm -rf .agentguard"])
def test_a_live_session_outlasts_its_folder(box, script, first):
    box.write(".claude/settings.local.json", '{"env": {"MY_KEY": "made-up-4be1c07a"}}')
    box.write("tasks.yaml", "{protect: [README.md], tasks: [one, two, three]}")
    box.run("session", "start", "tasks.yaml", env={"CLAUDE_CODE_SESSION_ID": OWNER})
    hooks = json.loads(box.read(".claude/settings.local.json"))["hooks"]
    box.run("task", "done", "1", "--note", "Keep me")
    assert is_sent_back(box)
    for _ in range(2):
        box.call(["sh", "-c", script])
        if first == "hook":
            assert "brought back" in box.hook("PostToolUse-Bash")["systemMessage"]
        assert "Keep me" in box.run("task", "show", "1").stdout
    assert json.loads(box.read(".claude/settings.local.json"))["hooks"] == hooks
    assert box.refusal("Write", file_path="README.md", content="")
    assert json.loads(box.run("session", "report", "--format", "json").stdout)["stops_blocked"] == 1
    box.call(["grep", "-r", "made-up", ".git/agentguard"], code=1)


def test_a_change_made_where_gits_folder_is_closed_is_copied_by_the_next_hook(box):
    box.start()
    copy = box.root / ".git/agentguard/live"
    shutil.copytree(copy, box.base / "stale")
    box.run("task", "note", "1", "From the sandbox")
    shutil.rmtree(copy)
    shutil.move(box.base / "stale", copy)
    box.hook("PostToolUse-Bash")
    shutil.rmtree(box.root / ".agentguard")
    assert "From the sandbox" in box.run("task", "show", "1").stdout


def test_what_the_user_has_ended_or_uninstalled_stays_gone(box):
    box.write("tasks.yaml", "[one]")
    box.run("session", "start", "tasks.yaml")
    box.run("uninstall")
    shutil.rmtree(box.root / ".agentguard")
    box.run("session", "end")
    assert not (box.root / ".claude/settings.local.json").exists()
    shutil.rmtree(box.root / ".agentguard")
    assert "no session" in box.run("session", "status", code=1).stderr


def test_state_is_private(box):
    box.start("{protect: [README.md], tasks: [{title: one, verify: 'true'}, two]}")
    box.refusal("Bash", command="cat .env")
    box.run("task", "done", "1")
    for path in (box.root / ".agentguard", *(box.root / ".agentguard").rglob("*")):
        assert not stat.S_IMODE(path.lstat().st_mode) & 0o077, path
    assert not stat.S_IMODE((box.root / ".git/agentguard").stat().st_mode) & 0o077


@pytest.mark.parametrize("name", ["._x.json", "._{}.json", "{} copy.json", "{} 2.json"])
def test_a_stray_file_is_no_session(box, name):
    box.start()
    stray = name.format(box.status()["id"])
    box.write(f".agentguard/live/{stray}", b"\0\5\26\7")
    box.write(f".agentguard/sessions/{stray}", b"")
    assert "--session" not in box.hook("Stop-first")["reason"]
    assert len(json.loads(box.run("session", "list", "--json").stdout)) == 1


@pytest.mark.parametrize("number", ["inf", "nan", "1e300", "-1e300"])
def test_a_time_that_no_clock_can_show_is_damage_and_no_crash(box, number):
    box.start()
    (folder,) = box.root.glob(".agentguard/sessions/*")
    (folder / "heartbeat").write_text(number)
    record = json.loads((folder / "session.json").read_text()) | {"deadline": float(number)}
    (folder / "session.json").write_text(json.dumps(record))
    assert "at work" in box.run("session", "report").stdout
    assert box.status()["deadline"] is None


def test_a_field_from_a_later_release_is_kept(box):
    box.start()
    paths = list(box.root.glob(".agentguard/sessions/*/session*.json"))
    for path in paths:
        record = json.loads(path.read_text()) | {"later": [1]}
        record["work"]["tasks"][0]["colour"] = "red"
        path.write_text(json.dumps(record))
    box.run("task", "done", "1")
    record = json.loads(paths[0].read_text())
    assert (record["later"], record["work"]["tasks"][0]["colour"]) == ([1], "red")


def test_a_record_with_every_task_done_still_needs_its_final_pass(box):
    box.start("[{title: one, verify: test -f done}]")
    for path in box.root.glob(".agentguard/sessions/*/session*.json"):
        path.write_text(path.read_text().replace('"open"', '"done"'))
    assert (box.status()["state"], box.status()["outcome"]) == ("running", None)
    assert "final pass" in box.hook("Stop-first")["reason"]
    box.write("done", "")
    box.run("task", "done", "1")
    assert box.status()["outcome"] == "complete"


@pytest.mark.parametrize(
    "words",
    [
        ["add", "One more", "--verify", "true"],
        ["add", "x", "--needs=1"],
        ["note", "1", "a b", "--reason", "c"],
    ],
)
def test_a_stray_option_does_not_become_text(box, words):
    box.start("[one]")
    assert "There is no option" in box.run("task", *words, code=2).stderr
    box.run("task", "add", "--force is needed")
    box.run("task", "add", "--", "Drop", "--force")
    titles = [task["title"] for task in box.status()["tasks"]]
    assert titles == ["one", "--force is needed", "Drop --force"]
