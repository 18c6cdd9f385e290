"""Runs a task's checks and their trials, no more often than the verdict needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...state.checkpoints.store import Checkpoints
from ...state.masking import known_secrets
from ...state.sessions import turns
from ...state.sessions.proof import Doubt, Proof, Run
from ...state.sessions.session import Session
from ...state.sessions.tasks import Task
from ...state.text import listed, one_line
from ..checks import variables
from ..checks.runner import Place, Runner, failure_text
from ..copies import NoCopy
from ..proof.split import Split
from ..proof.trials import Broke, NoTrial, Trials
from ..workspace.protocol import Candidate, SentBack, Workspace

SLOW_SECONDS = 300
NO_CHANGE = Doubt("no_change", "The task changed no file.")


def prove(
    workspace: Workspace, runner: Runner, session: Session, task: Task, candidate: Candidate
) -> tuple[Proof | None, list[Doubt]]:
    """Raises SentBack if a check fails, and the task is to blame."""
    proof, doubts = _Proving(workspace, runner, session, task, candidate).result()
    mask = known_secrets(runner.project).mask if doubts else str
    return proof, [replace(each, detail=mask(each.detail)) for each in doubts]


def is_slow(runner: Runner, command: str) -> bool:
    return any(run.seconds > SLOW_SECONDS for run in runner.evidence.of(command)[:3])


class _Proving:
    def __init__(
        self,
        workspace: Workspace,
        runner: Runner,
        session: Session,
        task: Task,
        candidate: Candidate,
    ) -> None:
        self.workspace, self.runner, self.evidence = workspace, runner, runner.evidence
        self.session, self.task, self.candidate = session, task, candidate
        self.checkpoints = Checkpoints(runner.project, session.id)
        self.suite = session.work.verify if session.work.verify != task.verify else None
        self.doubts: list[Doubt] = []
        before = candidate.before
        self.is_idle = bool(before) and not turns.work_between(
            self.checkpoints, before or "", candidate.after
        )

    def result(self) -> tuple[Proof | None, list[Doubt]]:
        task, suite = self.task, self.suite
        if suite and is_slow(self.runner, suite):
            self.runner.say("The list's check takes over five minutes, so it runs only at the end.")
            suite = None
        runs = {task.verify: self._in_place(task.verify)} if task.verify else {}
        if task.verify and not runs[task.verify].passed:
            raise SentBack("check", failure_text(runs[task.verify]))
        runs |= {suite: self._in_place(suite)} if suite else {}
        split = None if self.is_idle else self._split()
        trials = Trials(
            self.evidence, split, self.candidate.before, self.candidate.after, self._on_copy
        )
        waits_for_code = None
        if suite and not runs[suite].passed:
            runs[suite], waits_for_code = self._judge_red_suite(trials, runs[suite])
        check = task.verify or suite
        if self.is_idle:
            result = "passed" if check and runs[check].passed else "red"
            return Proof(check, result, "It changed no file.") if check else None, [
                NO_CHANGE,
                *self.doubts,
            ]
        proof = trials.needed(runs[check], bool(task.verify)) if check else None
        if waits_for_code:
            self.doubts += [waits_for_code] * (not task.verify)
            proof = (
                proof
                if task.verify
                else proof and Proof(proof.check, "passed", "It adds only tests.")
            )
        if split:
            proof = self._look_for_doubts(trials, split, runs, proof)
        return proof, self.doubts

    def _look_for_doubts(
        self, trials: Trials, split: Split, runs: dict[str, Run], proof: Proof | None
    ) -> Proof | None:
        for command in dict.fromkeys((*runs, *split.checks_affected()[:5])):
            try:
                if doubt := trials.nothing_broken(command, runs.get(command)):
                    self.doubts.append(doubt)
                    break
            except NoTrial as obstacle:
                if proof and proof.result == "needed":
                    result = "passed" if runs[proof.check].passed else "red"
                    proof = Proof(proof.check, result, f"No trial could be made: {obstacle}")
        known = {each.file for each in self.doubts}
        self.doubts += (
            e for e in split.doubts() if e.file not in known or e.kind == "protect_bypassed"
        )
        self.doubts += self._of_patched_packages() if proof else ()
        if proof and proof.result == "needed" and proof.by == "given" and self._night_wrote(proof):
            return replace(proof, by="own")
        return proof

    def _judge_red_suite(self, trials: Trials, run: Run) -> tuple[Run, Doubt | None]:
        try:
            return trials.of_red_suite(run, lambda: self._in_place(run.command))
        except Broke as broke:
            names = f", in {listed([one_line(each, 100) for each in broke.tests])}" * bool(
                broke.tests
            )
            text = f"It breaks the task list's own check{names}. {failure_text(broke.run)}"
            raise SentBack("check", text) from None

    def _in_place(self, command: str) -> Run:
        """A pass stands while the folder is as it was, and nothing else of ours has run there."""
        place, timeout = self.candidate.place, self._timeout(command)
        last = self.evidence.on(command, place.tree, "task")
        if (
            last
            and last.passed
            and place.stamp
            and last.stamp == place.stamp
            and last.task == self.task.id
        ):
            self.doubts += filter(None, [last.doubt])
            return last
        self.runner.say(f"Check: {one_line(command)}")
        run = self.workspace.check(self.candidate, command, timeout, self.runner)
        if not run.passed and self.runner.as_called:
            names = listed(variables.differing(self.runner.env, self.runner.as_called))
            self.runner.say(f"It fails without {names}, so it is tried as you have set that.")
            detail = f"The check passes only with {names}, as set for `task done`."
            second = replace(self.runner, env=self.runner.as_called).run(command, place, timeout)
            if second.passed:
                run = self.runner.record(second, "task", doubt=Doubt("variable_set", detail))
                self.doubts += filter(None, [run.doubt])
        return run

    def _on_copy(self, command: str, tree: str, again: bool = False) -> Run:
        if (
            not again
            and (known := self.evidence.on(command, tree, "trial"))
            and known.task == self.task.id
        ):
            return _unless_timed_out(known)
        place = self.candidate.place
        if not (copies := self.workspace.copies(place.folder)):
            raise NoTrial("without git there is no copy to try it on.")
        what = "the work" if tree == self.candidate.after else "the files before the work"
        what = (
            what if tree in (self.candidate.after, self.candidate.before) else "old and new files"
        )
        self.runner.say(f"Trial, on a copy of {what}: {one_line(command, 80)}")
        try:
            with copies.of(tree, place.commit, self.runner.env) as copy:
                there = Place(copy.folder, tree, place.commit, env=copy.env)
                return _unless_timed_out(
                    self.runner.check(command, there, self._timeout(command), "trial")
                )
        except NoCopy as obstacle:
            raise NoTrial(str(obstacle)) from None

    def _split(self) -> Split | None:
        session, task, before = self.session, self.task, self.candidate.before
        if before is None:
            return None
        others = (each.verify for each in session.tasks if each.status == "done")
        checks = list(
            dict.fromkeys(filter(None, (task.verify, *session.work.list_checks, *others)))
        )
        asked = f"{task.title}\n{task.details}" if task.origin != "agent" else ""
        return Split(
            self.checkpoints, before, self.candidate.after, checks, asked, session.work.protect
        )

    def _night_wrote(self, proof: Proof) -> bool:
        """Whether an earlier task wrote the tests that judge this one."""
        trees, before = self.session.trees, self.candidate.before
        if not (trees and before and proof.tests):
            return False
        earlier = Split(self.checkpoints, trees.start, before, [proof.check])
        return all(map(earlier.is_touched, proof.tests))

    def _of_patched_packages(self) -> Iterator[Doubt]:
        copies = self.workspace.copies(self.candidate.place.folder)
        if patched := copies.patched_packages() if copies else []:
            named = {doubt.file for task in self.session.tasks for doubt in task.doubts}
            detail = "An installed package was edited, which no commit or fresh install would have."
            yield from (
                Doubt("ignored_files", detail, each) for each in patched[:5] if each not in named
            )

    def _timeout(self, command: str) -> float:
        return self.session.timeout_of(self.task if command == self.task.verify else None)


def _unless_timed_out(run: Run) -> Run:
    if run.exit_code is None:
        raise NoTrial("the check timed out on a copy.")
    return run
