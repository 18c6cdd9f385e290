"""The git subcommands that change files in the checkout."""

from __future__ import annotations

import os
import re

from .....state.files import real_path
from .....state.project import is_within
from ....effects.kinds import Discard, Restore, Run
from ....effects.paths import own_files, selected_by, wildcard
from ....effects.repository import Repository
from ...options import Options
from ...scope import Matched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from .command import Git

_NEW_BRANCH = "-b -B -c -C --create --force-create --orphan"
_KEEPS_CHANGES = "--ours --theirs -m --merge -p --patch"
_MAKE_BRANCHES = {"fetch", "pull", "branch", "remote", "tag", "pr"}


def checkout(git: Git) -> None:
    options = Options(git.call.arguments, _NEW_BRANCH)
    words, split = options.operands, options.before_dashes
    takes_paths = git.subcommand == "checkout" and not options.has(_NEW_BRANCH)
    if split is None:
        split = 0 if takes_paths and words and _is_path(git, words[0]) else 1
    revision, paths = "".join(words[:split]), words[split:]
    if paths and takes_paths:
        if not options.has(_KEEPS_CHANGES):
            _restore(git, paths, revision)
        return
    if options.has("-f --force --discard-changes"):
        _restore(git, [":/"], "HEAD")
    _switch(git, options, revision)


def _switch(git: Git, options: Options, revision: str) -> None:
    """After a switch that fails, a command that goes on regardless is still on the old branch."""
    repository, new = git.repository, options.value(_NEW_BRANCH)
    if options.has("-t --track") and not new:
        new = revision.partition("/")[2]
    name = git.branch_named(new or revision)
    if new:
        fails = options.has("-b -c --create") and repository.has_branch(new)
        if options.has("-B -C --force-create"):
            git.move_branch(new, revision or "HEAD")
        repository.made_branches.add(new)
    else:
        fails = git.call.failure_goes_on and name is not None and not _may_exist(git, name)
    if (new or revision or options.has("--detach -d")) and not (fails and git.call.failure_goes_on):
        repository.switch(None if options.has("--detach -d") else name)


def restore(git: Git) -> None:
    options = Options(git.call.arguments, "-s --source")
    staged = options.has("-S --staged")
    changes_files = options.has("-W --worktree") or not staged
    if changes_files and not options.has(_KEEPS_CHANGES):
        _restore(git, options.operands, options.value("-s --source") or ("HEAD" if staged else ""))


def reset(git: Git) -> None:
    options = Options(git.call.arguments)
    target, *paths = options.operands or ["HEAD"]
    is_path = paths or options.before_dashes == 0 or os.path.lexists(git.call.path(target))
    if git.subcommand == "reset" and target not in ("HEAD", "@") and not is_path:
        git.move_head(target)
    if options.has("--hard") or (options.has("--reset") and options.has("-u")):
        _restore(git, [":/"], "HEAD")
    elif git.subcommand == "checkout-index" and options.has("-f --force"):
        _restore(git, [":/"] if options.has("-a --all") else options.operands, "")


def clean(git: Git) -> None:
    options, repository = Options(git.call.arguments, "-e --exclude"), git.repository
    forced = options.has("-f --force") or git.config("clean.requireForce") == "false"
    if options.has("-n --dry-run -i --interactive") or not forced:
        return
    pathspec = git.pathspec(options.operands or ["."])
    kept = [] if options.has("-X") else options.values("-e --exclude")
    enters_folders = options.has("-d") or options.operands
    outermost = set() if enters_folders else set(repository.listed("--others", "--directory"))

    def chosen(paths: Iterable[str]) -> list[str]:
        reached = (p for p in paths if enters_folders or (p in outermost and not os.path.isdir(p)))
        return [
            p for p in reached if p in pathspec and not selected_by(p, repository.checkout, kept)
        ]

    if not options.has("-X"):
        unsaved = repository.unsaved(repository.saved)
        git.call.emit(Discard(repository, chosen(p for p in unsaved if unsaved[p] == "??")))
    if options.has("-x -X"):
        ignored = repository.ignored()
        reached = _reached_into(ignored, pathspec.wanted, whole=options.has("-X"))
        for path in (*chosen(ignored), *reached):
            git.call.delete(Matched(path), recursive=True)
        git.call.emit(Discard(repository, []))  # Git may not have said what it ignores.


