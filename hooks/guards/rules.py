"""The user's own rules. One matches a program and its words, in any order."""

from __future__ import annotations

import os

from ..effects import Effect, Run
from ..paths import wildcard
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    if not isinstance(effect, Run):
        return
    for rule in context.policy.items("rules", "list"):
        if _matches(rule["command"], effect) and not any(
            _matches(each, effect) for each in rule.get("allow", [])
        ):
            command = " ".join(rule["command"])
            why = rule.get("why", "A rule in .agentguard.yaml forbids it.")
            instead = rule.get("instead", "Do the task without it, or leave this step to the user.")
            yield Finding(command, f"`{command}`", why, instead, rule.get("mode", ""))


def _matches(pattern: list[str], run: Run) -> bool:
    program = os.path.basename(pattern[0])
    if not (wildcard(run.program, program) or run.program == program.rstrip("0123456789.")):
        return False
    given = {*run.arguments, *(piece for word in run.arguments for piece in _pieces(word))}

    def is_given(word: str) -> bool:
        return any(wildcard(each, word) for each in given)

    return all(is_given(word) or all(map(is_given, _pieces(word))) for word in pattern[1:])


def _pieces(word: str) -> list[str]:
    """`--name=value` is also `--name value`, and `-rf` is also `-r -f`."""
    if word.startswith("-") and "=" in word:
        return word.split("=", 1)
    is_cluster = word[:1] == "-" and word[1:].isalpha() and len(word) <= 5
    return [f"-{letter}" for letter in word[1:]] if is_cluster else [word]
