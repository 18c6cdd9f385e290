"""Work reaches a protected branch only through a person, and history is never overwritten."""

from __future__ import annotations

from ..effects.kinds import Commit, Effect, Push, SkipHooks
from ..effects.paths import wildcard
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...state.config.settings import Policy
    from ..effects.repository import Repository

_REVIEWED = "Only reviewed work goes there."
_NO_FORCE = (
    "Do not try another spelling. Add a commit on top, or push to a new branch, and tell the user "
    "that a force push was needed."
)
# Each rule: why the call is refused, and what to do instead.
_RULES = {
    "commit": (_REVIEWED, "Make a work branch first, with `git switch -c work/NAME`."),
    "merge": (_REVIEWED, "To catch up, use `git pull --ff-only`. For more, make a work branch."),
    "push": (_REVIEWED, "Push a work branch for review: `git push origin HEAD:work/NAME`."),
    "force-push": ("It overwrites commits on the remote.", _NO_FORCE),
    "no-verify": ("They are the team's checks.", "Fix what they report, and do not skip them."),
}


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    return (Finding(rule, what, *_RULES[rule]) for rule, what in _breaches(effect, context))


def _breaches(effect: Effect, context: Context) -> Iterator[tuple[str, str]]:
    match effect:
        case Commit() if not context.is_scratch(effect.repository) and not effect.first:
            if is_protected(effect.branch, effect.repository, context.policy):
                rule = "merge" if effect.command in ("pull", "merge", "rebase") else "commit"
                yield rule, f"`git {effect.command}` on the protected branch {effect.branch}"
        case Push() if not (context.is_scratch(effect.repository) and _stays_local(effect)):
            if effect.force:
                yield "force-push", "a force push"
            elif effect.branch and is_protected(effect.branch, effect.repository, context.policy):
                yield "push", f"a push that changes the protected branch {effect.branch}"
        case SkipHooks() if not context.is_scratch(effect.repository):
            yield "no-verify", "skipping git's hooks"


def is_protected(branch: str, repository: Repository, policy: Policy) -> bool:
    patterns = policy.option("git", "protected")
    if patterns is None:
        patterns = ["main", "master", *repository.default_branches()]
    return any(wildcard(branch, each) for each in patterns) and not any(
        wildcard(branch, each) for each in policy.items("git", "allow")
    )


def _stays_local(push: Push) -> bool:
    """A clone in the temp folder is scratch, but the server that it came from is not."""
    repository, remote = push.repository, push.remote
    url = repository.remotes.get(remote) or repository.config(f"remote.{remote}.url") or remote
    return ":" not in url or url.startswith("file:")
