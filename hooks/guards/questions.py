"""Nobody is awake to answer a session's owner."""

from __future__ import annotations

from ..protocol.spelling import agent_command
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..effects.kinds import Effect


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    if context.owned:
        why = "Nobody is there to answer. The question is kept for the morning report."
        instead = (
            "Decide by yourself and note why. If you cannot, go on to the next task with: "
            + agent_command('task block ID --reason "your question"')
        )
        yield Finding("question", "asking the user", why, instead)
