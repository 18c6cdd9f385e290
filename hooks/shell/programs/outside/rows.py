"""Looks a command up in the table, and gives it the effects of the rows that match."""

from __future__ import annotations

import re

from ....effects.kinds import Configure, Outside
from .table import HARMLESS, KINDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...call import Call

_ADDRESSES = "--endpoint-url|--endpoint|--registry|--repository-url|--publish-url|--source"
_THIS_MACHINE = r"(?:\w+://)?(?:localhost|127\.0\.0\.1|localstack)[:/]"


def follow_rows(call: Call) -> str | None:
    """What it prints, if that is a credential."""
    for kind, what in _looked_up(call.program, call.arguments):
        if kind == "credential":
            return call.world.stand_in("credential", f"what `{what}` gives")
        if kind == "repository":
            call.emit(Configure(call.world.repository_at(call.scope.folder)))
        elif kind == "database":
            from .targets import wipe_by_tool

            wipe_by_tool(call, f"`{what}`")
        elif not (call.scope.elsewhere if kind == "settings" else _is_for_an_emulator(call)):
            call.reach(Outside(kind, f"`{what}`"))
    return None


def _is_for_an_emulator(call: Call) -> bool:
    """A registry or a cloud on this machine is there to be tried out."""
    from .arguments import Arguments

    addresses = Arguments(call.arguments).values(_ADDRESSES)
    if call.program == "aws":
        addresses.append(call.scope.value("AWS_ENDPOINT_URL"))
    elif "push" in call.arguments:
        addresses.append(call.arguments[-1])
    return any(re.match(_THIS_MACHINE, each) for each in addresses)


def _looked_up(program: str, words: list[str]) -> Iterator[tuple[str, str]]:
    """The kind of each row that matches, with the words that make it so."""
    rows = [(kind, row) for kind, table in KINDS.items() for row in _rows_of(program, table)]
    if not rows:
        return
    from .arguments import Arguments

    arguments = Arguments(words)
    if arguments.only_shows and (program != "shutdown" or arguments.has("--help")):
        return
    is_harmless = any(arguments.matched(row) for row in _rows_of(program, HARMLESS))
    for kind, row in rows:
        matched = arguments.matched(row)
        if matched is not None and (kind == "credential" or not is_harmless):
            yield kind, " ".join((program, *matched))


def _rows_of(program: str, table: str) -> Iterator[str]:
    for line in table.splitlines() if program in table else ():
        names, _, rows = line.partition(": ")
        if program in names.split("|"):
            yield from rows.split(", ")
