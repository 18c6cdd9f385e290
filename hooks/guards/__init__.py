"""Effects to a verdict. A guard is a module with `judge(effect, context)`, listed in GUARDS."""

from __future__ import annotations

from ...state.config.settings import MODES
from ..effects import kinds
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_CHANGES = (kinds.Write, kinds.Delete)
_GIT_LOSSES = (kinds.Discard, kinds.DropStash, kinds.MoveBranch, kinds.RewriteHistory)
# Each guard's name in the config, its module, and the effects that it judges. A guard is imported
# only when a call has one of those.
GUARDS: dict[str, tuple[str, tuple[type[kinds.Effect], ...]]] = {
    "self": ("own_files", (*_CHANGES, kinds.Run, kinds.ChangeMode, kinds.GitEffect)),
    "secrets": (
        "secrets",
        (
            *_CHANGES,
            kinds.Read,
            kinds.ReadFolder,
            kinds.SearchFolder,
            kinds.Discard,
            kinds.ShowCredential,
        ),
    ),
    "git": ("git", (kinds.Commit, kinds.Push, kinds.SkipHooks)),
    "packages": ("packages", (kinds.Install, kinds.InstallList, kinds.Write)),
    "destructive": ("destructive", (*_CHANGES, kinds.ChangeMode, *_GIT_LOSSES)),
    "rules": ("rules", (kinds.Run,)),
    "outside": ("outside", (kinds.Outside,)),
    "questions": ("questions", (kinds.Question,)),
}
MOST_FINDINGS = 20


def findings_of(found: list[kinds.Effect], context: Context) -> list[Finding]:
    """The first of each rule, strictest first."""
    by_rule: dict[tuple[str, str, str], Finding] = {}
    for guard, (module_name, judged_kinds) in GUARDS.items():
        judged = [effect for effect in found if isinstance(effect, judged_kinds)]
        if judged and (guard == "rules" or context.mode(guard) != "off"):
            for finding in _judged(module_name, judged, context):
                finding.guard = guard
                finding.mode = context.mode_of(finding)
                if finding.mode != "off":
                    by_rule.setdefault((guard, finding.rule, finding.mode), finding)
    return sorted(by_rule.values(), key=lambda each: MODES.index(each.mode or "off"))


def _judged(module_name: str, judged: list[kinds.Effect], context: Context) -> Iterator[Finding]:
    judge = __import__(module_name, globals(), None, ["judge"], 1).judge
    count = 0
    for effect in judged:
        context.world.spend(0)
        for finding in judge(effect, context):
            finding.source, count = effect.source, count + 1
            finding.is_for_workers |= effect.is_indirect
            yield finding
            if count == MOST_FINDINGS:
                return
