"""The git subcommands that only show things: files' content, or names for later commands."""

from __future__ import annotations

import os

from ....effects.paths import UNKNOWN
from ...options import Options
from ...scope import Committed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...scope import Output
    from .command import Git

_VALUED = "-S -G -L --grep --author --format --pretty -n --output"
_NO_CONTENT = "--stat --name-only --name-status --numstat --shortstat --quiet -s --no-patch -e -t"
_LISTINGS = ("-o", "--others", "-i", "--ignored", "--exclude-standard", "-m", "--modified", "-c")


def show(git: Git) -> Output:
    call, options = git.call, Options(git.call.arguments, _VALUED)
    for word in options.values("--output"):
        call.write(word)
    if git.subcommand == "diff" and options.has("--name-only"):
        return lambda: _changed_names(git, options)
    if options.has(_NO_CONTENT) or (git.subcommand == "log" and not options.has("-p -u --patch")):
        return None
    for word in options.operands:
        if options.has("--no-index"):
            call.read_tree(word, "read")
        elif not word.startswith((":!", ":^", ":(")):
            call.read(word.rpartition(":")[2])
    _, colon, name = "".join(options.operands[-1:]).rpartition(":")
    if not colon:
        named = [call.path(word) for word in options.operands if os.path.exists(call.path(word))]
        whole = named[0] if len(named) == 1 else git.repository.checkout
        return Committed(whole, git.repository) if git.subcommand == "diff" else None
    path = call.path(name) if name.startswith("./") else git.repository.path(name)
    return Committed(path, git.repository)


def archive(git: Git) -> Output:
    words = Options(git.call.arguments, "-o --output --format --prefix").operands
    whole = git.call.path(words[1]) if len(words) == 2 else git.repository.checkout
    is_moved = any(word.startswith("--prefix") for word in git.call.arguments)
    return None if is_moved else Committed(whole, git.repository)


def credential(git: Git) -> Output:
    fills = "fill" in git.call.arguments
    return git.call.world.stand_in("credential", "what `git credential` gives") if fills else None


def list_files(git: Git) -> Output:
    options = Options(git.call.arguments)

    def tracked() -> str:
        flags = [name for name, _ in options.given if name in _LISTINGS]
        return "\n".join(_selected(git, git.repository.listed(*flags), options.operands or ["."]))

    def status() -> str:
        lines = (
            f"{code} {_relative(git, path)}" for path, code in git.repository.changes().items()
        )
        return "\n".join(lines)

    if git.subcommand == "ls-files":
        return tracked
    return status if options.has("-s --short --porcelain") else None


def name(git: Git) -> Output:
    arguments = git.call.arguments
    if "--show-toplevel" in arguments:
        return git.repository.checkout
    if "--git-common-dir" in arguments:
        return git.repository.common
    if arguments[:1] == ["--git-path"] and arguments[-1].startswith(("hooks", "config", "info")):
        return os.path.join(git.repository.common, arguments[-1])
    as_name = git.subcommand == "symbolic-ref" or "--abbrev-ref" in arguments
    return git.repository.branch if as_name and "HEAD" in arguments else None


def grep(git: Git) -> Output:
    from ..search import git_grep

    return git_grep(git.call)


def run_inside(git: Git) -> None:
    verb, *words = Options(git.call.arguments, in_order=True).operands or [""]
    if verb in ("foreach", "run"):
        git.call.enter(UNKNOWN if verb == "foreach" else None)
        git.call.run_shell(" ".join(word for word in words if word != "--recursive"))


def _changed_names(git: Git, options: Options) -> str:
    if "U" in options.values("--diff-filter"):
        return ""  # Conflicts, which are nobody's work.
    changed = (path for path, status in git.repository.changes().items() if status != "??")
    words = [
        word for word in options.operands if "*" in word or os.path.exists(git.call.path(word))
    ]
    return "\n".join(_selected(git, changed, words or [":/"]))


def _selected(git: Git, paths: Iterable[str], words: list[str]) -> list[str]:
    pathspec = git.pathspec(words)
    return [_relative(git, path) for path in paths if path in pathspec]


def _relative(git: Git, path: str) -> str:
    return path.removeprefix(git.call.scope.folder + os.sep)
