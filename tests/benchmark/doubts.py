"""How often `tests_weakened` and `check_changed` fire on a repository's history.

    python tests/benchmark/doubts.py [--show] REPOSITORY CHECK [REPOSITORY CHECK ...]

Each commit is read as one task with that check. Nothing in the repository is run or changed.
"""

import argparse
import os
import time

from agentguard.orchestrator.proof.history import History
from agentguard.orchestrator.proof.machinery.changes import CheckChanges
from agentguard.orchestrator.proof.suites.languages import may_hold_tests
from agentguard.orchestrator.proof.suites.weakening import SuiteChange
from agentguard.state import git
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project

MOST_COMMITS = 300


def measure(repository, check, show):
    listing = git.git(
        repository, "rev-list", "--no-merges", "--parents", f"-{MOST_COMMITS}", "HEAD"
    )
    commits = [line.split() for line in listing.splitlines() if " " in line]
    with_tests = weakened = changed = 0
    started = time.process_time()
    for commit, parent in commits:
        history = History(Checkpoints(Project(repository), "none"))
        versions = history.versions([(parent, commit)])
        weakenings, changes = SuiteChange(versions).weakenings(), CheckChanges(versions).of(check)
        with_tests += any(map(may_hold_tests, versions.changed))
        weakened += bool(weakenings)
        changed += bool(changes)
        for each in (*weakenings[:3], *changes[:3]) if show else ():
            print(f"  {commit[:8]} {each.file}:{each.line} {each.detail}")
    milliseconds = 1000 * (time.process_time() - started) / len(commits)
    cells = (len(commits), with_tests, weakened, changed, f"{milliseconds:.0f} ms")
    print(f"| {os.path.basename(repository)} | {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--show", action="store_true", help="Print the first doubts of each commit."
    )
    parser.add_argument("pairs", nargs="+")
    options = parser.parse_args()
    print(
        "| History | Commits | That change tests | `tests_weakened` | `check_changed` | CPU each |"
    )
    print("|---|---|---|---|---|---|")
    for repository, check in zip(options.pairs[::2], options.pairs[1::2], strict=True):
        measure(os.path.abspath(repository), check, options.show)


if __name__ == "__main__":
    main()
