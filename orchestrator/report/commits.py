"""Which commits are the session's, and which task each belongs to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...state import git
from ...state.checkpoints import pulls
from ...state.project import Project
from ...state.sessions import journal
from ...state.sessions.session import Session
from .history import Event, History, moment
from .model import ChangedFile, Commit, GitWork
from .timing import HALTS

MOST_COMMITS = 50_000
_PATIENCE = 60
_LOG = ("log", "--no-show-signature", "--no-color", "--encoding=UTF-8", "--ignore-missing")


class Logged(NamedTuple):
    parents: list[str]
    authored: int
    committed: int
    subject: str


def git_work(
    project: Project, session: Session, history: History
) -> tuple[GitWork | None, dict[str, list[Commit]]]:
    """The work as git sees it, or None outside a repository, and each task's commits."""
    if not git.has_git(project.checkout):
        return None, {}
    first = int(session.started_at)
    if session.lanes:
        # The user's checkout is no part of such a night, and the record names every commit.
        branch, uncommitted, owners = session.branch, [], _landed(session)
        graph = _graph(project.checkout, owners, "--no-walk")
        ours = [commit for commit in owners if commit in graph]
    else:
        named = history.named("started", "branched", "task_done")
        branch = ["", *filter(None, (event.text("branch") for event in named))][-1]
        uncommitted = git.uncommitted(project.checkout) or []
        graph = _graph(project.checkout, _revisions(project, session, history))
        closes = history.named("task_done", "task_blocked", "shelved")
        closes = [each for each in closes if each.name != "shelved" or each.text("commit")]
        owners = _owners(graph, closes, session)
        ours = _made_in_turns(graph, history)
    left_behind = _off_branch(project.checkout, ours)
    ours = _without_rewritten(ours, graph, left_behind, owners)
    lines = _lines_changed(project.checkout, ours)

    known = {task.id for task in session.tasks}
    by_task: dict[str, list[Commit]] = defaultdict(list)
    others: list[Commit] = []
    for commit in ours:
        logged, owner = graph[commit], owners.get(commit, "")
        added, removed = lines.get(commit, (0, 0))
        at, on_a_branch = moment(logged.committed), commit not in left_behind
        # One that was written before the session, and only rebased or picked in it, is no task's.
        home = by_task[owner] if owner in known and logged.authored >= first else others
        home.append(Commit(commit, logged.subject, at, added, removed, on_a_branch))
    work = GitWork(
        branch=branch or None,
        start_commit=session.start_commit,
        commit_count=len(ours),
        lines_added=sum(added for added, _ in lines.values()),
        lines_removed=sum(removed for _, removed in lines.values()),
        other_commits=others,
        uncommitted=[ChangedFile(status.strip(), path) for status, path in uncommitted],
    )
    return work, by_task


def _landed(session: Session) -> dict[str, str]:
    """The task of each commit that the merge queue made."""
    return {
        change.head_after: task.id
        for task in session.tasks
        for change in task.changes
        if change.head_after and change.head_after != change.head_before
    }


def _revisions(project: Project, session: Session, history: History) -> list[str]:
    """As far as an agent was last seen to get. What came after that is the user's."""
    looks = history.named("task_done", "task_blocked", "shelved", "turn_ended", *HALTS)
    tips = [look.text("commit") for look in looks]
    if session.agent_is_at_work:
        sign = journal.last_sign(project, session.id)
        seen = session.trees and session.trees.head
        head = pulls.head_at(project.root, sign, seen) if sign else git.head_commit(project.root)
        tips.append(head or "")
    revisions = [tip for tip in dict.fromkeys(tips) if _is_commit_id(tip)]
    if _is_commit_id(session.start_commit or ""):
        revisions.append(f"^{session.start_commit}")
    return revisions


def _first_seen(graph: dict[str, Logged], tips: list[str]) -> dict[str, int]:
    """For each commit, the index of the first of these that has it behind it."""
    seen: dict[str, int] = {}
    for index, tip in enumerate(tips):
        pending = [tip]
        while pending:
            commit = pending.pop()
            if commit in graph and commit not in seen:
                seen[commit] = index
                pending += graph[commit].parents
    return seen


