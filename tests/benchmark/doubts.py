"""How the commits of a repository are split, and how often reading alone doubts one.

    python tests/benchmark/doubts.py [--show] REPOSITORY CHECK [REPOSITORY CHECK ...]

Each commit is read as one task with that check. Nothing in the repository is run or changed.
"""

import argparse
import os
import time

from agentguard.orchestrator.proof.split import Split
from agentguard.state import git
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project

MOST_COMMITS = 300


def measure(repository, check, show):
    listing = git.git(
        repository, "rev-list", "--no-merges", "--parents", f"-{MOST_COMMITS}", "HEAD"
    )
    commits = [line.split() for line in listing.splitlines() if " " in line]
    checkpoints = Checkpoints(Project(repository), "none")
    with_judges = doubted = 0
    judges = set()
    started = time.process_time()
    for commit, parent in commits:
        split = Split(checkpoints, parent, commit, [check])
        with_judges += bool(split.judges)
        doubted += bool(split.doubts())
        judges.update(split.judges)
        for each in split.doubts()[:3] if show else ():
            print(f"  {commit[:8]} {each}")
    milliseconds = 1000 * (time.process_time() - started) / len(commits)
    if show:
        print("  Judges:", *sorted(judges))
    cells = (len(commits), with_judges, doubted, f"{milliseconds:.0f} ms")
    print(f"| {os.path.basename(repository)} | {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="Print the doubts and the judges.")
    parser.add_argument("pairs", nargs="+")
    options = parser.parse_args()
    print("| History | Commits | That change a judge | Doubted | CPU each |")
    print("|---|---|---|---|---|")
    for repository, check in zip(options.pairs[::2], options.pairs[1::2], strict=True):
        measure(os.path.abspath(repository), check, options.show)


if __name__ == "__main__":
    main()
