"""The git subcommands that change files in the checkout, the index or the stash."""

from __future__ import annotations

import os

from ....state.project import is_within
from ...effects import Discard, DropStash, Read, ReadFolder, Restore
from ...paths import matches
from ..options import Options
from ..repository import Repository, in_pathspec, repository_at
from ..scope import Matched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .git import Git

_NEW_BRANCH = "-b -B -c -C --create --force-create --orphan"


def checkout(git: Git) -> None:
    options, repository = Options(git.call.arguments, _NEW_BRANCH), git.repository
    words, split = options.operands, options.before_dashes
    if split is None:
        starts_with_path = git.subcommand == "checkout" and words and _is_path(git, words[0])
        split = 0 if starts_with_path else 1
    revision, paths = "".join(words[:split]), words[split:]
    if paths and git.subcommand == "checkout" and not options.has(_NEW_BRANCH):
        if not options.has("--ours --theirs -m --merge -p --patch"):
            _restore(git, paths, revision)
        return
    if options.has("-f --force --discard-changes"):
        _discard_all(git)
    if new := options.value(_NEW_BRANCH):
        repository.made_branches.add(new)
        repository.switch(git.branch_named(new))
    elif options.has("--detach -d"):
        repository.switch(None)
    elif revision:
        repository.switch(
            git.branch_named(revision.partition("/")[2] if options.has("-t --track") else revision)
        )


def restore(git: Git) -> None:
    options = Options(git.call.arguments, "-s --source")
    staged = options.has("-S --staged")
    if (options.has("-W --worktree") or not staged) and not options.has(
        "--ours --theirs -p --patch"
    ):
        _restore(git, options.operands, options.value("-s --source") or ("HEAD" if staged else ""))


def reset(git: Git) -> None:
    options = Options(git.call.arguments)
    forced = git.subcommand == "checkout-index" and options.has("-f --force")
    if options.has("--hard") or (options.has("--reset") and options.has("-u")):
        _discard_all(git)
    elif forced:
        _restore(git, [":/"] if options.has("-a --all") else options.operands, "")


def clean(git: Git) -> None:
    options, repository = Options(git.call.arguments, "-e --exclude"), git.repository
    forced = options.has("-f --force") or git.config("clean.requireForce") == "false"
    if options.has("-n --dry-run -i --interactive") or not forced:
        return

    def chosen(paths: Iterable[str]) -> list[str]:
        found = _selected(git, paths, options.operands or ["."])
        kept = [pattern for pattern in options.values("-e --exclude") if not options.has("-X")]
        if not (options.has("-d") or options.operands):  # It stays out of untracked folders.
            folders = repository.listed("--others", "--directory")
            found = [
                p
                for p in found
                if not os.path.isdir(p) and not any(p != f and is_within(p, f) for f in folders)
            ]
        return [path for path in found if not matches(path, repository.checkout, kept)]

    if not options.has("-X"):
        unsaved = repository.unsaved(repository.saved)
        untracked = (path for path, status in unsaved.items() if status == "??")
        git.call.emit(Discard(repository, chosen(untracked), untracked=True))
    if options.has("-x -X"):
        ignored = repository.listed("--others", "--ignored", "--exclude-standard", "--directory")
        for path in chosen(ignored):
            git.call.delete(Matched(path), recursive=True)


def stash(git: Git) -> None:
    options, repository = Options(git.call.arguments, "-m --message"), git.repository
    verb = "push" if options.before_dashes == 0 else [*options.operands, "push"][0]
    if git.subcommand != "stash":
        names_stash = any("stash" in word for word in options.operands)
        expires = (
            verb == "expire" and (names_stash or options.has("--all")) and options.has("--expire")
        )
        if not (expires or (names_stash and (verb == "delete" or options.has("-d")))):
            return
        verb = "clear"
    if verb == "save" or (verb == "push" and len(options.operands) <= (options.before_dashes != 0)):
        repository.stashes_made += 1
        everything = options.has("-u --include-untracked -a --all")
        repository.saved |= {"tracked", "untracked"} if everything else {"tracked"}
    elif verb in ("pop", "apply"):
        repository.saved.clear()
        repository.stash_applied = verb == "apply"
    elif verb == "clear" or (verb == "drop" and not repository.stash_applied):
        has_new_stash = repository.stashes_made and repository.changes()
        if has_new_stash or repository.ask("stash", "list"):
            git.call.emit(DropStash(repository))


