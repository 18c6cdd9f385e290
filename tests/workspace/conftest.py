import json
import os
import stat

import pytest

from agentguard.state.project import Project
from agentguard.state.sessions import store


class Night:
    """A scratch project, with ways to look at what the user has in it."""

    def __init__(self, box):
        self.box = box

    def start(self, tasks="[one, two, three, four]", commit=False):
        """The task file is the user's, and is left untracked."""
        return self.box.start(f"{{commit: {str(commit).lower()}, tasks: {tasks}}}").output

    def done(self, task, files=None, **options):
        for name, content in (files or {}).items():
            if content is None:
                (self.box.root / name).unlink()
            else:
                self.box.write(name, content)
        return self.box.run("task", "done", task, **options).output

    def tool_call_ends(self):
        """As a host reports after each edit. It is the agent's sign of life."""
        self.box.hook("PostToolUse-Bash")

    def files(self):
        """Each file's bytes and permissions, or a link's target. Ignored ones too."""
        found = {}
        for folder, subfolders, names in os.walk(self.box.root):
            subfolders[:] = set(subfolders) - {".git", ".agentguard"}
            for name in (*names, *subfolders):
                path = os.path.join(folder, name)
                mode, key = os.lstat(path).st_mode, os.path.relpath(path, self.box.root)
                if stat.S_ISLNK(mode):
                    found[key] = os.readlink(path)
                elif stat.S_ISREG(mode):
                    with open(path, "rb") as file:
                        found[key] = (file.read(10_000), oct(stat.S_IMODE(mode)))
        return found

    def git_status(self):
        return sorted(self.box.call(["git", "status", "--porcelain"]).stdout.splitlines())

    def committed(self, commit="HEAD"):
        listing = self.box.git("show", "--format=", "--name-only", "--no-renames", "-z", commit)
        return listing.split("\0")[:-1]

    def subjects(self, branch="HEAD"):
        return self.box.git("log", "--format=%s", branch).splitlines()

    def statuses(self):
        project = Project(str(self.box.root))
        return [task.status for task in store.load(project, project.session_ids()[-1]).tasks]

    def report(self):
        return json.loads(self.box.run("session", "report", "--format", "json").stdout)


@pytest.fixture
def night(box):
    return Night(box)
