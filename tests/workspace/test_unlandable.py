import os

import pytest

from agentguard.state import git
from agentguard.state.checkpoints import taking, unlandable, users_files
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project
from support.moments import moment

VALUE = "k7Qz91xWm4Lp0aTr"
RULES = "lib/ build/ dist/ data/ tmp/ node_modules/ _version.py *.db *.log .env .claude/ .husky/_"


class Lane:
    def __init__(self, box):
        self.box, self.folder = box, box.base / "lane"
        box.write(".gitignore", RULES.replace(" ", "\n"))
        box.write(".env", f"API_TOKEN={VALUE}\n")
        for name in (".env.production", ".env.staging", "src/index.ts", "pkg/__init__.py"):
            box.write(name, "MODE=one\n")
        box.git("add", "-A")
        box.git("commit", "-qm", "More", env={"GIT_COMMITTER_DATE": "2020-01-01T00:00:00"})
        self.store = Checkpoints(Project(str(box.root)), "night")
        users_files.take_first(self.store, box.git("rev-parse", "HEAD"))
        box.git("worktree", "add", "-q", "--detach", self.folder)

    def begin(self):
        self.before = taking.take(self.store, str(self.folder)).tree
        self.since = moment(self.box)

    def write(self, *names, content="text\n"):
        for name in names:
            self.box.write(self.folder / name, content)

    def git(self, *arguments, inside=""):
        return self.box.git(
            "-c", "protocol.file.allow=always", *arguments, cwd=self.folder / inside
        )

    def commit(self, inside=""):
        self.git("add", "-A", inside=inside)
        self.git("commit", "-qm", "Work", inside=inside)
        return self.git("rev-parse", "HEAD", inside=inside)

    def find(self, taken=None):
        taken = taken or taking.take(self.store, str(self.folder))
        found = unlandable.find(self.store, str(self.folder), self.before, taken, self.since)
        return {each.path: each.why if each.is_work else None for each in found}


@pytest.fixture
def lane(box):
    return Lane(box)


def test_honest_work_and_what_tools_make_cost_one_git_process_and_no_doubt(lane, monkeypatch):
    lane.write("lib/from_setup.py", ".env")
    lane.begin()
    lane.write("src/new.ts", "lib/new.js", "lib/esm/index.d.ts", "lib/chunk-5KQ2ZP7A.js")
    lane.write("dist/a.js", "build/lib/a.py", "pkg/_version.py", "node_modules/a/a.js", "run.log")
    lane.write(".claude/hooks/a.py", ".husky/_/husky.sh", "pkg/__pycache__/a.pyc")
    taken, calls, run_git = taking.take(lane.store, str(lane.folder)), [], git.run_git
    monkeypatch.setattr(git, "run_git", lambda *a, **k: calls.append(a) or run_git(*a, **k))
    assert lane.find(taken) == {} and len(calls) == 1


def test_files_and_links_that_a_commit_would_not_deliver(lane):
    lane.begin()
    lane.write(
        "lib/util.py", "new/lib/a.js", "new/b.js", "pkg/build/plan.py", "dev.db", "tmp/try.py"
    )
    lane.write(".env.test", ".env.production", "huge.bin")
    (lane.folder / ".env.staging").touch()
    os.truncate(lane.folder / "huge.bin", 60 * 2**20)
    lane.write("config.json", content=VALUE)
    links = {"node_modules": lane.box.root / "node_modules", "up": "..", "data": "src", "ok": "src"}
    for name, target in links.items():
        (lane.folder / name).symlink_to(target)
    lane.git("add", ".env.production", "config.json", "up")

    assert lane.find() == {
        **dict.fromkeys(
            ["lib/util.py", "new/lib/a.js", "pkg/build/plan.py"], unlandable._IGNORED_SOURCE
        ),
        **dict.fromkeys(["dev.db", "tmp/try.py"]),
        **dict.fromkeys([".env.test", ".env.production"], unlandable._SECRET),
        **dict.fromkeys(["node_modules", "up"], unlandable._LEAVES),
        "data": unlandable._REPLACES,
        "huge.bin": unlandable._TOO_LARGE,
        "config.json": unlandable._SECRET_VALUE,
    }


def test_work_in_other_repositories(box, lane):
    box.git("clone", "-q", box.root, box.base / "upstream")
    for name in ("edited", "committed", "published", "untouched"):
        lane.git("submodule", "add", "-q", box.base / "upstream", name)
    lane.commit()
    lane.begin()
    lane.write("edited/README.md", "committed/README.md", "untouched/a.pyc", "new/a", "added/a")
    lane.commit("committed")
    lane.git("checkout", "-q", "HEAD~", inside="published")
    for name in ("new", "added"):
        lane.git("init", "-q", name)
    lane.commit("added")
    lane.git("add", "added")

    assert lane.find() == {
        "edited": unlandable._EDITED_SUBMODULE,
        "committed": unlandable._UNPUSHED,
        **dict.fromkeys(["new", "added"], unlandable._NESTED),
    }


def test_commits_that_add_a_secret_are_named_though_a_later_one_removes_it(lane):
    commits = []
    for files in (
        {"app.py": "fine\n", ".env.production": "MODE=two\n", "cert.pem": "-----BEGIN CERTIFICATE"},
        {"config.json": f"{VALUE}\n"},
        {"config.json": f"{VALUE}\nmore\n"},
        {"config.json": "{}", ".env.test": "A=1\n", "tls.pem": "-----BEGIN PRIVATE KEY"},
    ):
        for name, content in files.items():
            lane.write(name, content=content)
        commits.append(lane.commit())
    assert unlandable.commits_with_secrets(lane.store, commits) == [
        (commits[1], "config.json"),
        (commits[3], ".env.test"),
        (commits[3], "tls.pem"),
    ]
