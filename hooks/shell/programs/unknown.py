"""What is assumed of a program that has no handler."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call

# Options after which any program is likely to show or send the file.
_FILE_OPTIONS = ("--file", "--body-file", "--from-file", "--from-env-file", "--input")
_REWRITING = {"--write", "--fix", "--in-place"}


def unknown(call: Call) -> None:
    """A program that we do not know may show any file that it is plainly given, or rewrite it."""
    if _REWRITING.intersection(call.arguments):
        for before, word in zip(["", *call.arguments], call.arguments, strict=False):
            is_operand = before in _REWRITING or not before.startswith("-")
            if is_operand and os.path.isfile(call.path(word)):
                call.write(word)
    for before, word in zip(["", *call.arguments], call.arguments, strict=False):
        option, equals, value = word.partition("=")
        if equals and option in _FILE_OPTIONS:
            call.read(value.rpartition("=")[2], certain=False)
        elif not word.startswith("-") and (not before.startswith("-") or before in _FILE_OPTIONS):
            call.read(word, certain=False)
