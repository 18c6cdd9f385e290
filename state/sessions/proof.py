"""What a session's record holds of its checks."""

from dataclasses import dataclass, field
from typing import Literal

# How a task's check went before the work. `extended`: it passed, but not with the task's tests.
Baseline = Literal["failed", "passed", "extended"]
DoubtKind = Literal[
    "passed_before",
    "not_tried",
    "no_change",
    "check_changed",
    "tests_weakened",
    "ignored_files",
    "protect_bypassed",
    "variable_set",
    "other_worktree",
    "not_compared",
]


@dataclass(repr=False)
class Doubt:
    kind: DoubtKind
    detail: str
    file: str | None = None  # From the root of the checkout.
    line: int | None = None
    from_final_pass: bool = False  # The next pass finds it again, or drops it.
    removed: bool = False  # The line is one of the file as it was.

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.detail}" if place else self.detail


@dataclass(eq=False, repr=False)
class FinalPass:
    """The checks that have passed so far, and the files that they passed on."""

    fingerprint: str
    passed: list[str]
    finished: bool = False
    ignored: str | None = None  # A digest of the ignored files, for going on after a cut.
    tree: str | None = None  # The checkpoint at its end.
    checkout: str | None = None  # Where it ran, if not in the project's root.
    changed_since: list[str] = field(default_factory=list)  # By a worker, which voids it.