def add(git: Git) -> None:
    options, repository = Options(git.call.arguments), git.repository
    if options.has("-n --dry-run"):
        return
    words = options.operands or ([":/"] if options.has("-A --all -u --update") else [])
    wanted, excluded = _pathspec(git, words)
    git.call.world.effects += (Read(path, "stage") for path in wanted if os.path.isfile(path))
    if all(map(os.path.isfile, wanted)):
        return
    if options.has("-f --force"):
        git.call.world.effects += (ReadFolder(path, "stage", excluded) for path in wanted)
    only_tracked = options.has("-u --update")
    for path, status in repository.changes().items():
        if (
            "D" not in status
            and not (only_tracked and status == "??")
            and in_pathspec(path, wanted, excluded)
        ):
            git.call.emit(Read(path, "stage"))
    repository.staged_all |= repository.checkout in wanted and not only_tracked and not excluded


def remove(git: Git) -> None:
    from .files import copy

    options = Options(git.call.arguments)
    if options.has("-n --dry-run --cached"):
        return
    if git.subcommand == "mv":
        git.call.program = "mv"
        copy(git.call)
        return
    for path in _selected(git, git.repository.listed(), options.operands):
        is_named = any(path == git.call.path(word) for word in options.operands)
        # Without force, git itself refuses to remove changed files.
        git.call.delete(path if is_named or not options.has("-f --force") else Matched(path))


def worktree(git: Git) -> None:
    options = Options(git.call.arguments, "-b -B --reason")
    verb, folder, start = [*options.operands, "", "", ""][:3]
    folder = os.path.realpath(git.call.path(folder))
    if verb == "add":
        made = git.call.world.repositories[folder] = Repository(folder)
        made.common = git.repository.common
        named = options.value("-b -B") or start or os.path.basename(folder)
        made.branch = None if options.has("--detach -d") else git.branch_named(named)
    elif verb == "remove" and options.has("-f --force"):
        removed = repository_at(folder, git.call.world)
        if removed.checkout == folder:
            git.call.emit(Discard(removed, list(removed.unsaved(removed.saved))))


def _restore(git: Git, words: list[str], source: str) -> None:
    """From the index, only changes that are not staged are lost."""
    repository = git.repository
    git.call.world.effects += (
        Restore(repository, path, source) for path in _pathspec(git, words)[0]
    )
    lost = (
        path
        for path, status in repository.unsaved(repository.saved).items()
        if status != "??" and (source or status[1] != " ")
    )
    git.call.emit(Discard(repository, _selected(git, lost, words)))


def _discard_all(git: Git) -> None:
    _restore(git, [":/"], "HEAD")


def _is_path(git: Git, word: str) -> bool:
    looks_like_one = os.path.lexists(git.call.path(word)) or "*" in word or word.startswith(":")
    return looks_like_one and not git.repository.knows_branch(word)


def _selected(git: Git, paths: Iterable[str], words: list[str]) -> list[str]:
    wanted, excluded = _pathspec(git, words)
    return [path for path in paths if in_pathspec(path, wanted, excluded)]


def _pathspec(git: Git, words: list[str]) -> tuple[list[str], list[str]]:
    wanted: list[str] = []
    excluded: list[str] = []
    for word in words:
        mark = next(
            (m for m in (":!", ":^", ":(exclude)", ":/", ":(top)") if word.startswith(m)), ""
        )
        from_top = mark in (":/", ":(top)")
        start = git.repository.checkout if from_top else os.path.realpath(git.call.scope.folder)
        path = os.path.normpath(os.path.join(start, word[len(mark) :].replace("\0", "")))
        (wanted if from_top or not mark else excluded).append(path)
    return wanted or [git.repository.checkout] * bool(excluded), excluded
