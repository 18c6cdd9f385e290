"""git: its own options and aliases, and which subcommand goes to which handler."""

from __future__ import annotations

import os

from ...effects.kinds import UNKNOWN
from ..options import Options
from ..repository import Repository, repository_at
from ..scope import UNSET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..pathspec import Pathspec
    from ..scope import Output

_HANDLERS = {
    "git_history.commit": "commit",
    "git_history.combine": "merge cherry-pick revert am rebase",
    "git_history.pull": "pull",
    "git_history.push": "push",
    "git_history.subtree": "subtree",
    "git_history.create": "init clone",
    "git_history.branch": "branch",
    "git_history.configure": "remote config",
    "git_files.checkout": "checkout switch",
    "git_files.restore": "restore",
    "git_files.reset": "reset read-tree checkout-index",
    "git_files.clean": "clean",
    "git_files.remove": "rm mv",
    "git_files.apply": "apply",
    "git_files.worktree": "worktree",
    "git_saving.add": "add stage",
    "git_saving.stash": "stash",
    "git_saving.forget": "reflog update-ref",
    "git_queries.show": "show diff log blame annotate cat-file whatchanged",
    "git_queries.list_files": "ls-files status",
    "git_queries.name": "rev-parse symbolic-ref",
    "git_queries.run_inside": "submodule bisect",
    "search.git_grep": "grep",
}
_BY_NAME = {name: handler for handler, names in _HANDLERS.items() for name in names.split()}
# No alias can take these names, so git need not be asked.
_HARMLESS = "fetch tag describe ls-tree ls-remote check-ignore rev-list shortlog merge-base help"
_VALUED = "-C -c --git-dir --work-tree --namespace --config-env"


class Git:
    """One git command. `settings` are those given with `-c`."""

    def __init__(self, call: Call, subcommand: str, settings: dict[str, str]) -> None:
        self.call = call
        self.subcommand = subcommand
        self.settings = settings
        self.repository: Repository = repository_at(call.scope.folder, call.world)

    def config(self, key: str) -> str:
        return self.settings.get(key.lower()) or self.repository.config(key)

    def pathspec(self, words: list[str]) -> Pathspec:
        from ..pathspec import Pathspec

        return Pathspec(words, self.call.scope.folder, self.repository.checkout)

    def branch_named(self, word: str) -> str | None:
        if word in ("-", "@{-1}"):
            earlier = ("rev-parse", "--abbrev-ref", "@{-1}")
            return self.repository.previous or self.repository.ask(*earlier).strip() or None
        if word in ("HEAD", "@"):
            return self.repository.branch
        return None if UNKNOWN in word or UNSET in word else word.removeprefix("refs/heads/")


def git(call: Call) -> Output:
    options = Options(call.arguments, _VALUED, in_order=True)
    for folder in options.values("-C"):
        call.enter(folder)
    git_dir = options.value("--git-dir") or "".join(call.scope.variables.get("GIT_DIR", []))
    call.enter(os.path.join(git_dir, "..") if git_dir else options.value("--work-tree"))
    name, *call.arguments = options.operands or ["help"]
    if name in _HARMLESS.split() or call.arguments[:1] in (["--help"], ["-h"]):
        return None
    pairs = (setting.partition("=") for setting in options.values("-c"))
    command = Git(call, name, {key.lower(): value for key, _, value in pairs})
    if name in _BY_NAME:
        module, function = _BY_NAME[name].split(".")
        return getattr(__import__(module, globals(), None, [function], 1), function)(command)
    alias = command.config(f"alias.{name}")
    if alias.startswith("!"):
        return call.run_shell(f'{alias[1:]} "$@"', ["git", *call.arguments])
    is_alias = alias.split()[:1] not in ([], [name])
    return call.run(["git", *alias.split(), *call.arguments]) if is_alias else None


def github(call: Call) -> None:
    from . import unknown

    if call.arguments[:2] == ["pr", "checkout"]:
        repository_at(call.scope.folder, call.world).switch(None)
    unknown(call)
