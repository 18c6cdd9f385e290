"""git: its own options and aliases, and which subcommand goes to which handler."""

from __future__ import annotations

import os

from ...effects import UNKNOWN
from ..options import Options
from ..repository import Repository, repository_at
from ..scope import UNSET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

_HANDLERS = {
    "git_history.commit": "commit",
    "git_history.combine": "merge cherry-pick revert am rebase",
    "git_history.pull": "pull",
    "git_history.push": "push",
    "git_history.create": "init clone",
    "git_history.branch": "branch",
    "git_history.remote": "remote",
    "git_files.checkout": "checkout switch",
    "git_files.restore": "restore",
    "git_files.reset": "reset read-tree checkout-index",
    "git_files.clean": "clean",
    "git_files.stash": "stash reflog update-ref",
    "git_files.add": "add stage",
    "git_files.remove": "rm mv",
    "git_files.worktree": "worktree",
}
_BY_NAME = {name: handler for handler, names in _HANDLERS.items() for name in names.split()}
_SHOWING = ("show", "diff", "log", "blame", "annotate", "cat-file", "whatchanged")
_NAMES_ONLY = "--stat --name-only --name-status --numstat --shortstat --quiet -s --no-patch -e -t"
_BUILT_IN = (
    "status fetch tag config describe ls-files ls-tree ls-remote check-ignore rev-list shortlog "
    "merge-base for-each-ref show-ref submodule bisect notes gc fsck help version format-patch"
)


class Git:
    """One git command. `settings` are those given with `-c`."""

    def __init__(self, call: Call, subcommand: str, settings: dict[str, str]) -> None:
        self.call = call
        self.subcommand = subcommand
        self.settings = settings
        self.repository: Repository = repository_at(call.scope.folder, call.world)

    def config(self, key: str) -> str:
        return self.settings.get(key.lower()) or self.repository.config(key)

    def branch_named(self, word: str) -> str | None:
        if word in ("-", "@{-1}"):
            earlier = ("rev-parse", "--abbrev-ref", "@{-1}")
            return self.repository.previous or self.repository.ask(*earlier).strip() or None
        if word in ("HEAD", "@"):
            return self.repository.branch
        return None if UNKNOWN in word or UNSET in word else word.removeprefix("refs/heads/")


def git(call: Call) -> Output:
    valued = "-C -c --git-dir --work-tree --namespace --config-env"
    options = Options(call.arguments, valued, in_order=True)
    for folder in options.values("-C"):
        call.enter(folder)
    git_dir = options.value("--git-dir") or "".join(call.scope.variables.get("GIT_DIR", []))
    call.enter(os.path.join(git_dir, "..") if git_dir else options.value("--work-tree"))
    if not options.operands or options.operands[1:2] in (["--help"], ["-h"]):
        return None
    name, *call.arguments = options.operands
    pairs = (setting.partition("=") for setting in options.values("-c"))
    settings = {key.lower(): value for key, _, value in pairs}
    if name in _SHOWING:
        return _show(call, name)
    if name in _BUILT_IN.split():
        return _inner_command(call, name)
    command = Git(call, name, settings)
    if name in _BY_NAME:
        module, function = _BY_NAME[name].split(".")
        return getattr(__import__(module, globals(), None, [function], 1), function)(command)
    return _other(command)


def _other(command: Git) -> Output:
    call, name = command.call, command.subcommand
    if name == "grep":
        from .search import git_grep

        return git_grep(call)
    if name == "apply":
        from .files import patch

        return None if Options(call.arguments).has("--check --stat") else patch(call)
    if name in ("rev-parse", "symbolic-ref"):
        if "--show-toplevel" in call.arguments:
            return command.repository.checkout
        as_name = name == "symbolic-ref" or "--abbrev-ref" in call.arguments
        return command.repository.branch if as_name and "HEAD" in call.arguments else None
    alias = command.config(f"alias.{name}")
    if alias.startswith("!"):
        return call.run_shell(f'{alias[1:]} "$@"', ["git", *call.arguments])
    return (
        call.run(["git", *alias.split(), *call.arguments])
        if alias.split()[:1] not in ([], [name])
        else None
    )


def _show(call: Call, name: str) -> None:
    options = Options(call.arguments, "-S -G -L --grep --author --format --pretty -n --output")
    for word in options.values("--output"):
        call.write(word)
    if options.has(_NAMES_ONLY) or (name == "log" and not options.has("-p -u --patch")):
        return
    for word in options.operands:
        if not word.startswith((":!", ":^", ":(")):
            call.read(word.rpartition(":")[2])


def _inner_command(call: Call, name: str) -> Output:
    words = Options(call.arguments, in_order=True).operands
    if (name, words[:1]) in (("submodule", ["foreach"]), ("bisect", ["run"])):
        call.enter(UNKNOWN if name == "submodule" else None)
        call.run_shell(" ".join(word for word in words[1:] if word != "--recursive"))
    if name != "ls-files":
        return None
    known = ("-o", "--others", "-i", "--ignored", "--exclude-standard", "-m", "--modified", "-c")
    flags = [name for name, _ in Options(call.arguments).given if name in known]

    def listing() -> str:
        from ..repository import in_pathspec

        wanted = [call.path(word) for word in Options(call.arguments).operands or ["."]]
        files = repository_at(call.scope.folder, call.world).listed(*flags)
        return "\n".join(path for path in files if in_pathspec(path, wanted, []))

    return listing
