"""Fuzzes the shell analyser and the guards: no input may raise. Inputs are judged, never run.

python tests/fuzz/shell.py SCRATCH -max_total_time=300 -rss_limit_mb=1024 -timeout=10
"""

import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["agentguard"]):
    from agentguard import hooks

    for module in pkgutil.walk_packages(hooks.__path__, "agentguard.hooks."):
        importlib.import_module(module.name)
    from agentguard.state.masking import masked

from guards.test_workers import labelled_cases

from support.workbench import build, findings


def seed(corpus):
    """Starts from the commands in the guards' own tests."""
    os.makedirs(corpus, exist_ok=True)
    for name in ("secrets", "git", "packages", "destructive", "self"):
        tests = importlib.import_module(f"guards.test_{name}")
        for number, command in enumerate((*tests.REFUSED, *tests.ALLOWED)):
            Path(corpus, f"{name}-{number}").write_text(command, encoding="utf-8")
    for number, (command, _) in enumerate(labelled_cases()):
        Path(corpus, f"worker-{number}").write_text(command, encoding="utf-8")


def judge(box, data):
    command = data.decode(errors="replace")
    for finding in findings(box, command):
        str(finding).encode()
    masked(command).encode()


if __name__ == "__main__":
    seed(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        box = build(folder, "work")
        os.environ.clear()
        os.environ.update(box.env)
        atheris.Setup(sys.argv, lambda data: judge(box, data))
        atheris.Fuzz()
