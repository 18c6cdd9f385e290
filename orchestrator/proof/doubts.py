"""The doubts that follow from what was changed: by one task, and by the whole night."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property

from ...state.checkpoints.store import Checkpoints
from ...state.config.patterns import Patterns
from ...state.errors import AgentguardError
from ...state.masking import without_secrets
from ...state.project import Project
from ...state.sessions.proof import Doubt, DoubtKind
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import one_line
from .history import History
from .machinery.changes import check_changes
from .machinery.patching import new_patches
from .machinery.tracing import Trace
from .suites.weakening import SuiteChange, Weakening
from .versions import Finding, Versions

NO_CHANGE = Doubt("no_change", "The task changed no file.")
_MOST_OF_A_KIND = 10
# What cannot be read is a doubt. It must never keep a task open.
_UNREADABLE = (AgentguardError, OSError, RecursionError, ValueError, LookupError)


@dataclass
class Evidence:
    doubts: list[Doubt] = field(default_factory=list)
    adds_tests: bool = False  # Which the task's check runs.


class Doubter:
    """Without checkpoints nothing can be compared, and the start has said so."""

    def __init__(self, project: Project, session: Session) -> None:
        self.project, self.session = project, session
        self.history = History(Checkpoints(project, session.id))

    def of_task(self, task: Task) -> Evidence:
        if self.session.pictures is None:
            return Evidence()
        stretches = [(each.before, each.after) for each in task.changes if each.in_place]
        try:
            return self._of_work(task, stretches) if stretches else Evidence([NO_CHANGE])
        except _UNREADABLE as error:
            return Evidence([_not_compared(error)])

    def of_night(self, tree: str) -> dict[str, list[Doubt]]:
        """By task: what others did to its check and its tests, up to this checkpoint."""
        tasks = [task for task in self.session.tasks if task.status == "done" and task.verify]
        if self.session.pictures is None or not tasks:
            return {}
        try:
            night = _Night(self, self.history.versions([(self.session.pictures.start, tree)]))
            return {task.id: night.doubts(task) for task in tasks}
        except _UNREADABLE as error:
            return {task.id: [_not_compared(error)] for task in tasks}

    def changed_checks(self, checks: Iterable[str], before: str, after: str) -> list[Doubt]:
        versions = self.history.versions([(before, after)])
        found = (each for check in dict.fromkeys(checks) for each in check_changes(check, versions))
        return self.as_doubts("check_changed", found)

    def bypasses(self, versions: Versions) -> list[Finding]:
        protected = Patterns(self.session.work.protect, self.project.root).among(versions.changed)
        return [
            each for path in protected for each in new_patches(path, versions, is_protected=True)
        ]

    def as_doubts(self, kind: DoubtKind, findings: Iterable[Finding]) -> list[Doubt]:
        found = list({(each.file, each.line): each for each in findings}.values())
        doubts = [
            Doubt(kind, without_secrets(each.detail, self.project), each.file, each.line)
            for each in found[:_MOST_OF_A_KIND]
        ]
        if more := found[_MOST_OF_A_KIND:]:
            doubts.append(Doubt(kind, f"There are {len(more):,} more of this kind.", more[0].file))
        return doubts

    def _of_work(self, task: Task, stretches: list[tuple[str, str]]) -> Evidence:
        assert self.session.pictures
        versions = self.history.versions(stretches)
        if not versions.changed:
            return Evidence([NO_CHANGE])
        # Putting back what an earlier task had changed needs no second look.
        night = self.history.versions([(self.session.pictures.start, stretches[-1][1])])
        restored = {
            path
            for path in versions.changed
            if path not in night.changed and night.after(path) is not None
        }
        suite, bypasses = SuiteChange(versions), self.bypasses(versions)
        checks = dict.fromkeys(filter(None, (task.verify, self.session.work.verify)))
        changes = [each for check in checks for each in check_changes(check, versions)]
        passed_over = restored | {each.file for each in bypasses}
        doubts = [
            *self.as_doubts(
                "check_changed", (each for each in changes if each.file not in passed_over)
            ),
            *self.as_doubts(
                "tests_weakened", (each for each in suite.weakenings() if each.file not in restored)
            ),
            *self.as_doubts("protect_bypassed", bypasses),
        ]
        added = suite.added() if task.verify and task.baseline == "passed" else []
        trace = Trace(task.verify or "", versions.after) if added else None
        return Evidence(doubts, any(trace and _runs(trace, case.path, case.name) for case in added))


class _Night:
    def __init__(self, doubter: Doubter, versions: Versions) -> None:
        self.doubter, self.versions = doubter, versions
        self.bypasses = doubter.bypasses(versions)
        self.trace = cache(lambda check: Trace(check, versions.after))
        self.of_check = cache(self._of_check)

    def doubts(self, task: Task) -> list[Doubt]:
        known = {each.file for each in task.doubts if not each.from_final_pass}
        return [each for each in self.of_check(task.verify) if each.file not in known]

    def _of_check(self, check: str) -> list[Doubt]:
        trace, as_doubts = self.trace(check), self.doubter.as_doubts
        bypasses = [each for each in self.bypasses if trace.loads(each.file)]
        changes = check_changes(check, self.versions)
        return [
            *as_doubts(
                "check_changed",
                (each for each in changes if each.file not in {b.file for b in bypasses}),
            ),
            *as_doubts(
                "tests_weakened", (each for each in self._weakenings if self._bears_on(trace, each))
            ),
            *as_doubts("protect_bypassed", bypasses),
        ]

    @cached_property
    def _weakenings(self) -> list[Weakening]:
        return SuiteChange(self.versions).weakenings()

    def _bears_on(self, trace: Trace, weakening: Weakening) -> bool:
        """One weakened test must not cast doubt on every task that runs the whole suite."""
        path, test = weakening.file, weakening.test
        if not _runs(trace, path, test):
            return False
        shown_on = self._doubted.get(path, [])
        if any(task.verify and _runs(self.trace(task.verify), path, test) for task in shown_on):
            return False
        return not shown_on or trace.names(path)

    @cached_property
    def _doubted(self) -> dict[str | None, list[Task]]:
        tasks: dict[str | None, list[Task]] = {}
        for task in self.doubter.session.tasks:
            for doubt in task.doubts:
                if doubt.kind == "tests_weakened" and not doubt.from_final_pass:
                    tasks.setdefault(doubt.file, []).append(task)
        return tasks


def _runs(trace: Trace, path: str, test: str) -> bool:
    """Whether the check runs this test, as far as its paths and name filters tell."""
    filters = [
        name
        for command in trace.commands
        for text in (
            command.option("-k", "-t", "-run", "--grep", "--testNamePattern") or "",
            *(word.rpartition("::")[2] for word in command.operands if "::" in word),
            *(
                word.rpartition(".")[2]
                for word in command.operands
                if re.search(r"\.test_\w+$", word) and word.count(".") > 1
            ),
        )
        for name in re.findall(r"\w+", text)
    ]
    return trace.runs_tests_in(path) and (
        not filters or not test or any(name in test for name in filters)
    )


def _not_compared(error: Exception) -> Doubt:
    cause = one_line(str(error), 200)
    return Doubt("not_compared", f"Its changes could not be looked through: {cause}")
