"""Times masking: the after-tool hook beside a bare interpreter, and large outputs.

Run it with the Python of a regular install: python tests/benchmark/masking.py [--rounds N]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmark.hooks import HOOK, Case

from support.sandbox import Sandbox

VALUE = "made-up-4be1c07a"
DOTENV = f"API_KEY={VALUE}\nPORT=8080\nDATABASE_URL=postgres://app:made-up-pw@localhost/app\n"
DOTENV += "".join(f"SERVICE_{number}_TOKEN=made-up-{number:08x}f\n" for number in range(10))
SHELL = [sys.executable, "-m", "agentguard.hooks.after_tool.masking_shell"]


def with_secrets(base, files):
    box = Sandbox(tempfile.mkdtemp(dir=base))
    box.write(".env", DOTENV)
    box.write(".gitignore", ".env\n")
    for number in range(files):
        box.write(f"src/part{number // 20}/file{number}.py", "")
    box.start()
    return box


def after(name, box, output, expect=""):
    payload = box.payload("PostToolUse-Bash", tool_response={"stdout": output})
    return Case(name, box, HOOK, payload, expect=expect)


def megabytes(size, line):
    return line * (size * 1_000_000 // len(line))


def cases(base):
    small, large = with_secrets(base, 50), with_secrets(base, 10_000)
    shell = [*SHELL, small.root, small.root]
    yield Case("python -c pass", small, [sys.executable, "-c", "pass"])
    yield after("After a command, 12 secrets", small, "4 passed")
    yield after("After a command, 12 secrets, 10,000 files", large, "4 passed")
    yield after("After a command that prints .env", small, DOTENV, "[masked:API_KEY]")
    yield Case("The masking shell, on `true`", small, [*shell, "true"])
    for size in (1, 10):
        line = f"a line of a log with {VALUE} in it\n"
        yield after(f"{size} MB, a value on each line", small, megabytes(size, line), "[masked:")
        yield after(f"{size} MB of a value's start", small, megabytes(size, VALUE[:-1]))
        log = small.write(f"{size}.log", megabytes(size, line))
        yield Case(f"{size} MB through the shell", small, [*shell, "cat", log], expect="[masked:")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as base:
        timed = list(cases(base))
        for _ in range(rounds + 1):
            for case in timed:
                case.run()
        print("| Case | Median ms | Times bare Python |\n|---|--:|--:|")
        bare = statistics.median(timed[0].seconds[1:])
        for case in timed:
            median = statistics.median(case.seconds[1:])
            print(f"| {case.name} | {median * 1000:,.0f} | {median / bare:.1f} |")


if __name__ == "__main__":
    main()
