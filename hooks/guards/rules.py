"""The user's own rules. One matches a program, its subcommand, and other words in any order."""

from __future__ import annotations

import os

from ..effects.kinds import Effect, Run
from ..effects.paths import wildcard
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    if not isinstance(effect, Run):
        return
    for rule in context.policy.items("rules", "list"):
        is_excepted = any(matches_command(each, effect) for each in rule.get("allow", []))
        if matches_command(rule["command"], effect) and not is_excepted:
            command = " ".join(rule["command"])
            why = rule.get("why", "A rule in .agentguard.yaml forbids it.")
            instead = rule.get("instead", "Do the task without it, or leave this step to the user.")
            finding = Finding(command, f"`{command}`", why, instead)
            finding.mode = rule.get("mode")
            yield finding


def matches_command(pattern: list[str], run: Run) -> bool:
    program, words = os.path.basename(pattern[0]).lower(), pattern[1:]
    if not (wildcard(run.program, program) or run.program == program.rstrip("0123456789.")):
        # The script of `python manage.py flush` can also be run by itself.
        names_script = words[:1] and words[0].endswith((".py", ".js", ".rb", ".sh", ".php"))
        return bool(names_script) and matches_command(words, run)
    given = {piece for word in run.arguments for piece in (word.removeprefix("./"), *_pieces(word))}

    def is_given(word: str) -> bool:
        return any(wildcard(each, word) for each in given)

    has_words = all(is_given(word) or all(map(is_given, _pieces(word))) for word in words)
    return has_words and (not words or _may_be_subcommand(words[0], run.arguments))


def _may_be_subcommand(word: str, arguments: list[str]) -> bool:
    """`git stash push` is no `git push`. What follows an option may be its value, or may not."""
    if not (word[:1].isalpha() and word.replace("-", "").replace(":", "").isalnum()):
        return True
    for before, each in zip(["", *arguments], arguments, strict=False):
        may_be_value = before.startswith("-") and "=" not in before
        if each == word or not (each.startswith(("-", "+")) or may_be_value):
            return each == word
    return False


def _pieces(word: str) -> list[str]:
    """`--name=value` is also `--name value`, and `-rf` is also `-r -f`."""
    if word.startswith("-") and "=" in word:
        return word.split("=", 1)
    is_cluster = word[:1] == "-" and word[1:].isalpha() and len(word) <= 5
    return [f"-{letter}" for letter in word[1:]] if is_cluster else [word.removeprefix("./")]