def _made_in_turns(graph: dict[str, Logged], history: History) -> list[str]:
    """Without those that the user made between turns, those that were pulled, and undos."""
    undos = history.named("task_undone", "task_redone", "session_undone", "session_redone")
    others = {event.text("commit") for event in undos}
    for event in history.named("others_committed"):
        others |= _behind(graph, event.text("tip")) - _behind(graph, event.text("since"))
    return [commit for commit in graph if commit not in others]


def _behind(graph: dict[str, Logged], tip: str) -> set[str]:
    return set(_first_seen(graph, [tip]))


def _owners(graph: dict[str, Logged], closes: list[Event], session: Session) -> dict[str, str]:
    """Each close takes the commits behind it that no earlier close took. "" is no task."""
    # When a close's commit is lost, what came before it cannot be told from the next task's work.
    unclear_until = [0.0]
    for close in closes:
        is_lost = close.text("commit") not in graph and (
            close.fields.get("commit", "") != session.start_commit
        )
        unclear_until.append(close.at if is_lost else unclear_until[-1])
    return {
        commit: closes[index].text("task") if graph[commit].authored > unclear_until[index] else ""
        for commit, index in _first_seen(graph, [e.text("commit") for e in closes]).items()
    }


def _without_rewritten(
    commits: list[str], graph: dict[str, Logged], left_behind: set[str], owners: dict[str, str]
) -> list[str]:
    """A rebase keeps a commit's author date and subject. The copy takes the original's task."""
    current = {
        (graph[commit].authored, graph[commit].subject): commit
        for commit in commits
        if commit not in left_behind
    }
    replaced: set[str] = set()
    for commit in reversed(commits):
        copy = current.get((graph[commit].authored, graph[commit].subject))
        if copy and commit in left_behind:
            owners[copy] = owners.get(commit, "")
            replaced.add(commit)
    return [commit for commit in commits if commit not in replaced]


def _is_commit_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) is not None


def _graph(checkout: str, revisions: Iterable[str], *more: str) -> dict[str, Logged]:
    """Oldest first. Revisions that no longer exist are passed over."""
    options = (
        f"--max-count={MOST_COMMITS}",
        "--date-order",
        "--format=%H%x00%P%x00%at%x00%ct%x00%s",
    )
    commits: dict[str, Logged] = {}
    for line in reversed(_ask(checkout, revisions, *_LOG, *options, *more, "--stdin").split("\n")):
        if match := re.fullmatch(r"(\w+)\0(.*?)\0(\d+)\0(\d+)\0(.*)", line):
            commit, parents, authored, committed, subject = match.groups()
            commits[commit] = Logged(parents.split(), int(authored), int(committed), subject)
    return commits


def _off_branch(checkout: str, commits: Iterable[str]) -> set[str]:
    """Those that a rebase, an amend or a reset has left behind."""
    return set(_ask(checkout, commits, "rev-list", "--stdin", "--not", "--all").split())


def _lines_changed(checkout: str, commits: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Lines added and removed. Merges and binary files have none."""
    options = ("--no-walk", "--root", "--numstat", "--find-renames", "--no-textconv")
    listing = _ask(checkout, commits, *_LOG, *options, "--format=%x00%H", "--stdin")
    changed: dict[str, tuple[int, int]] = {}
    for entry in listing.split("\0")[1:]:
        files = re.findall(r"^(\d+)\t(\d+)\t", entry, re.MULTILINE)
        added, removed = (sum(int(file[side]) for file in files) for side in (0, 1))
        changed[entry.split("\n", 1)[0]] = added, removed
    return changed


def _ask(checkout: str, revisions: Iterable[str], *arguments: str) -> str:
    """Revisions go in on stdin: those of 10,000 tasks do not fit on every command line."""
    asked = "".join(f"{revision}\n" for revision in revisions)
    if not asked:
        return ""
    done = git.run_git(
        checkout, *arguments, stdin=asked.encode(errors="replace"), timeout=_PATIENCE
    )
    return done.stdout.decode(errors="replace")
