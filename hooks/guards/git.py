"""Work reaches a protected branch only through a person, and history is never overwritten."""

from __future__ import annotations

from ..effects import Commit, Effect, Push, SkipHooks
from ..paths import wildcard
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...state.policy import Policy
    from ..shell.repository import Repository

_BRANCH_FIRST = "Make a work branch first, with `git switch -c work/NAME`, and go on there."
_CATCH_UP = (
    "To catch up with the remote, use `git pull --ff-only`. For anything else, make a work branch."
)
_NO_FORCE = (
    "Do not try another spelling. Add a commit on top, or push to a new branch, and tell the user "
    "that a force push was needed."
)


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    match effect:
        case Commit() if not context.is_scratch(effect.repository) and not effect.first:
            if is_protected(effect.branch, effect.repository, context.policy):
                what = f"`git {effect.command}` on the protected branch {effect.branch}"
                instead = (
                    _CATCH_UP if effect.command in ("pull", "merge", "rebase") else _BRANCH_FIRST
                )
                yield Finding("commit", what, "Only reviewed work goes there.", instead)
        case Push() if not (context.is_scratch(effect.repository) and _stays_local(effect)):
            if effect.force:
                yield Finding(
                    "force-push", "a force push", "It overwrites commits on the remote.", _NO_FORCE
                )
            elif effect.branch and is_protected(effect.branch, effect.repository, context.policy):
                what = f"a push that changes the protected branch {effect.branch}"
                instead = "Push a work branch, as in `git push origin HEAD:work/NAME`, for review."
                yield Finding("push", what, "Only reviewed work goes there.", instead)
        case SkipHooks() if not context.is_scratch(effect.repository):
            instead = "Fix what the hook reports, and run the command without skipping it."
            yield Finding(
                "no-verify", "skipping git's hooks", "They are the team's checks.", instead
            )


def is_protected(branch: str, repository: Repository, policy: Policy) -> bool:
    patterns = policy.option("git", "protected")
    if patterns is None:
        patterns = ["main", "master", *repository.default_branches()]
    return any(wildcard(branch, each) for each in patterns) and not any(
        wildcard(branch, each) for each in policy.items("git", "allow")
    )


def _stays_local(push: Push) -> bool:
    """A clone in the temp folder is scratch, but the server that it came from is not."""
    repository = push.repository
    url = (
        repository.remotes.get(push.remote)
        or repository.config(f"remote.{push.remote}.url")
        or push.remote
    )
    return ":" not in url or url.startswith("file:")
