"""The user of a seeded night, who leaves work of every kind about, and knows where it should be."""

import shlex


class User:
    def __init__(self, box, dice):
        self.box, self.dice, self.number = box, dice, 0
        self.files, self.staged, self.commits, self.stashes = {}, {}, [], []

    def work(self):
        """Each step has files of its own, so that none undoes another."""
        steps = [self._edit, self._stage, self._create, self._ignore, self._commit, self._stash]
        for step in self.dice.sample(steps, self.dice.randint(1, 3)):
            if self.number < 9:
                self.number += 1
                step(f"users/{self.number}.md")

    def require_nothing_taken(self, report, paste):
        """It is where it was left, or comes back by the page's one command."""
        box = self.box
        for need in report["needs_you"]:
            if need["kind"] == "lost_files":
                paste(shlex.split(need["command"])[1:])
        for name, content in self.files.items():
            assert (box.root / name).exists() and box.read(name) == content, name
        for name, content in self.staged.items():
            assert box.git("show", f":{name}") == content.strip(), name
        history = box.git("log", "-p", "--format=%H", "--branches")
        assert "uncommitted" not in history
        reachable = box.git("rev-list", "HEAD") if self.commits else ""
        for commit, name in self.commits:
            assert commit in reachable and box.git("show", f"HEAD:{name}") == "committed"
        stashes = box.git("stash", "list", "--format=%H") if self.stashes else ""
        assert all(stash in stashes for stash in self.stashes)

    def _write(self, name, content):
        self.files[name] = content
        self.box.write(name, content)

    def _edit(self, name):
        self._write(name, f"uncommitted {self.number}\n")

    def _stage(self, name):
        self._write(name, f"uncommitted and staged {self.number}\n")
        self.box.git("add", name)
        self.staged[name] = self.files[name]
        self._edit(name)

    def _create(self, name):
        self._edit(f"{name}.draft")

    def _ignore(self, name):
        self._edit(f"{name}.db")

    def _commit(self, name):
        self._write(name, "committed\n")
        self.box.git("commit", "-qm", "The user's", name)
        self.commits.append((self.box.git("rev-parse", "HEAD"), name))

    def _stash(self, name):
        self.box.write(name, "stashed\n")
        self.box.git("stash", "push", "-q", name)
        self.stashes.append(self.box.git("rev-parse", "stash"))
