"""What the analyses work on: the files before and after a stretch of work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

# The text of a file, by its path from the root of the checkout. None if there is none.
Reader = Callable[[str], str | None]


@dataclass
class Versions:
    before: Reader
    after: Reader
    changed: list[str]


@dataclass(frozen=True)
class Finding:
    file: str
    line: int | None
    detail: str
    removed: bool = field(default=False, kw_only=True)  # The line is one of the file as it was.


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, max(offset, 0)) + 1