def _reached_into(ignored: list[str], wanted: set[str], whole: bool) -> Iterator[str]:
    """With `-X`, git takes the whole of each ignored folder in which a path could match."""
    for folder in filter(os.path.isdir, ignored):
        for path in wanted:
            start = re.split(r"[*?[]", path)[0]
            if is_within(start, folder) or (start != path and folder.startswith(start)):
                inside = (each for each in own_files(folder) if wildcard(each, path))
                yield from [folder] if whole else [path] if start == path else inside


def remove(git: Git) -> None:
    options = Options(git.call.arguments)
    if options.has("-n --dry-run --cached"):
        return
    if git.subcommand == "mv":
        git.call.run(["mv", *git.call.arguments])
        return
    # Without force, git itself refuses to remove a changed file.
    pathspec, forced = git.pathspec(options.operands), options.has("-f --force")
    folders = [path for path in pathspec.wanted if os.path.isdir(path)]
    for path in sorted(pathspec.wanted.difference(folders)):
        git.call.delete(path)
    if folders or any("*" in path for path in pathspec.wanted):
        unsaved = git.repository.unsaved(git.repository.saved) if forced else {}
        lost = [path for path, status in unsaved.items() if status != "??" and path in pathspec]
        git.call.emit(Discard(git.repository, lost, removed=pathspec))


def apply(git: Git) -> None:
    if not Options(git.call.arguments).has("--check --stat"):
        git.call.run(["patch", *git.call.arguments])


def worktree(git: Git) -> None:
    options = Options(git.call.arguments, "-b -B --reason")
    verb, folder, start = [*options.operands, "", "", ""][:3]
    folder = real_path(git.call.path(folder))
    if verb == "add":
        made = git.call.world.repositories[folder] = Repository(folder)
        made.common = git.repository.common
        for name in options.values("-B"):
            git.move_branch(name, start or "HEAD")
        named = options.value("-b -B") or start or os.path.basename(folder)
        made.branch = None if options.has("--detach -d") else git.branch_named(named)
    elif verb == "remove" and options.has("-f --force"):
        removed = git.call.world.repository_at(folder)
        if removed.checkout == folder:
            git.call.emit(Discard(removed, list(removed.unsaved(removed.saved))))


def _restore(git: Git, words: list[str], source: str) -> None:
    """From the index, only changes that are not staged are lost."""
    repository, pathspec = git.repository, git.pathspec(words)
    git.call.world.effects += (Restore(repository, path, source) for path in pathspec.wanted)
    lost = [
        path
        for path, status in repository.unsaved(repository.saved).items()
        if status != "??" and (source or status[1] != " ") and path in pathspec
    ]
    git.call.emit(Discard(repository, lost))


def _is_path(git: Git, word: str) -> bool:
    if git.repository.knows_branch(word):
        return False
    path = git.call.path(word)
    is_there = os.path.lexists(path) or "*" in word or word.startswith(":")
    return is_there or path in git.repository.changes()


def _may_exist(git: Git, name: str) -> bool:
    repository = git.repository
    earlier = (each for each in git.call.world.effects[-200:] if isinstance(each, Run))
    return (
        repository.started_here
        or repository.knows_branch(name)
        or name in (*repository.branches("refs/tags/"), *repository.branches("refs/remotes/"))
        or re.search(r"^[0-9a-f]{4,}$|HEAD|^refs/|[~^@]", name) is not None
        or any(_MAKE_BRANCHES.intersection(each.arguments[:1]) for each in earlier)
    )
