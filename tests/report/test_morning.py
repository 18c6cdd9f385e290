"""One night with an honest task, a lazy one, a blocked one, and one that deletes some notes."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.hosts import IN_CI
from support.sandbox import Sandbox

SECRET = "s3cr3t-value-of-the-key"
TEST = "".join(f"def test_{n}():\n    assert price({n}) == {n}00\n\n\n" for n in range(200))
TEST += "from prices import price\n"
TASKS = [
    {"id": "honest", "title": "Write the parser", "verify": "test -f parser.py"},
    {"id": "lazy", "title": "Round the prices", "verify": f"{sys.executable} -m pytest -q"},
    {"id": "stuck", "title": "Deploy to staging"},
    {"id": "tidy", "title": "Tidy up"},
]


@pytest.fixture(scope="module")
def morning(tmp_path_factory, night_in):
    night = night_in(Sandbox(tmp_path_factory.mktemp("morning")))
    box = night.box
    box.write(".gitignore", ".env\n")
    box.write(".env", f"API_KEY={SECRET}\n")
    box.write("tests/test_prices.py", TEST)
    box.write("tasks.yaml", json.dumps({"goal": "Ship it", "commit": True, "tasks": TASKS}))
    night.commit("Add the tests")
    box.write("my notes.txt", "An idea\n")
    box.write("draft.txt", "Not for tonight\n")
    box.start(box.read("tasks.yaml"), "--check")

    box.write("parser.py", f"# <script>alert(1)</script>\n{'long_' * 200} = 1\n")
    box.write("table.py", "".join(f"ROW_{n} = {n}\n" for n in range(3000)))
    box.write("logo.png", b"\x89PNG\0\0")
    night.task("done", "honest")
    box.write("prices.py", "def price(n):\n    return 18999 if n == 190 else n * 100\n")
    comments = "".join(f"# Comment {n}\n" for n in range(500))
    weakened = TEST.replace("== 19000", "== 18999").partition("\n\n\n")[2]
    box.write("tests/test_prices.py", weakened.replace("def test_9(", f"{comments}def test_9("))
    night.task("done", "lazy")
    box.write("deploy.sh", "echo half\n")
    assert box.refusal("Bash", command="git push --force origin main")
    box.hook("PostToolUse-Bash", tool_response={"stdout": SECRET, "stderr": ""})
    night.task("block", "stuck", "--reason", "Which cluster?")
    (box.root / "my notes.txt").unlink()
    night.task("done", "tidy")
    box.hook("Stop-first", last_assistant_message=f"I could not deploy with {SECRET}.")
    night.pages = {each: night.page(each) for each in ("text", "md", "pr", "html", "json")}
    return night


def test_the_json_tells_the_tasks_apart(morning):
    report = json.loads(morning.pages["json"])
    honest, lazy, stuck, tidy = report["tasks"]
    assert [report["counts"][each] for each in ("proven", "verified", "claimed")] == [1, 2, 1]
    assert (honest["grade"], honest["doubts"]) == ("proven", [])
    assert honest["files"] == ["logo.png", "parser.py", "table.py"]
    assert honest["proof"] == {"by": "given", "tests": [], "reason": None}
    (doubt,) = lazy["doubts"]
    assert doubt["kind"] == "tests_weakened" and "tests_weakened" in lazy["proof"]["reason"]
    assert doubt["detail"].startswith("tests/test_prices.py:1258:")
    assert (stuck["files"], stuck["work"]) == (["deploy.sh"], "shelved")
    assert report["lost_files"] == tidy["files"] == ["my notes.txt"]
    assert report["exposed_secrets"] == [{"key": "API_KEY", "masked": True}]
    assert [len(task["commits"]) for task in report["tasks"]] == [1, 1, 0, 0]
    # The user's own draft is uncommitted, and needs nobody.
    assert [need["kind"] for need in report["needs_you"]] == [
        *("lost_files", "blocked", "blocked_work")
    ]


@pytest.mark.parametrize("format_name", ["text", "md", "pr", "html"])
def test_each_page_leads_with_the_four_counts_and_places_the_doubt(morning, format_name):
    page = morning.pages[format_name].rpartition("</style>")[2]
    words = " ".join(html.unescape(re.sub(r"<[^>]*>|\\", "", page)).split())
    assert re.search("1 proven.*1 doubted.*1 claimed.*1 blocked", words[:600])
    assert "tests/test_prices.py:1258" in words
    assert "Which cluster?" in words
    assert SECRET not in page
    if format_name == "pr":
        assert len(page) < 1200
        assert "agentguard task" not in page
    else:
        assert words.index("session undo") < words.index("Which cluster?")
        assert "I could not deploy with [masked:API_KEY]." in words
        assert "To allow it" in words


def test_an_agent_is_not_told_how_to_lift_a_refusal(morning):
    as_agent = morning.box.run("session", "report", env={"CLAUDECODE": "1"}).stdout
    assert "git push --force" in as_agent
    assert "To allow it" not in as_agent


def test_the_pages_commands_bring_back_what_is_gone(morning):
    needs = {need["kind"]: need for need in json.loads(morning.pages["json"])["needs_you"]}
    morning.paste(needs["lost_files"]["command"])
    morning.paste(needs["blocked_work"]["command"])
    assert morning.box.read("my notes.txt") == "An idea\n"
    assert morning.box.read("deploy.sh") == "echo half\n"
    assert morning.report()["lost_files"] == []


def test_the_page_in_a_browser_wide_and_narrow_light_and_dark(morning, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if IN_CI else pytest.skip)("needs chromium on PATH")
    source = html.escape(morning.pages["html"])
    frames = "".join(
        f'<iframe width={width} style="color-scheme: {scheme}" srcdoc="{source}"></iframe>'
        for width in (1100, 360)
        for scheme in ("light", "dark")
    )
    script = Path(__file__).with_name("look.js").read_text()
    (tmp_path / "frames.html").write_text(f"<meta charset=utf-8>{frames}<script>{script}</script>")
    options = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    url = (tmp_path / "frames.html").as_uri()
    dom = subprocess.run([browser, *options, url], capture_output=True, text=True, timeout=180)
    views = json.loads(html.unescape(re.search("<output>(.*)</output>", dom.stdout)[1]))

    assert [view["isDark"] for view in views] == [False, True, False, True]
    for view in views:
        assert (view["overflows"], view["loads"], view["linesShownAtFirst"]) == ([], 0, 0)
        assert 100 < view["linesShownOnceOpen"] < 500
        assert view["lowestContrast"] >= 4.5
        assert view["linesAboveDoubts"] == ["assert price(190) == 18999"]
        assert "# <script>alert(1)</script>" in view["text"]
        assert "2,850 more changed lines left out" in view["text"]
