"""Plays many seeded faulty nights, and counts what happened.

python tests/benchmark/nights.py [--first SEED] [--nights N] [--jobs N]
"""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import nights
from support.sandbox import Sandbox


def play(seed):
    with tempfile.TemporaryDirectory() as base:
        try:
            return nights.play(Sandbox(base), seed)
        except Exception:
            print(f"Seed {seed} failed:\n{traceback.format_exc()}", flush=True)
            return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--nights", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=3)
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.nights)
    with ThreadPoolExecutor(arguments.jobs) as threads:
        held = list(filter(None, threads.map(play, seeds)))
    print(f"{len(held)} of {len(seeds)} nights kept every promise.")
    print("With lanes:", sum(bool(night["lanes"]) for night in held))
    print("Outcomes:", dict(Counter(night["outcome"] for night in held)))
    print("Faults:", dict(Counter(fault for night in held for fault in night["faults"])))
    print("Tasks proven:", sum(night["proven"] for night in held))
    sys.exit(len(held) != len(seeds))


if __name__ == "__main__":
    main()
