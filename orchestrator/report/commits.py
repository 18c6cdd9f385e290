"""Which commits are the session's, and which task each belongs to."""

from __future__ import annotations

import math
import re
from collections import defaultdict

from ...state import git
from ...state.errors import AgentguardError
from ...state.project import Project
from ...state.sessions import store
from ...state.sessions.session import Session
from ...state.text import plain
from . import gitlog
from .events import Event, History, moment
from .gitlog import Logged
from .model import ChangedFile, Commit, GitWork

# An agent often closes its last task first, which ends the session, and commits afterwards.
GRACE = 15 * 60


def git_work(
    project: Project, session: Session, history: History, worked_until: float
) -> tuple[GitWork | None, dict[str, list[Commit]]]:
    """The work as git sees it, or None outside a repository, and each task's commits."""
    uncommitted = git.uncommitted(project.checkout)
    if uncommitted is None:
        return None, {}
    named = [event.raw("branch") for event in history.named("started", "branched", "task_done")]
    branch = ["", *filter(None, named)][-1]
    closes = history.named("task_done", "task_blocked")
    graph = gitlog.graph(project.checkout, _revisions(project, session, closes, branch))
    owners = _owners(graph, closes, session)
    first, last = int(session.started_at), _cutoff(project, session, worked_until)
    ours = [commit for commit, logged in graph.items() if first <= logged.committed <= last]
    left_behind = gitlog.off_branch(project.checkout, ours)
    ours = _without_rewritten(ours, graph, left_behind, owners)
    lines = gitlog.lines_changed(project.checkout, ours)

    known = {task.id for task in session.tasks}
    by_task: dict[str, list[Commit]] = defaultdict(list)
    others: list[Commit] = []
    for commit in ours:
        logged, owner = graph[commit], owners.get(commit, "")
        added, removed = lines.get(commit, (0, 0))
        at, on_a_branch = moment(logged.committed), commit not in left_behind
        # One that was written before the session, and only rebased or picked in it, is no task's.
        home = by_task[owner] if owner in known and logged.authored >= first else others
        home.append(Commit(commit, plain(logged.subject), at, added, removed, on_a_branch))
    work = GitWork(
        branch=plain(branch) or None,
        start_commit=session.start_commit and plain(session.start_commit),
        commit_count=len(ours),
        lines_added=sum(added for added, _ in lines.values()),
        lines_removed=sum(removed for _, removed in lines.values()),
        other_commits=others,
        uncommitted=[ChangedFile(status.strip(), plain(path)) for status, path in uncommitted],
    )
    return work, by_task


def _revisions(project: Project, session: Session, closes: list[Event], branch: str) -> list[str]:
    heads = [git.head_commit(folder) or "" for folder in {project.root, project.checkout}]
    tips = dict.fromkeys([*heads, *(close.raw("commit") for close in closes)])
    revisions = [tip for tip in tips if gitlog.is_commit_id(tip)]
    if re.fullmatch(r"[^\x00-\x20~^:]+", branch) and ".." not in branch:
        revisions.append(f"refs/heads/{branch}")  # The user may have left it since.
    if gitlog.is_commit_id(session.start_commit or ""):
        revisions.append(f"^{session.start_commit}")
    return revisions


def _owners(graph: dict[str, Logged], closes: list[Event], session: Session) -> dict[str, str]:
    """Each close takes the commits behind it that no earlier close took. "" is no task."""
    owners: dict[str, str] = {}
    # When a close's commit is lost, what came before it cannot be told from the next task's work.
    doubtful_until = 0.0
    for close in closes:
        tip = close.raw("commit")
        if tip not in graph and close.fields.get("commit", "") != session.start_commit:
            doubtful_until = close.at
        pending = [tip]
        while pending:
            commit = pending.pop()
            if commit in graph and commit not in owners:
                is_clear = graph[commit].authored > doubtful_until
                owners[commit] = close.raw("task") if is_clear else ""
                pending += graph[commit].parents
    return owners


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


def _cutoff(project: Project, session: Session, worked_until: float) -> float:
    """After this, a commit is somebody else's: the user's, or the next session's."""
    if session.ended_at is None:
        return math.inf
    for later in (each for each in project.session_ids() if each > session.id):
        try:
            started_at = store.load(project, later).started_at
        except AgentguardError:
            continue
        if started_at >= worked_until:
            return min(started_at, worked_until + GRACE)
    return worked_until + GRACE
