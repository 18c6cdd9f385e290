"""What a task's checks show: that they pass, that the work was needed, and that nothing broke."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...state.sessions.evidence import Evidence
from ...state.sessions.proof import Doubt, Proof, Run
from ...state.text import listed, one_line
from .split import Split

_MOST_NAMES = 200
_MISSING = (
    r"(?i)no such file|(?:directory|command|script|: )\s?not found|no rule to make|missing script"
    r"|can(?:not|'t) (?:open|find)|could not find|no test files? found|no module named \S*test"
)
_NOT_NEEDED = "Its check passes without the work too, so it shows only that nothing broke."


class NoTrial(Exception):
    """Its text says why the trial could not be made. Such a trial never counts as held."""


class Broke(Exception):
    """The task makes the list's check fail, in this run and in these tests."""

    def __init__(self, run: Run, tests: list[str]) -> None:
        self.run, self.tests = run, tests


class Trials:
    """`on_copy` runs a command on a clean copy of a tree, or gives what it showed there before.

    Without checkpoints there is no `split`, and only the baseline can show anything.
    """

    def __init__(
        self,
        evidence: Evidence,
        split: Split | None,
        before: str | None,
        after: str,
        on_copy: Callable[..., Run],
    ) -> None:
        self.evidence, self.split, self.on_copy = evidence, split, on_copy
        self.before, self.after = before, after

    def of_red_suite(self, run: Run, again: Callable[[], Run]) -> tuple[Run, Doubt | None]:
        """The list's check has failed. Returns the run that counts, or raises Broke."""
        earlier = self._before_the_task(run.command)
        if earlier is None or not (broken := self._broken(earlier, run)):
            return run, None
        if doubt := self._of_tests_first(earlier, run, broken):
            return run, doubt
        second = again()  # A flaky failure is not the task's.
        if second.passed or not (
            still := [e for e in self._broken(earlier, second) if e in broken]
        ):
            return second, None
        raise Broke(second, list(filter(None, still)))

    def needed(self, run: Run, is_own: bool) -> Proof:
        """`run` is of the task's check on its work. The list's may be red, as it was before."""
        result = "passed" if run.passed else "red"
        try:
            tests, reason = self._needed(run, is_own)
        except NoTrial as obstacle:
            tests, reason = [], f"No trial could be made: {obstacle}"
        if reason:
            red = "The list's check fails, as it did before the task."
            return Proof(run.command, result, reason if run.passed else red)
        wrote_tests = bool(self.split and self.split.judges)
        is_given = not wrote_tests or any(not self._is_touched(test) for test in tests)
        return Proof(
            run.command, "needed", None, "given" if is_given else "own", (*tests[:_MOST_NAMES],)
        )

    def nothing_broken(self, command: str, run: Run | None) -> Doubt | None:
        """The old tests on the new code. `run` is of the new ones, if it was made. Raises NoTrial."""
        if not (self.split and (tree := self.split.new_code_old_tests())):
            return None
        old = self.on_copy(command, tree)
        if old.passed:
            return None
        control = self.on_copy(command, self.after)
        if not control.passed and (run is None or run.passed):
            raise NoTrial("the check does not pass on a copy, even with the whole change.")
        failing = self._failed(old)
        if not failing:
            was_whole = control.passed and not old.no_test_ran
            return (
                self.split.blame([]) if was_whole and not self._is_new_check(command, old) else None
            )
        if self._is_new_check(command, old) and not set(failing) & set(
            self.evidence.tests(control) or ()
        ):
            return None
        failing = [test for test in failing if test not in self._failed(control)]
        if failing and not any(map(self._is_touched, failing)):  # They may be flaky.
            second = self._failed(self.on_copy(command, tree, again=True))
            failing = [test for test in failing if test in second]
        return self.split.blame(failing) if failing else None

    def _needed(self, run: Run, is_own: bool) -> tuple[list[str], str | None]:
        """The tests that went from failing to passing, or why nothing did."""
        split = self.split
        if split and not split.code:
            return (
                [],
                "It changed only tests and their settings, so there is no work for them to show.",
            )
        if not (split and split.judges):
            return self._by_the_baseline(run, is_own)
        without = self.on_copy(run.command, split.old_code_new_tests())
        if without.passed:
            return [], _NOT_NEEDED
        control = self.on_copy(run.command, self.after)
        if run.passed and not control.passed:
            raise NoTrial("the check does not pass on a clean copy, even with the whole change.")
        now, then = self.evidence.tests(control), self.evidence.tests(without)
        if now is None:
            is_shown = control.passed and split.has_live_tests()
            return [], None if is_shown else "Its new tests are skipped, or cannot fail."
        passing = [test for test, result in now.items() if result == "passed"]
        turned = [test for test in passing if (then or {}).get(test) == "failed"]
        # A test file that cannot be loaded on the old code names none of its tests.
        turned += (t for t in passing if t not in (then or {}) and split.is_touched(t))
        flaky = self._flaky(run.command)
        turned = [test for test in turned if split.is_live(test) and test not in flaky]
        if turned and not any(map(split.is_touched, turned)):
            second = self.on_copy(run.command, split.old_code_new_tests(), again=True)
            turned = [test for test in turned if test in self._failed(second)]
        return turned, None if turned else "No test that can fail went from failing to passing."

    def _by_the_baseline(self, run: Run, is_own: bool) -> tuple[list[str], str | None]:
        earlier = self._known_before(run.command)
        if is_own and not earlier:
            earlier = next((e for e in self.evidence.of(run.command) if e.role == "baseline"), None)
        if not earlier:
            if self.before is None:
                return (
                    [],
                    "Its check was not run before the work, and without git it cannot be now.",
                )
            earlier = self.on_copy(run.command, self.before)
        if earlier.passed:
            return [], _NOT_NEEDED
        if (
            earlier.role == "trial"
            and run.passed
            and not self.on_copy(run.command, self.after).passed
        ):
            raise NoTrial("the check does not pass on a clean copy, even with the whole change.")
        now, failed = self.evidence.tests(run) or {}, self._failed(earlier)
        turned = [test for test in failed if now.get(test) == "passed"]
        if not turned and any(test not in now for test in failed):  # A file that did not load.
            then = self.evidence.tests(earlier) or {}
            turned = [
                test for test, result in now.items() if result == "passed" and test not in then
            ]
        flaky = self._flaky(run.command)
        steady = [test for test in turned if test not in flaky]
        if steady or (run.passed and not turned):
            return steady, None
        return [], "Only a test that passes and fails by chance went from failing to passing."

    def _known_before(self, command: str) -> Run | None:
        if self.before is None:
            return None
        return self.evidence.on(command, self.before, "baseline", "task", "final", "other")

    def _before_the_task(self, command: str) -> Run | None:
        if self.before is None:
            runs = self.evidence.of(command)
            return next((run for run in reversed(runs) if run.passed), runs[0])
        try:
            return self._known_before(command) or self.on_copy(command, self.before)
        except NoTrial:
            return next((run for run in self.evidence.of(command) if run.passed), None)

    def _broken(self, earlier: Run, run: Run) -> list[str]:
        """The tests that fail now and did not then. "" stands for a failure without a name."""
        then = self.evidence.tests(earlier)
        if then is None and not earlier.passed:
            return []
        newly = [test for test in self._failed(run) if (then or {}).get(test) != "failed"]
        if not earlier.passed and any(
            name not in (self.evidence.tests(run) or {}) for name in self._failed(earlier)
        ):
            # A file that did not load then hid its tests, and maybe all others.
            newly = [test for test in newly if test in (then or {})]
        return newly or [""] * earlier.passed

    def _of_tests_first(self, earlier: Run, run: Run, broken: list[str]) -> Doubt | None:
        """A task that adds only tests may leave them failing, for a later task to make pass."""
        split, then = self.split, self.evidence.tests(earlier) or {}
        if not split or split.code or not split.judges or any(test in then for test in broken):
            return None
        if not any(broken) and (tree := split.new_code_old_tests()) and tree != self.before:
            return None
        names = f": {listed([one_line(test, 80) for test in broken], 5)}" if any(broken) else ""
        return Doubt("tests_failing", f"Its new tests do not pass yet{names}.", split.judges[0])

    def _is_new_check(self, command: str, old: Run) -> bool:
        """The task itself was to write what the check runs, so there is no old one to fail."""
        earlier = self._known_before(command)
        return bool(re.search(_MISSING, old.output)) and not (earlier and earlier.passed)

    def _failed(self, run: Run) -> list[str]:
        return [test for test, each in (self.evidence.tests(run) or {}).items() if each == "failed"]

    def _is_touched(self, test: str) -> bool:
        return bool(self.split and self.split.is_touched(test))

    def _flaky(self, command: str) -> set[str]:
        """The tests that have both failed and passed on the same files, in the same kind of place."""
        first: dict[tuple[str, bool], Run] = {}
        found: set[str] = set()
        for run in self.evidence.of(command):
            other = first.setdefault((run.tree, run.role == "trial"), run)
            if other.tests_file != run.tests_file:
                found |= set(self._failed(run)) ^ set(self._failed(other))
        return found
