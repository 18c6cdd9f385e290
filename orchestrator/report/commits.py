"""Which commits are the session's, and which task each belongs to."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...state import git
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import store
from ...state.sessions.session import Session
from .history import Event, History, moment
from .model import ChangedFile, Commit, GitWork
from .timing import HALTS, absences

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
        graph = _graph(project.checkout, _revisions(project, session, history, branch))
        closes = history.named("task_done", "task_blocked", "shelved")
        closes = [each for each in closes if each.name != "shelved" or each.text("commit")]
        owners = _owners(graph, closes, session)
        ours = _made_at_work(graph, history, first, _next_start(project, session))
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


def _revisions(project: Project, session: Session, history: History, branch: str) -> list[str]:
    heads = [git.head_commit(folder) or "" for folder in {project.root, project.checkout}]
    closes = history.named("task_done", "task_blocked", *HALTS)
    tips = dict.fromkeys([*heads, *(close.text("commit") for close in closes)])
    revisions = [tip for tip in tips if _is_commit_id(tip)]
    if re.fullmatch(r"[^\x00-\x20~^:]+", branch) and ".." not in branch:
        revisions.append(f"refs/heads/{branch}")  # The user may have left it since.
    if _is_commit_id(session.start_commit or ""):
        revisions.append(f"^{session.start_commit}")
    return revisions


def _first_seen(graph: dict[str, Logged], events: list[Event]) -> dict[str, int]:
    """For each commit, the index of the first of these events that had it behind HEAD."""
    seen: dict[str, int] = {}
    for index, event in enumerate(events):
        pending = [event.text("commit")]
        while pending:
            commit = pending.pop()
            if commit in graph and commit not in seen:
                seen[commit] = index
                pending += graph[commit].parents
    return seen


def _made_at_work(graph: dict[str, Logged], history: History, first: int, last: float) -> list[str]:
    """The commits made while an agent was at work. The others are the user's."""
    looks = [event for event in history.events if event.text("commit")]
    seen, away = _first_seen(graph, looks), absences(history)
    undos = history.named("task_undone", "task_redone", "session_undone", "session_redone")
    of_undos = {event.text("commit") for event in undos}

    def is_ours(commit: str) -> bool:
        at = graph[commit].committed
        # Git's dates are whole seconds. A look at HEAD in that second tells before from after.
        if (before := seen.get(commit, len(looks)) - 1) >= 0 and int(looks[before].at) == at:
            at = looks[before].at + 0.0005
        absence = bisect_left(away, at, key=lambda span: span.start) - 1
        return first <= at <= last and not (absence >= 0 and at < away[absence].end)

    return [commit for commit in graph if commit not in of_undos and is_ours(commit)]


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
        for commit, index in _first_seen(graph, closes).items()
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


def _next_start(project: Project, session: Session) -> float:
    """From then on, a commit is the next session's."""
    if session.ended_at is None:
        return math.inf
    for later in (each for each in project.session_ids() if each > session.id):
        try:
            started_at = store.load(project, later).started_at
        except AgentguardError:
            continue
        if started_at >= session.ended_at:
            return started_at
    return math.inf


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
