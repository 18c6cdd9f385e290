"""Runs a command in our own sandbox, as the supervisor does."""

import os
import shutil
import subprocess

from agentguard.orchestrator.sandbox import Sandbox
from agentguard.state.project import Project

SESSION = "20260101-000000"


def sandbox_of(box, also_writable=(), **settings):
    return Sandbox(Project(str(box.root)), SESSION, settings, also_writable)


def confined(box, script, kind="check", folder=None, sandbox=None, code=0, **options):
    """What the script printed. `code` is the exit code that it must have, or None for any."""
    folder, sandbox = str(folder or box.root), sandbox or sandbox_of(box)
    with sandbox.around(["sh", "-c", script], folder, box.env, kind, **options) as command:
        done = subprocess.run(
            command.argv,
            cwd=folder,
            env=command.env,
            pass_fds=command.pass_fds,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
    assert command.failure() is None, done.stdout
    assert code in (None, done.returncode), done.stdout
    return done.stdout


def lane(box, name="lane"):
    folder = box.home / ".local/state/agentguard/worktrees/night" / name
    box.git("worktree", "add", "-q", "--detach", folder)
    return folder


def choose_bubblewrap(box, is_old):
    """An old one refuses overlays, as Ubuntu's does. The `box` fixture puts PATH back."""
    if is_old:
        (program := box.base / "old/bwrap").parent.mkdir()
        refusal = 'case "$*" in *--overlay-src*) exit 1; esac'
        program.write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n')
        program.chmod(0o755)
        os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
