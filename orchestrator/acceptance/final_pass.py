"""The final pass: every done task's check once more, on a clean copy of what is delivered."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ...hooks.conversation import wrap_up
from ...state import locks
from ...state.checkpoints import merging
from ...state.checkpoints.store import Checkpoints
from ...state.sessions import journal, store, turns
from ...state.sessions.changes import changing
from ...state.sessions.lifecycle import transition
from ...state.sessions.proof import Delivery, Doubt, Run
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import listed, one_line
from ..checks.runner import Place, Runner, failure_text
from ..copies import NoCopy
from ..proof.split import Split
from ..workspace.protocol import Workspace

ELSEWHERE = (
    "It was checked in another worktree. Merge that work, then run `agentguard session check`."
)


class FinalPass:
    """`folder` is the caller's. With `again`, a check that has passed on these files runs anew."""

    def __init__(
        self, workspace: Workspace, runner: Runner, folder: str | None = None, again: bool = False
    ) -> None:
        self.workspace, self.runner, self.folder = workspace, replace(runner, task=None), folder
        self.project, self.id, self.again = runner.project, runner.session_id, again
        self.evidence, self.say = runner.evidence, runner.say
        self.results: dict[str, Run] = {}
        self.has_failures = False

    def run(self, may_revive: bool = False) -> bool:
        """Whether it reopened a task. With `may_revive`, it does so in a complete session too."""
        with locks.holding(self.project.session_path(self.id, "final.lock"), patience=-1):
            session = store.load(self.project, self.id)
            self.timeouts = _timeouts(session)
            self.delivered = self.workspace.delivered(self.folder)
            self.tree = self._with_honest_tests(session)
            self._run_all()
            with changing(self.project, self.id) as session:
                lines, reopened = self._conclude(session, may_revive)
        for line in lines:
            self.say(line)
        return reopened

    def _run_all(self) -> None:
        for command in self.timeouts:
            known = self.evidence.on(command, self.tree, "final")
            if known and known.passed and not (self.again or known.doubt):
                self.results[command] = known
        if not (due := [command for command in self.timeouts if command not in self.results]):
            return
        place = self.delivered.place
        self.copies = self.workspace.copies(place.folder if place else self.project.root)
        on_copy: dict[str, Run] = {}
        obstacle = None
        try:
            on_copy = dict(self._on_clean_copy(due))
        except NoCopy as error:
            obstacle = f"No clean copy could be made: {error}"
        for command in due:
            if command not in self.results:
                self.results[command] = self._in_place(command, on_copy.get(command), obstacle)

    def _on_clean_copy(self, commands: list[str]) -> Iterator[tuple[str, Run]]:
        """Gives the runs that failed. They count only once they are tried in place too."""
        if not self.copies:
            return
        for command in commands if not self.again else ():
            if (trial := self.evidence.on(command, self.tree, "trial")) and trial.passed:
                self._keep(replace(trial, seconds=0.0), None)
        if not (due := [command for command in commands if command not in self.results]):
            return
        commit = self.delivered.place and self.delivered.place.commit
        with self.copies.of(self.tree, commit, self.runner.env) as copy:
            for command in due:
                self.say(f"Final pass: {one_line(command)}")
                place = Place(copy.folder, self.tree, commit, env=copy.env)
                run = self.runner.run(command, place, self.timeouts[command])
                if run.passed or not self.delivered.place:
                    self._keep(run, None)
                else:
                    yield command, run

    def _in_place(self, command: str, on_copy: Run | None, obstacle: str | None) -> Run:
        if not (place := self.delivered.place):
            raise NoCopy(obstacle or "")
        self.say(
            f"{'It fails on a clean copy, so it is tried in place' if on_copy else 'Final pass'}: {one_line(command)}"
        )
        run = self.runner.run(command, replace(place, tree=self.tree), self.timeouts[command])
        if not run.passed and self.runner.as_called:
            runner = replace(self.runner, env=self.runner.as_called)
            if (
                second := runner.run(
                    command, replace(place, tree=self.tree), self.timeouts[command]
                )
            ).passed:
                detail = "The check passes only with variables that were set for `task done`."
                return self._keep(second, Doubt("variable_set", detail))
        self.workspace.checks_wrote(place)
        if not (run.passed and on_copy):
            return self._keep(replace(run, not_copied=obstacle), None)
        if doubt := self._what_it_rests_on(command, place):
            return self._keep(run, doubt)
        reason = "Its check passes in place, but cannot on a copy, so no clean copy has shown it."
        return self._keep(replace(run, not_copied=reason), None)

    def _what_it_rests_on(self, command: str, place: Place) -> Doubt | None:
        """None if the check fails on a copy of all the files too, and so for reasons of its own."""
        assert self.copies
        with (
            suppress(NoCopy),
            self.copies.of(place.tree, place.commit, self.runner.env, all_ignored=True) as copy,
        ):
            there = Place(copy.folder, place.tree, place.commit, env=copy.env)
            if self.runner.run(command, there, self.timeouts[command]).passed:
                checkpoints = Checkpoints(self.project, self.id)
                names = (
                    turns.work_between(checkpoints, self.tree, place.tree)
                    + self.copies.ignored_since()
                )
                detail = "The check fails on a clean copy of what is delivered, which lacks"
                if names:
                    return Doubt(
                        "ignored_files", f"{detail} {listed(names, 5)} as found here.", names[0]
                    )
        return None

    def _keep(self, run: Run, doubt: Doubt | None) -> Run:
        place = self.delivered.place
        if self.workspace.has_one_worker and place and place.folder != self.project.root:
            doubt = Doubt("other_worktree", ELSEWHERE)
        self.results[run.command] = self.runner.record(run, "final", doubt=doubt, stamp=None)
        return self.results[run.command]

    def _with_honest_tests(self, session: Session) -> str:
        """No task answers for what a blocked one, or an agent's wrap-up, did to the tests."""
        tree, trees = self.delivered.tree, session.trees
        if not (trees and self.workspace.has_one_worker and self.timeouts):
            return tree
        not_done = (task for task in session.tasks if task.status != "done")
        pairs = [(e.before, e.after) for task in not_done for e in task.changes if e.in_place]
        pairs += [(trees.latest, self.delivered.files)] * (not self.delivered.is_untouched)
        checkpoints = Checkpoints(self.project, self.id)
        for before, after in reversed(pairs):
            if old := Split(checkpoints, before, after, list(self.timeouts)).new_code_old_tests():
                tree = merging.replay(checkpoints, after, old, tree).tree
        return tree

    def _conclude(self, session: Session, may_revive: bool) -> tuple[list[str], bool]:
        of_list = [self.results[each] for each in session.work.list_checks if each in self.results]
        failing = [run for run in of_list if not run.passed]
        session.delivery = Delivery(self.tree, self.delivered.files, not failing)
        broken: dict[str, list[Task]] = defaultdict(list)
        for task in session.tasks:
            if (
                task.status == "done"
                and (run := self.results.get(task.verify or ""))
                and not run.passed
            ):
                broken[run.command].append(task)
        lines = [
            f"The list's own check fails. {failure_text(run)}"
            for run in failing
            if run.command not in broken
        ]
        to_mend = [] if broken else self._task_to_mend_the_list(session, failing)
        self.has_failures = bool(broken or (failing and session.all_done))
        if (
            self.has_failures
            and may_revive
            and (session.state, session.outcome) == ("ended", "complete")
        ):
            session.state, session.ended_at, session.outcome = "running", None, None
        if session.state == "ended" or not self.delivered.place:
            lines += (
                f"The check of task {listed([t.id for t in tasks])} fails now. {failure_text(self.results[command])}"
                for command, tasks in broken.items()
            )
            return lines, False
        lines += (
            reopen_broken(session, tasks, self.results[command])
            for command, tasks in broken.items()
        )
        for task in to_mend:
            session.list_was_sent_back = True
            transition(session, task, "open", "agentguard")
            task.sent_back = lines[0]
            lines.append(
                f"Task {task.id} is open again for that. If it is no task's job to mend it, close it once more."
            )
        is_whole = all(each in self.results for each in _timeouts(session))
        if session.all_done and is_whole and not failing:
            session.end("complete")
            journal.sign_of_life(self.project, self.id)
            wrap_up.watch(self.project, session)
        session.restate_outcome()
        return lines, bool(broken or to_mend)

    def _task_to_mend_the_list(self, session: Session, failing: list[Run]) -> list[Task]:
        """The last one. A check that was red all night may be none of the tasks' business."""
        if not (failing and session.all_done):
            return []
        was_green = any(run.passed for each in failing for run in self.evidence.of(each.command))
        if session.list_was_sent_back and not was_green:
            return []
        return [max(session.tasks, key=lambda task: task.closed_at or 0)]


def reopen_broken(session: Session, tasks: list[Task], run: Run) -> str:
    for task in tasks:
        transition(session, task, "open", "agentguard", regression=True)
        task.sent_back = f"It was done, but its check fails now. {failure_text(run)}"[:2000]
    return f"Reopened, as the check fails now: {listed([task.id for task in tasks])}. {failure_text(run)}"


def _timeouts(session: Session) -> dict[str, float]:
    """Of the checks that are due, by command. A shared one gets the longest of its limits."""
    limits: dict[str, float] = {}
    for task in session.tasks:
        if task.verify and task.status == "done":
            limits[task.verify] = max(limits.get(task.verify, 0), session.timeout_of(task))
    for command in session.work.list_checks:
        limits[command] = max(limits.get(command, 0), session.timeout_of(None))
    return limits
