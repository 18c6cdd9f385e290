"""Commits in the user's repository. They are built apart from the user's index."""

from __future__ import annotations

import os
import shutil
from collections.abc import Container, Iterable
from contextlib import suppress

from ...state import git
from ...state.checkpoints import differences, merging
from ...state.checkpoints.differences import Entry
from ...state.checkpoints.store import OWN_IDENTITY, Checkpoints
from ...state.errors import AgentguardError, GitFailed
from ...state.masking import without_secrets
from ...state.project import Project, git_folder
from ...state.text import one_line, plain

TASK_TRAILER = "Agentguard-Task"


class HookRefused(AgentguardError):
    """Its text is the end of what the hook printed."""


def message(project: Project, subject: str, *trailer: str) -> str:
    """`trailer` is a key and a value."""
    lines = [one_line(without_secrets(subject, project)), "", one_line(": ".join(trailer), 1000)]
    return "\n".join(lines).strip() + "\n"


def has_identity(checkout: str) -> bool:
    asked = ("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
    return git.git(checkout, *asked, no=(128,)) is not None


def can_commit(checkpoints: Checkpoints) -> bool:
    """Not where a sandbox has made git's folder read-only."""
    return checkpoints.folder == checkpoints.safe


def is_ancestor(checkout: str, commit: str, other: str) -> bool:
    """A commit that is gone is none."""
    return git.git(checkout, "merge-base", "--is-ancestor", commit, other, no=(1, 128)) is not None


def commit_with_hooks(
    checkpoints: Checkpoints, tree: str, text: str, timeout: float, checkout: str | None = None
) -> None:
    """Commit the tree on the checkout's branch, as `git commit` does for some named files."""
    root = checkout or checkpoints.project.root
    _hand_over(checkpoints, tree, git.head_commit(root))
    with checkpoints.scratch() as scratch:
        index = os.path.join(scratch, "index")
        with suppress(FileNotFoundError):  # What it knows of the files saves reading them all.
            shutil.copy2(os.path.join(git_folder(root), "index"), index)
        env = _environment(root) | {"GIT_INDEX_FILE": index}
        git.run_git(root, "-c", "core.hooksPath=/dev/null", "read-tree", "--reset", tree, env=env)
        committing = ("commit", "--quiet", "--cleanup=whitespace", "--file=-")
        done = git.run_git(
            root, *committing, stdin=text.encode(), env=env, no=(1,), timeout=timeout
        )
    if done.returncode:
        said = without_secrets(
            (done.stdout + done.stderr).decode(errors="replace"), checkpoints.project
        )
        raise HookRefused("\n".join(plain(said)[-4000:].strip().splitlines()[-40:]))


def loose_commit(checkpoints: Checkpoints, tree: str, parent: str | None, text: str) -> str:
    """A commit that no branch has yet. As with `git revert`, no hook is asked."""
    root = checkpoints.project.root
    _hand_over(checkpoints, tree, parent)
    making = ("commit-tree", tree, *(("-p", parent) if parent else ()))
    env = _environment(root)
    signing = git.git(root, "config", "--bool", "commit.gpgSign") == "true\n"
    with suppress(GitFailed):  # Nobody may be there to unlock a key.
        if signing:
            signed = git.run_git(root, *making, "-S", stdin=text.encode(), env=env, timeout=60)
            return signed.stdout.decode().strip()
    return git.run_git(root, *making, stdin=text.encode(), env=env).stdout.decode().strip()


def move_ref(checkout: str, ref: str, old: str | None, new: str) -> None:
    """Only from `old`, so that nobody's commit is lost."""
    git.run_git(
        checkout, "update-ref", "-m", "agentguard", ref, new, old or "", env=_environment(checkout)
    )


def follow_in_index(
    checkpoints: Checkpoints,
    checkout: str,
    old: str | None,
    new: str | None,
    paths: Iterable[str],
    not_the_users: Container[str],
) -> None:
    """The branch went from `old` to `new`. What the user had staged stays staged, on top of it."""
    old_tree, new_tree = (merging.tree_of(checkpoints, commit) for commit in (old, new))
    listing = ("diff-index", "--cached", "-z", "--raw", "--no-renames", old_tree)
    staged = differences.parsed(checkpoints.git(*listing, checkout=checkout))
    paths = set(paths)
    users: dict[str, Entry | None] = {
        each.path: each.new
        for each in staged
        if each.path in paths and each.path not in not_the_users
    }
    if users:
        index_tree = merging.edited(checkpoints, old_tree, users)
        merged = merging.replay(checkpoints, old_tree, new_tree, index_tree).tree
        _hand_over(checkpoints, merged, new)
        new_tree = merged
    wanted = differences.entries(checkpoints, new_tree, paths)
    moved = {each.path for each in (*staged, *differences.changed(checkpoints, old_tree, new_tree))}
    if files := {path: wanted.get(path) for path in paths & moved}:
        info = differences.index_info(files, len(new_tree))
        git.run_git(checkout, "update-index", "-z", "--index-info", stdin=info)
        git.git(checkout, "update-index", "-q", "--unmerged", "--refresh", no=(1, 128))


def _hand_over(checkpoints: Checkpoints, tree: str, commit: str | None) -> None:
    """Give the repository those of the tree's objects that the commit does not have."""
    pack = checkpoints.pack(tree, less=commit and merging.tree_of(checkpoints, commit))
    git.run_git(checkpoints.project.root, "unpack-objects", "-q", stdin=pack)


def _environment(checkout: str) -> dict[str, str]:
    return ({} if has_identity(checkout) else OWN_IDENTITY) | git.environment()
