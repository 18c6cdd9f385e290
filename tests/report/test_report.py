import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from agentguard.state.sessions.tasks import Task

FORMATS = ["text", "md", "html", "json"]
HOSTILE = "<script>x</script> [red]a[/red] \x1b[31m![i](//h) | **b** <!-- `c"


@pytest.fixture
def mixed(night):
    night.start(
        Task("0", "Earlier", status="done", done_before="file"),
        Task("1", "Parser", verify="pytest"),
        *(Task(str(n), title) for n, title in enumerate(("Docs", "Deploy", "Polish"), 2)),
        Task("5", "Announce", needs=["3"]),
    )
    night.work(10)
    night.check("1", exit_code=1, seconds=30)
    night.commit("Parse", "parser.py", lines=7)
    night.check("1", seconds=30, output="3 passed")
    night.done("1")
    night.now += 1800  # Silence.
    night.work(5)
    night.commit("Document", "docs.md", lines=2)
    night.done("2")
    night.block("3", "No password")
    night.stop("stalled")
    night.box.write("stray.py", "")
    return night


def test_it_opens_with_the_answer(mixed):
    opening = mixed.page("text").partition("\nTasks\n")[0]
    assert opening.startswith("Stalled: ")
    assert "1 verified, 1 claimed, 1 blocked, 1 untouched, 1 held, 1 done before" in opening
    for needed in ("not rechecked", "No password", "task reopen 3", "stray.py", "session start"):
        assert needed in opening


def test_each_task_has_its_time_attempts_and_commits(mixed):
    report = mixed.report()
    parser, docs = report["tasks"][1:3]
    assert (parser["seconds"], parser["attempts"], parser["lines_added"]) == (660, 2, 7)
    assert parser["last_check"]["output"] == "3 passed"
    assert [commit["subject"] for commit in docs["commits"]] == ["Document"]
    assert (docs["seconds"], [gap["seconds"] for gap in report["silent_gaps"]]) == (240, [1860])


def test_rebased_commits_stay_with_their_task_and_count_once(night):
    night.start("One", "Two")
    night.work(1)
    night.commit("Work", "a.txt")
    night.done("1")
    night.work(1)
    night.git("rebase", "--force-rebase", "HEAD~1")
    night.done("2")
    assert [len(task["commits"]) for task in night.report()["tasks"]] == [1, 0]


def test_the_users_commits_of_the_next_day_are_not_the_nights(night):
    night.start("One")
    night.done("1")
    night.now += 86400
    night.commit("Mine", "a.txt")
    assert night.report()["git"]["commit_count"] == 0


def test_an_edited_task_file_is_reported(night):
    night.start("One")
    night.box.write("tasks.yaml", "edited")
    assert night.report()["task_file"]["state"] == "edited"
    assert "agentguard session reload" in night.page("text")


def test_an_agent_that_went_quiet_is_not_reported_as_working(night):
    night.start("One")
    night.work(1)
    assert night.report()["situation"] == "working"
    night.now += 7200
    assert night.report()["situation"] == "silent"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.attributes, self.text = set(), set(), ""
        self.feed(page)

    def handle_starttag(self, name, attributes):
        self.names.add(name)
        self.attributes |= {key for key, _ in attributes}

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize("format_name", FORMATS)
def test_text_stays_text(night, format_name):
    night.start(Task("1", HOSTILE, verify=HOSTILE), "Other", goal=HOSTILE, name=HOSTILE)
    night.note("1", HOSTILE)
    night.commit(HOSTILE, "a.txt")
    night.check("1", exit_code=1, output=f"```\n{HOSTILE}")
    night.log("refusal", guard=HOSTILE, rule=HOSTILE, subject=HOSTILE)
    night.log("question", text=HOSTILE)
    night.block("1", HOSTILE)
    page = night.page(format_name)
    assert "\x1b" not in page
    assert "u001b" not in page
    if format_name in ("md", "html"):
        tags = Tags(
            MarkdownIt("commonmark").enable("table").render(page) if format_name == "md" else page
        )
        assert not tags.names & {"script", "img", "link", "iframe"}
        assert not tags.attributes & {"src", "href"}
        page = tags.text
    assert "<script>x</script> [red]a[/red] ![i](//h) | **b** <!-- `c" in page


def test_the_page_is_self_contained_with_a_timeline_and_a_dark_theme(mixed):
    page = mixed.page("html")
    assert "svg" in Tags(page).names
    assert "prefers-color-scheme: dark" in page
    assert not re.search(r"https?:|@import", page)


@pytest.mark.parametrize("format_name", FORMATS[:3])
def test_a_long_journal_with_odd_lines_gives_a_short_page(night, format_name):
    night.start("One")
    kinds = ["active", "refusal", "stop_blocked", "check", "waited", "from_a_later_version"]
    lines = (
        json.dumps({"at": night.now + n, "event": kinds[n % 6], "seconds": "x", "task": [n]})
        for n in range(12_000)
    )
    with open(night.project.session_path(night.id, "journal.jsonl"), "a") as journal:
        journal.write("\n".join(lines))
    night.now += 12_000
    page = night.page(format_name)
    assert "2,000" in page
    assert len(page) < 200_000
