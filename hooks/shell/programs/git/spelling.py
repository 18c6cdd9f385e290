"""Git's other ways to say the same: shortened options, and paths listed in a file."""

from __future__ import annotations

from .....state.config.secret_files import start_of
from ....effects.paths import UNKNOWN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...call import Call

# The long options that matter to a handler. Git refuses a start that several options share, so
# the others need not be known.
_LONG_OPTIONS = {
    "add": "all dry-run force update",
    "am": "abort no-verify",
    "branch": "delete force list move show-current",
    "checkout": "detach force merge orphan ours patch theirs track",
    "clean": "dry-run exclude force interactive",
    "commit": "all dry-run file message no-verify",
    "merge": "abort ff-only no-commit no-ff no-verify squash",
    "pull": "dry-run ff-only no-commit no-ff no-verify squash",
    "push": "all delete dry-run force force-with-lease mirror no-verify prune tags",
    "rebase": "abort exec no-verify",
    "reset": "hard",
    "restore": "merge ours patch source staged theirs worktree",
    "rm": "cached dry-run force",
    "stash": "all include-untracked message",
    "switch": "create detach discard-changes force force-create orphan track",
    "worktree": "detach force",
}
_TAKE_TEXT = ("-m", "-am", "--message", "-F", "-e", "--exclude", "-b", "-c", "-o")


def asks_for_help(arguments: list[str]) -> bool:
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    pairs = zip(["", *options], options, strict=False)
    return any(word in ("--help", "-h") and before not in _TAKE_TEXT for before, word in pairs)


def spelled_out(call: Call, subcommand: str) -> list[str]:
    names = f"{_LONG_OPTIONS.get(subcommand, '')} pathspec-from-file".split()
    known = [f"--{name}" for name in names]
    spelled: list[str] = []
    listed: list[str] = []
    words = iter(call.arguments)
    for word in words:
        start, equals, value = word.partition("=")
        meant = [name for name in known if len(start) > 2 and name.startswith(start)]
        if word == "--":
            spelled += (word, *words)
        elif start in known[:-1] or not meant or "".join(spelled[-1:]) in _TAKE_TEXT:
            spelled.append(word)
        elif meant[0] == "--pathspec-from-file":
            listed = _paths_in(call, value if equals else next(words, ""))
        else:
            spelled.append(meant[0] + equals + value)
    return [*spelled, *["--"] * ("--" not in spelled), *listed] if listed else spelled


def _paths_in(call: Call, word: str) -> list[str]:
    """A list that cannot be known may name any file."""
    text = call.input if word == "-" else call.scope.content(word)
    if files := call.world.stood_for(text, "file"):
        text = b"\n".join(map(start_of, files)).decode(errors="replace")
    if not text or UNKNOWN in text:
        return [":/"]
    return [line.strip('"') for line in text.replace("\0", "\n").splitlines() if line]
