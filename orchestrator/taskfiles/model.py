"""What every reader yields, and how it objects."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

MOST_BYTES = 10 * 1024 * 1024
DEEPEST_NESTING = 50
# Ten megabytes of `1,1,1` would take gigabytes once parsed.
MOST_PARTS = 1_000_000

Progress = Literal["open", "done", "left out"]


class Refusal(Exception):
    """Why the file cannot be used. `read_task_file` adds its name."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line


class BadSyntax(Refusal):
    """The text is not YAML or JSON, so it may yet be something else."""


@dataclass
class Item:
    """A task as its file gives it, before ids and needs are checked."""

    title: str
    line: int
    id: str | None = None
    details: str = ""
    verify: str | None = None
    timeout: float | None = None
    needs: dict[str, int] = field(default_factory=dict)  # Each id, with the line that names it.
    progress: Progress = "open"
    rank: float = 0  # Lower is worked sooner. Equals stay in file order.


@dataclass
class Draft:
    items: list[Item]
    goal: str | None = None
    verify: str | None = None
    timeout: float | None = None
    protect: list[str] = field(default_factory=list)
    commit: bool = False
    setup: str | None = None


@dataclass
class Reading:
    """What the user asked for, and what to tell them afterwards."""

    tag: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[tuple[int, str]] = field(default_factory=list)

    def warn(self, line: int, message: str) -> None:
        self.warnings.append((line, message))


def too_deep(line: int) -> Refusal:
    return Refusal(f"nesting goes past the limit of {DEEPEST_NESTING} levels.", line)


def check_shape(depth: int, parts: int, line: int) -> None:
    if depth > DEEPEST_NESTING:
        raise too_deep(line)
    if parts > MOST_PARTS:
        raise Refusal(f"the file goes past the limit of {MOST_PARTS:,} parsed elements.", line)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
