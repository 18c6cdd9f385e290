"""A reader for each runner's record. One that cannot tell raises ValueError or LookupError."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

Outcome = Literal["passed", "failed", "skipped"]
Entry = tuple[str, str, Outcome]  # A file's path or "", the rest of the name, and the outcome.

_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(("PASS", "ok"), "passed"),
    **dict.fromkeys(("FAIL", "FAILED"), "failed"),
    **dict.fromkeys(("SKIP", "ignored"), "skipped"),
}


def _entries(text: str, folder: str) -> Iterable[Entry]:
    return json.loads(text)


def _pytest(text: str, folder: str) -> Iterable[Entry]:
    if not text.startswith("<"):
        return _entries(text, folder)
    if not (cases := ElementTree.fromstring(text).findall(".//testcase")):
        raise ValueError("--collect-only writes the same report")
    return (_junit_case(case, folder) for case in cases)


def _junit_case(case: ElementTree.Element, folder: str) -> Entry:
    tags = {child.tag for child in case}
    outcome = (
        "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
    )
    owner, name = case.attrib["classname"], case.attrib["name"]
    parts = [*owner.split("."), name] if owner else name.split(".")
    for length in range(1, len(parts) + 1):
        if os.path.isfile(file := os.path.join(folder, *parts[:length]) + ".py"):
            return file, "".join(f"::{part}" for part in parts[length:]), outcome
    return "", "::".join(parts), outcome


def _parts(text: str) -> tuple[list[str], bool]:
    """The parts of a launcher's record, and whether the program failed."""
    *parts, code = text.split("\n\0\n")
    return parts, int(code.split()[0]) != 0


def _go(text: str, folder: str) -> Iterator[Entry]:
    (place, functions, output), red = _parts(text)
    root = next(
        (at for at in (Path(place), *Path(place).parents) if (at / "go.mod").is_file()), None
    )
    module = (
        re.findall(r'(?m)^module\s+"?([^\s"]+)', (root / "go.mod").read_text()) if root else ["."]
    )
    package = os.path.normpath(f"{module[0]}/{os.path.relpath(place, root or folder)}")
    # What a test prints about other tests has no such function, or no start.
    own = set(re.findall(r"func (\w+)", functions))
    started = {name for name in re.findall(r"=== RUN +(\S+)", output) if name.split("/")[0] in own}
    ends = re.findall(r"--- (PASS|FAIL|SKIP): (\S+) \(", output)
    # After a crash or a timeout, the tests that were running have no end.
    states = {name: state for state, name in re.findall(r"=== (PAUSE|CONT) +(\S+)", output)}
    unended = started - {name for _, name in ends}
    ends += [("FAIL", name) for name in unended if states.get(name) != "PAUSE"]
    ends = [(word, name) for word, name in ends if name in started and (red or word != "FAIL")]
    for word, name in ends:
        yield "", f"{package}.{name}", _WORDS[word]
    if red and all(word != "FAIL" for word, _ in ends):
        yield "", package, "failed"
    elif not ends and re.search(r"(?m)^Benchmark", output):
        yield "", f"{package} benchmarks", "passed"


def _cargo(text: str, folder: str) -> Iterator[Entry]:
    (target, listed, ignored, output), red = _parts(text)
    package, binary = target.split()
    binary = binary.rpartition("-")[0]
    prefix = package if binary == package.replace("-", "_") else f"{package}::{binary}"
    ends = re.findall(r"test result: \w+\. (\d+) passed; \d+ failed; (\d+) ignored", output)
    # The last such list is this program's, whatever its tests printed.
    lists = re.findall(r"\nfailures:\n((?:    .*\n)+)\ntest result", output) if red else []
    failed = set(lists[-1].split() if lists else [])
    if not ends or (red and not failed):  # It crashed, or has a harness of its own.
        yield "", prefix, "failed" if red else "passed"
        return
    skipped = set(re.findall(r"(?m)^(.+): test$", ignored) if int(ends[-1][1]) else [])
    for name in re.findall(r"(?m)^(.+): test$", listed):
        outcome = "failed" if name in failed else "skipped" if name in skipped else "passed"
        yield "", f"{prefix}::{name}", outcome


def _rustdoc(text: str, folder: str) -> Iterator[Entry]:
    (package, output), red = _parts(text)
    ends = re.findall(r"(?m)^test (.*?) ?\(line \d+\).* \.\.\. (ok|FAILED|ignored)", output)
    for name, word in ends:
        yield "", name.removesuffix(" -"), _WORDS[word]
    if not ends and (red or re.search(r"\. [1-9]\d* passed;", output)):  # As under --quiet.
        yield "", f"{package} doctests", "failed" if red else "passed"


class Runner(NamedTuple):
    """The patterns match at the start of a line of the check's output."""

    read: Callable[[str, str], Iterable[Entry]]
    summary: str  # Printed once by each run.
    no_tests: str = ""  # It found no test, and so started nothing that a shim sees.
    unbuilt: str = ""  # Its group names what could not be compiled.


RUNNERS = {
    "pytest": Runner(_pytest, r"(?:=+ )?\d+ (?:passed|failed|skipped|error).* in [\d.]+s"),
    "unittest": Runner(_entries, r"Ran \d+ tests? in "),
    "vitest": Runner(_entries, r" Test Files  "),
    "jest": Runner(_entries, r"Test Suites: "),
    "node": Runner(_entries, r"[#\u2139] tests [1-9]", r"[#\u2139] tests 0\b"),
    "go": Runner(
        _go,
        r"(?:ok  |FAIL)\t\S+\t[\d(]",
        r"\?   \t\S+\t\[no test files\]",
        r'(?:\{.*?"Output":")?FAIL(?:\t|\\t)(\S+) \[(?:build|setup) failed\]',
    ),
    "cargo": Runner(
        _cargo, r"test result: ", unbuilt=r"error: could not compile `(\S+)` \([^)\n]*\btest\b"
    ),
    "rustdoc": Runner(_rustdoc, r" +Doc-tests "),
    # Runners without a shim: mocha, RSpec, minitest, PHPUnit, CTest, Maven, nextest, Bun, Deno.
    "other": Runner(
        _entries,
        r" +\d+ passing \(|\d+ (?:examples?|runs), \d+ |OK \(\d+ test|\d+% tests passed"
        r"|\[\w+\] Tests run: | +Summary \[|Ran \d+ tests? across |(?:ok|FAILED) \| \d+ passed",
    ),
}
