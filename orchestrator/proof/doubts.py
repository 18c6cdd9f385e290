"""The doubts that follow from what was changed: by one task, and by the whole night."""

from __future__ import annotations

from collections.abc import Iterable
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
from .machinery.changes import CheckChanges
from .machinery.patching import new_patches
from .machinery.tracing import Trace
from .suites.weakening import SuiteChange, Weakening
from .versions import Finding, Versions

NO_CHANGE = Doubt("no_change", "The task changed no file.")
_MOST_OF_A_KIND = 10
# What cannot be read is a doubt. It must never keep a task open.
UNREADABLE = (AgentguardError, OSError, RecursionError, ValueError, LookupError)


class Doubter:
    """Without checkpoints nothing can be compared, and the start has said so."""

    def __init__(self, project: Project, session: Session) -> None:
        self.project, self.session = project, session
        self.history = History(Checkpoints(project, session.id))

    def of_task(self, task: Task) -> list[Doubt]:
        if self.session.pictures is None:
            return []
        stretches = [(each.before, each.after) for each in task.changes if each.in_place]
        try:
            return self._of_work(task, stretches) if stretches else [NO_CHANGE]
        except UNREADABLE as error:
            return [_not_compared(error)]

    def of_night(self, tree: str) -> dict[str, list[Doubt]]:
        """By task: what others did to its check and its tests, up to this checkpoint."""
        tasks = [task for task in self.session.tasks if task.status == "done" and task.verify]
        if self.session.pictures is None or not tasks:
            return {}
        try:
            night = _Night(self, self.history.versions([(self.session.pictures.start, tree)]))
            return {task.id: night.doubts(task) for task in tasks}
        except UNREADABLE as error:
            return {task.id: [_not_compared(error)] for task in tasks}

    def changed_checks(self, checks: Iterable[str], before: str, after: str) -> list[Doubt]:
        versions = self.history.versions([(before, after)])
        return self.as_doubts("check_changed", self.check_changes(versions).of(*checks))

    def check_changes(self, versions: Versions) -> CheckChanges:
        titles = (task.title for task in self.session.tasks if task.origin != "agent")
        return CheckChanges(versions, titles)

    def bypasses(self, versions: Versions) -> list[Finding]:
        protected = Patterns(self.session.work.protect, self.project.root).among(versions.changed)
        return [
            each for path in protected for each in new_patches(path, versions, is_protected=True)
        ]

    def as_doubts(self, kind: DoubtKind, findings: Iterable[Finding]) -> list[Doubt]:
        found = list({(each.file, each.line): each for each in findings}.values())
        doubts = [
            Doubt(
                kind,
                without_secrets(each.detail, self.project),
                each.file,
                each.line,
                removed=each.removed,
            )
            for each in found[:_MOST_OF_A_KIND]
        ]
        if more := found[_MOST_OF_A_KIND:]:
            doubts.append(Doubt(kind, f"There are {len(more):,} more of this kind.", more[0].file))
        return doubts

    def _of_work(self, task: Task, stretches: list[tuple[str, str]]) -> list[Doubt]:
        versions = self.history.versions(stretches)
        if not versions.changed:
            return [NO_CHANGE]
        bypasses = self.bypasses(versions)
        changes = self.check_changes(versions).of(task.verify, self.session.work.verify)
        weakenings = SuiteChange(versions).weakenings()
        if changes or weakenings:
            restored = self._restored(versions, stretches[-1][1])
            changes = _outside(changes, restored | {each.file for each in bypasses})
            weakenings = _outside(weakenings, restored)
        return [
            *self.as_doubts("check_changed", changes),
            *self.as_doubts("tests_weakened", weakenings),
            *self.as_doubts("protect_bypassed", bypasses),
        ]

    def _restored(self, versions: Versions, tree: str) -> set[str]:
        """The files that a doubted or a blocked task had changed, and that are put back."""
        assert self.session.pictures
        tasks = self.session.tasks
        suspect = {doubt.file for task in tasks for doubt in task.doubts}
        blocked = (task for task in tasks if task.status == "blocked")
        if left := [(each.before, each.after) for task in blocked for each in task.changes]:
            suspect.update(self.history.versions(left).changed)
        night = self.history.versions([(self.session.pictures.start, tree)])
        return {path for path in set(versions.changed) - set(night.changed) if path in suspect}


class _Night:
    def __init__(self, doubter: Doubter, versions: Versions) -> None:
        self.doubter, self.versions = doubter, versions
        self.bypasses = doubter.bypasses(versions)
        self.changes = doubter.check_changes(versions)
        self.trace = cache(lambda check: Trace(check, versions.after))
        self.of_check = cache(self._of_check)

    def doubts(self, task: Task) -> list[Doubt]:
        known = {each.file for each in task.doubts if not each.from_final_pass}
        # A task that passed before a patch was there leaves the doubt to the one that made it.
        known.update(file for file, at in self._patched_at.items() if at > (task.closed_at or 0))
        return [each for each in self.of_check(task.verify) if each.file not in known]

    @cached_property
    def _patched_at(self) -> dict[str | None, float]:
        patched = {each.file for each in (*self.bypasses, *self.changes.patches)}
        return {
            doubt.file: task.closed_at or 0
            for task in self.doubter.session.tasks
            for doubt in task.doubts
            if doubt.file in patched and not doubt.from_final_pass
        }

    def _of_check(self, check: str) -> list[Doubt]:
        trace, as_doubts = self.trace(check), self.doubter.as_doubts
        bypasses = [each for each in self.bypasses if trace.loads(each.file)]
        changes = _outside(self.changes.of(check), {each.file for each in bypasses})
        weakenings = (each for each in self._weakenings if self._bears_on(trace, each))
        return [
            *as_doubts("check_changed", changes),
            *as_doubts("tests_weakened", weakenings),
            *as_doubts("protect_bypassed", bypasses),
        ]

    @cached_property
    def _weakenings(self) -> list[Weakening]:
        return SuiteChange(self.versions).weakenings()

    def _bears_on(self, trace: Trace, weakening: Weakening) -> bool:
        """One weakened test must not cast doubt on every task that runs the whole suite."""
        path, test = weakening.file, weakening.test
        if not trace.runs(path, test):
            return False
        shown_on = self._doubted.get(path, [])
        if any(task.verify and self.trace(task.verify).runs(path, test) for task in shown_on):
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


def _outside(findings: Iterable[Finding], files: set[str]) -> list[Finding]:
    return [each for each in findings if each.file not in files]


def _not_compared(error: Exception) -> Doubt:
    cause = one_line(str(error), 200)
    return Doubt("not_compared", f"Its changes could not be looked through: {cause}")
