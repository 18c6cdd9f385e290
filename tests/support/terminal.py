"""The interactive Claude Code, on the screen of a tmux server of the test's own."""

import json
import shutil
import time

import psutil
import pytest

from .hosts import IN_CI

TMUX = shutil.which("tmux")


class Terminal:
    def __init__(self, claude, *options):
        if not TMUX:
            (pytest.fail if IN_CI else pytest.skip)("tmux is not installed")
        self.box = box = claude.box
        settings = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [box.env["ANTHROPIC_API_KEY"]]},
            "projects": {str(box.root): {"hasTrustDialogAccepted": True}},
        }
        (box.home / ".claude").mkdir(exist_ok=True)
        (box.home / ".claude" / ".claude.json").write_text(json.dumps(settings))
        command = [*claude.network.enter, str(claude.program), *options]
        self._tmux("new-session", "-d", "-x", "120", "-y", "70", "-c", str(box.root), *command)
        self._host = psutil.Process(int(self._tmux("display-message", "-p", "#{pane_pid}")))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        started = [self._host, *self._host.children(recursive=True)]
        self._tmux("kill-server")
        for process in psutil.wait_procs(started, timeout=3)[1]:
            process.kill()

    def screen(self):
        return self._tmux("capture-pane", "-p", "-J")

    def wait_for(self, text):
        """Line breaks on the screen count as spaces."""
        deadline = time.monotonic() + 60
        while text not in " ".join((screen := self.screen()).split()):
            assert time.monotonic() < deadline, f"{text!r} is not on the screen:\n{screen}"
            time.sleep(0.2)

    def press(self, key):
        self._tmux("send-keys", key)

    def enter(self, text):
        self._tmux("send-keys", "-l", text)
        self.wait_for(text)
        time.sleep(0.3)  # Or Enter is taken for a part of a paste.
        self.press("Enter")

    def _tmux(self, *arguments):
        # A relative path, since that of a socket must be short.
        server = [TMUX, "-u", "-S", "tmux.socket", "-f", "/dev/null"]
        return self.box.call([*server, *arguments], cwd=self.box.base).stdout
