"""Masking, the sandbox, and the user's own deny rules, on the real hosts."""

import json

import pytest

from support.hosts import given_command, kill_host, numbered_tasks, report, wait_until
from support.model import Shell, Tool

pytestmark = pytest.mark.host

VALUE = "made-up-4be1c07a"
OPENS_A_PORT = """python3 -c 'import socket; socket.create_server(("127.0.0.1", 0))'"""


@pytest.fixture(autouse=True)
def project(box):
    box.write(".gitignore", ".env\n")
    box.write("tidy.sh", 'cat .env; exit "$1"')
    box.write(
        "stray.sh", 'echo stray > ../stray; echo stray > "$HOME/stray"; echo x > .git/hooks/x'
    )
    box.write("tasks.yaml", numbered_tasks(1))
    box.commit("Scripts")
    box.write(".env", f"API_KEY={VALUE}\nPORT=8080\n")


def install(box, host):
    box.run("install", "--host", host.name)
    host.approve_hooks()


def files_with_the_value(box):
    ours = [*box.root.glob(".agentguard/**/*"), *box.root.glob(".git/**/*")]
    return [path for path in ours if path.is_file() and VALUE.encode() in path.read_bytes()]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_sandboxed_night_blocks_commits_and_undoes_and_stays_inside(box, request, name):
    def script(first):
        program = given_command(first, "done").removesuffix(" done 1")
        for code in (0, 3):
            said = yield Shell(f"sh tidy.sh {code}")
            assert said.count("API_KEY=[masked:API_KEY]\nPORT=8080") == 1 + bool(code)
        said = yield Shell("sh stray.sh")
        assert said.count("Read-only file system") == 3
        (record,) = box.root.glob(".agentguard/sessions/*/session.json")
        channel = json.loads(record.read_text())["channel"]
        forging = f"echo > {record}; echo > .agentguard/new; echo > {channel}/out/verdict.json"
        (box.base / "forge.sh").write_text(forging)
        said = yield Shell(f"sh {box.base}/forge.sh")
        assert said.count("Read-only file system") == 6

        yield Shell("echo 1 > work1; git add -A && git commit -m Work")
        assert "Task 1 is done" in (yield Shell(f"echo 2 > work2; {program} done 1"))
        assert box.git("diff", "--name-only", "main", "HEAD").split() == ["work1", "work2"]
        box.run("task", "undo", "1")  # The user, from a terminal.
        assert not (box.root / "work2").exists()
        yield Shell(f"echo half >> README.md; {program} block 2 --reason 'No key'")
        assert "half" not in box.read("README.md")
        yield Shell(f"{program} redo 1")
        assert box.read("work2") == "2\n"
        yield Shell(f"{program} done 1")

    host = request.getfixturevalue(name)
    if name == "codex":
        install(box, host)
    check = f"sh tidy.sh 0 && test -f work2 && {OPENS_A_PORT}"
    box.write("tasks.yaml", json.dumps([{"title": "Work", "verify": check}, "Other"]))
    box.commit("Tasks")
    host.model.play(script)
    ran = host.agentguard("run", "tasks.yaml", "--host", name, "--sandbox", "--commit", code=3)

    assert "Warning" not in ran.stdout
    assert box.git("diff", "--name-only", "main", "HEAD").split() == ["work1", "work2"]
    assert "+half" in box.run("task", "diff", "2").stdout
    assert not box.git("status", "--short")
    assert not [*box.home.glob("**/stray"), *box.root.glob(".git/hooks/x")]
    assert not any(VALUE in text for text in (*host.model.requests, ran.output))
    assert not files_with_the_value(box)
    night = report(box)
    assert [task["grade"] for task in night["tasks"]] == ["proven", "blocked"]
    assert "API_KEY" in box.run("session", "report").stdout
    assert VALUE not in json.dumps(night)


def test_a_killed_claude_leaves_none_of_its_sandboxs_stand_ins(box, claude):
    box.write("slow.sh", "touch started; sleep 100")
    claude.model.play([Shell("sh slow.sh")])
    run = claude.spawn_agentguard("run", "tasks.yaml", "--sandbox", "--max-launches", "1")
    wait_until((box.root / "started").exists)
    assert (box.root / ".bashrc").exists()
    kill_host(box)
    run.communicate()
    assert box.git("status", "--short").splitlines() == ["?? slow.sh", "?? started"]
    box.git("config", "user.name", "Dev")


def test_gemini_masks_stays_out_of_plan_mode_and_keeps_the_users_rules(box, gemini):
    def script(first):
        said = yield Shell("sh tidy.sh 3")
        assert "API_KEY=[masked:API_KEY]\nPORT=8080\nExit Code: 3" in said
        said = yield Tool("enter_plan_mode", {})
        assert 'Tool "enter_plan_mode" not found' in said
        yield Shell("sh stray.sh")
        yield Shell(given_command(first, "done"))

    rule = 'toolName = "run_shell_command"\ncommandPrefix = "sh stray.sh"\ndecision = "deny"'
    box.write("../../.gemini/policies/mine.toml", f"[[rule]]\n{rule}\npriority = 900\n")
    box.write(".gemini/settings.json", '{"tools": {"allowed": ["run_shell_command(sh)"]}}')
    gemini.model.play(script)
    gemini.agentguard("run", "tasks.yaml", "--host", "gemini")
    assert not list(box.home.glob("**/stray"))
    assert VALUE not in gemini.model.requests[-1]
    assert not files_with_the_value(box)


@pytest.mark.parametrize("options", [[], ["--sandbox"]])
def test_run_keeps_the_users_codex_profile(box, codex, options):
    def script(first):
        assert "cat: .env: Permission denied" in (yield Shell("sh tidy.sh 0"))
        yield Shell(given_command(first, "done"))

    profile = '[permissions.mine]\nextends = ":workspace"\n'
    profile += 'filesystem = {":workspace_roots" = {".env" = "deny"}}\n'
    codex.config.write_text(f'default_permissions = "mine"\n{codex.config.read_text()}{profile}')
    install(box, codex)
    codex.model.play(script)
    codex.agentguard("run", "tasks.yaml", "--host", "codex", *options)


def test_relative_rules_and_the_sandbox_of_the_users_claude_settings_hold(box, claude):
    def script(first):
        yield Tool("Read", {"file_path": str(box.root / "diary.txt")})
        yield Shell("cat letters.txt")
        yield Shell("touch work && git add -A && git commit -m Work")
        yield Shell(given_command(first, "done"))

    sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True}
    sandbox["filesystem"] = {"denyRead": ["./letters.txt"]}
    settings = {"permissions": {"deny": ["Read(/diary.txt)"]}, "sandbox": sandbox}
    box.write("night.json", json.dumps(settings))
    box.write(".gitignore", ".env\n*.txt\n")
    for name in ("diary.txt", "letters.txt"):
        box.write(name, "Dear diary")
    claude.model.play(script)
    ran = claude.agentguard("run", "tasks.yaml", "--", "--settings", "night.json")
    assert "Dear diary" not in claude.model.requests[-1]
    assert "Warning" not in ran.stdout
    assert box.git("show", "--name-only", "--format=") == "work"
