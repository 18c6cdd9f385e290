"""What the page opens with, and that each of its commands works when it is pasted."""

import pytest

FORMATS = ["text", "md", "html", "json"]


def needs(report):
    return {need["kind"]: need for need in report["needs_you"]}


def test_it_opens_with_the_answer(night):
    night.start(
        [
            {"title": "Parser", "verify": "test -f parser.py"},
            *("Docs", "Deploy", "Polish"),
            {"title": "Announce", "needs": ["3"]},
        ]
    )
    night.commit("Parse", "parser.py")
    night.task("done", "1")
    night.commit("Document", "docs.md")
    night.task("done", "2")
    night.task("block", "3", "--reason", "No password")
    night.box.write("stray.py", "")
    night.stall()
    night.box.write("tasks.yaml", "[edited]")

    opening = night.page("text").partition("\nTasks\n")[0]
    assert opening.startswith("Stalled: ")
    assert "0 proven, 1 doubted, 1 claimed, 1 blocked, 1 held, 1 untouched" in opening
    for needed in ("not rechecked", "No password", "stray.py", "session reload", "session start"):
        assert needed in opening


def test_the_command_to_go_on_keeps_the_hosts_arguments_and_shows_none(night):
    night.stand_in_host('printf "%s\\n" "$@" > ../arguments; exit 1')
    night.box.write("tasks.yaml", "[one]")
    rules = ",".join(f"Bash(tool{number} *)" for number in range(60))
    theirs = ["--allowedTools", rules, "--append-system-prompt", "log in with hunter2"]
    night.box.run("run", "tasks.yaml", "--", *theirs, code=1)
    assert not any("hunter2" in night.page(each) for each in FORMATS)

    night.box.write("../arguments", "")
    night.paste(night.report()["next_command"], code=1)
    assert night.box.read("../arguments").splitlines()[-4:] == theirs


@pytest.mark.parametrize("file", ["it's  a\tlist\n.yaml", "-" + "long " * 45 + ".yaml"])
def test_a_command_names_any_file_whole(night, file):
    night.start(["One"], file=f"./{file}")
    night.box.run("session", "end")
    command = night.report()["next_command"]
    assert f"$ {command}\n" in night.page("text")
    assert f"\n{command}\n" in night.page("md")
    assert "Started session" in night.paste(f"{command} --no-install").stdout
