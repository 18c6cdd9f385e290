"""Whose work it is: what changes during an agent's turn is its task's, and the rest is the user's.

A turn ends with the agent's stop or, after a crash, with its last sign of life.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from .. import git
from ..checkpoints import differences, merging, pulls, taking, users_files
from ..checkpoints.ignored import IgnoredFiles
from ..checkpoints.records import Trees
from ..checkpoints.store import Checkpoints, nul_split
from ..errors import AgentguardError
from ..generated import is_cache
from ..project import Project
from ..text import listed
from . import activity, journal, store
from .evidence import evidence_of
from .session import Session

_NOT_OF_TURNS = ("unfinished", "undos")


def follow(project: Project, session_id: str) -> None:
    """Begin or end the turn, if the record says that an agent has come or gone."""

    def change(turn: _Turn) -> None:
        if turn.session.agent_is_at_work and turn.trees.left:
            turn.take_in_users_changes()
            turn.begin()
        elif not (turn.session.agent_is_at_work or turn.trees.left):
            turn.end()

    _update(project, session_id, change)


def set_users_work_apart(project: Project, session_id: str) -> list[str]:
    """For a caller that is not the agent, which may have crashed. Returns what to tell the user."""
    unclear: list[str] = []

    def change(turn: _Turn) -> None:
        if turn.session.host_running and activity.is_supervised(project, session_id):
            return  # It has not.
        unclear[:] = [] if turn.trees.left else turn.end()
        unclear.extend(turn.take_in_users_changes())
        if turn.session.agent_is_at_work:
            turn.begin()

    _update(project, session_id, change)
    if not unclear:
        return []
    names = listed(sorted(set(unclear)))
    return [f"Left as yours, since they changed after the agent was last seen: {names}."]


def agents_files(project: Project, session: Session) -> str:
    """The workspace as the agent left it, or as it was when the agent was last seen."""
    turn = _Turn(project, session)
    if session.lanes or turn.trees.left:
        return turn.trees.left or turn.trees.latest
    return turn.files_until(journal.last_sign(project, session.id))[0]


def is_as_judged(project: Project, session: Session) -> bool:
    """Whether no agent has changed a file since the last final pass."""
    if not session.delivery:
        return False
    if not session.trees:  # Without checkpoints, a stop compares the files.
        return True
    with suppress(AgentguardError, OSError):
        return not changed_since_judged(project, session)
    return False


def changed_since_judged(project: Project, session: Session) -> list[str]:
    if not (session.delivery and session.trees):
        return []
    checkpoints, now = Checkpoints(project, session.id), agents_files(project, session)
    return work_between(checkpoints, session.delivery.files, now)


def work_between(checkpoints: Checkpoints, before: str, after: str) -> list[str]:
    changes = differences.changed(checkpoints, before, after)
    return [each.path for each in changes if not is_cache(each.path)]


def carry(checkpoints: Checkpoints, session: Session, before: str, after: str) -> list[str]:
    """Make a change to the checkout no part of the work under way. Returns the files of both."""
    trees = session.trees
    assert trees
    if before == after:
        return []
    shared = merging.replay(checkpoints, before, after, trees.latest).conflicts
    trees.latest = merging.carry(checkpoints, before, after, trees.latest)
    trees.left = trees.left and merging.carry(checkpoints, before, after, trees.left)
    if session.delivery:
        session.delivery.files = merging.carry(checkpoints, before, after, session.delivery.files)
    return shared


def note_commits(checkpoints: Checkpoints, session: Session, head: str | None) -> None:
    """Those since the last look, up to `head`, are the agent's, but for what it pulled."""
    trees, root = session.trees, checkpoints.project.root
    assert trees
    if head == trees.head:
        return
    if trees.base and not checkpoints.holds(trees.base):
        trees.base = head
    own, pulled = pulls.new_commits(root, trees.head, head, session.started_at)
    for fork, tip in pulled:
        _carry_commits(checkpoints, session, fork, tip)
    trees.head, trees.commits = head, [*trees.commits, *own]


def _carry_commits(
    checkpoints: Checkpoints, session: Session, old: str | None, new: str | None
) -> None:
    trees = session.trees
    assert trees
    before, after, base = (merging.tree_of(checkpoints, each) for each in (old, new, trees.base))
    trees.base = new if base == before else merging.carry(checkpoints, before, after, base)
    trees.latest = merging.replay(checkpoints, before, after, trees.latest).tree
    session.log("others_committed", since=old, tip=new)


