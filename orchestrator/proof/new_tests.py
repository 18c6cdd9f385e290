"""A check that passed before a task proves it all the same, if its new tests fail without it."""

from __future__ import annotations

import posixpath
import re

from ...state.checkpoints import differences
from ...state.checkpoints.differences import SUBMODULE
from ...state.sessions.tasks import Task
from .copies import File, Trial
from .history import History
from .machinery.tracing import Trace
from .suites.languages import dialect_of
from .suites.weakening import SuiteChange

# Tests in any language, with their helpers and data.
_OF_TESTS = (
    r"(?:^|/)(?:tests?|testdata|__tests__|__snapshots__|specs?|e2e)/"
    r"|(?:^|/)(?:conftest|tests?)\.\w+$|(?:^|/)test[_-][^/]*$|[._-](?:tests?|spec|cy)\.\w+$"
)
_RUST_TESTS = rb"(?s)#\[cfg\(test\)\]\s*mod\s.*"


def fail_without_the_work(history: History, task: Task, trial: Trial) -> bool:
    """The check is not run at all unless the task changed both its tests and something else."""
    stretches = [(each.before, each.after) for each in task.changes if each.in_place]
    if not (stretches and (names := _new_tests(history, stretches, task.verify or ""))):
        return False
    before, after = _files(history, stretches)
    old_code = {
        path: _with_tests_of(after[path], file) if path.endswith(".rs") else file
        for path, file in before.items()
        if not re.search(_OF_TESTS, path)
    }
    if all(file == after[path] for path, file in old_code.items()):
        return False
    without_work = trial(old_code)
    if without_work is None or without_work.passed:
        return False
    # The copy itself may be the cause. So may the old files, unless a new test is blamed by name.
    is_blamed = any(name in without_work.output for name in names)
    controls = [{}] if is_blamed else [{}, before]
    return all((result := trial(instead)) and result.passed for instead in controls)


def _new_tests(history: History, stretches: list[tuple[str, str]], check: str) -> set[str]:
    """Their names and those of their files. A file that cannot be read for tests may hold some."""
    versions = history.versions(stretches)
    trace = Trace(check, versions.after)
    added = [case for case in SuiteChange(versions).added() if trace.runs(case.path, case.name)]
    unread = [
        path
        for path in versions.changed
        if re.search(_OF_TESTS, path) and not dialect_of(path) and versions.after(path)
    ]
    paths = (*unread, *(case.path for case in added))
    return {*map(posixpath.basename, paths), *(case.name for case in added if case.name)}


def _files(history: History, stretches: list[tuple[str, str]]) -> list[dict[str, File | None]]:
    """The changed ones, before and after."""
    sides = history.entries_changed(stretches)
    entries = (each for side in sides for each in side.values() if each)
    contents = differences.read_blobs(history.checkpoints, (each.blob for each in entries))
    return [
        {
            path: entry and File(entry.mode, contents[entry.blob])
            for path, entry in side.items()
            if not any((each := other[path]) and each.mode == SUBMODULE for other in sides)
        }
        for side in sides
    ]


def _with_tests_of(new: File | None, old: File | None) -> File | None:
    """Rust keeps tests at the end of the file that they test."""
    tests = re.search(_RUST_TESTS, new.content) if new else None
    if not (old and tests):
        return old
    return File(old.mode, re.sub(_RUST_TESTS, b"", old.content) + tests[0])