class _Turn:
    """Works on a copy of the record, outside its lock."""

    def __init__(self, project: Project, session: Session) -> None:
        assert session.trees
        self.project, self.session, self.trees = project, session, session.trees
        self.checkpoints = Checkpoints(project, session.id)
        self.ignored = IgnoredFiles(project, session.id)

    @cached_property
    def _taken(self) -> taking.Checkpoint:
        return taking.take(self.checkpoints, self.project.root)

    def begin(self) -> None:
        if self.trees.left == self.trees.latest:
            self.trees.in_hand, self.trees.since = None, time.time()
        self.trees.left = None
        self.ignored.refresh()
        journal.renew_sign(self.project, self.session.id)

    def end(self) -> list[str]:
        """Returns the files that changed after the last sign of life. A stop is such a sign."""
        last_sign = journal.last_sign(self.project, self.session.id)
        self.trees.left, later = self.files_until(last_sign)
        self.trees.left_at = last_sign
        root, seen = self.project.root, self.trees.head
        head = pulls.head_at(root, last_sign, seen) if last_sign else git.head_commit(root)
        note_commits(self.checkpoints, self.session, head)
        self.ignored.settle(last_sign)
        if self.session.state == "ended":
            self.ignored.discard_intact()
        self.session.log("turn_ended", commit=self.trees.head)
        return later

    def take_in_users_changes(self) -> list[str]:
        """Between turns. Returns the files in which they cannot be told from the agent's."""
        checkpoints, trees, root = self.checkpoints, self.trees, self.project.root
        left, now = trees.left or trees.latest, self._taken.tree
        if trees.left_at and self.session.state != "ended":
            since = max([trees.left_at, *self._ends_of_checks()])
            self.ignored.add_new([*users_files.status_of(root)[1], *self._taken.secret], since)
        committed, users = users_files.uncommitted_work(checkpoints, trees)
        worked = set(work_between(checkpoints, trees.latest, left))
        if trees.staged and (trees.commits or worked & self._staged_now()):
            # Its `git add -A` may have replaced what the user had staged.
            worked |= set(work_between(checkpoints, committed, trees.staged))
        worked -= set(work_between(checkpoints, left, now))
        had_staged = differences.entries(checkpoints, trees.staged or committed, worked)
        known = {path: had_staged.get(path) for path in worked}
        shared = carry(checkpoints, self.session, left, now)
        if (head := git.head_commit(root)) != trees.head:
            old, new = (merging.tree_of(checkpoints, each) for each in (trees.head, head))
            committed = merging.carry(checkpoints, old, new, committed)
            _carry_commits(checkpoints, self.session, trees.head, head)
            trees.head = head
            for path in work_between(checkpoints, old, new):
                known.pop(path, None)
        trees.left, trees.staged = now, users_files.staged(checkpoints, head, committed, known)
        trees.users = [committed, merging.carry(checkpoints, left, now, users)]
        return shared

    def _ends_of_checks(self) -> list[float]:
        evidence, session = evidence_of(self.project, self.session.id), self.session
        commands = {*session.work.list_checks, *(task.verify for task in session.tasks)}
        return [run.at for each in commands if each for run in evidence.of(each)]

    def _staged_now(self) -> set[str]:
        head = merging.tree_of(self.checkpoints, self.trees.head)
        listing = ("diff-index", "--cached", "-z", "--name-only", "--no-renames", head)
        return set(nul_split(self.checkpoints.git(*listing)))

    def files_until(self, moment: float | None) -> tuple[str, list[str]]:
        """The checkout without what was changed after that moment, and the names of that."""
        now = self._taken.tree
        changes = differences.changed(self.checkpoints, self.trees.latest, now) if moment else []
        later = {
            each.path: each.old
            for each in changes
            if self._changed_at([each.path, *merging.folders_of(each.path), ""]) > (moment or 0)
        }
        tree = merging.edited(self.checkpoints, now, later)
        if later:
            self.checkpoints.own(tree)
        return tree, sorted(later)

    def _changed_at(self, names: Iterable[str]) -> float:
        """Of a file or, if it was deleted, of the nearest folder. No program can set this back."""
        for name in names:
            with suppress(OSError):
                return os.lstat(os.path.join(self.project.root, name)).st_ctime
        return 0


def _update(project: Project, session_id: str, change: Callable[[_Turn], None]) -> None:
    """Checkpoints are slow, so they are taken first, and count only if nobody came between."""
    with suppress(AgentguardError, OSError):
        for _ in range(3):
            copy = store.load(project, session_id)
            if not copy.trees or copy.lanes:
                return
            was = _of_turns(copy.trees)
            change(_Turn(project, copy))
            with store.transaction(project, session_id) as session:
                if session.trees and _of_turns(session.trees) == was:
                    vars(session.trees).update(_of_turns(copy.trees))
                    session.delivery, session.new_events = copy.delivery, copy.new_events
                    return


def _of_turns(trees: Trees) -> dict[str, object]:
    return {name: value for name, value in vars(trees).items() if name not in _NOT_OF_TURNS}
