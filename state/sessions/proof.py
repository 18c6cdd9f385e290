"""What checks and trials have shown. A grade is worked out from these, and is never stored."""

from dataclasses import dataclass
from typing import Literal

DoubtKind = Literal[
    "no_change",
    "check_changed",
    "tests_weakened",
    "tests_failing",
    "check_fails",
    "ignored_files",
    "not_landed",
    "work_gone",
    "protect_bypassed",
    "variable_set",
    "other_worktree",
    "not_compared",
]
# Of a run. `baseline` is before the work, `task` is on a task's work, and `trial` is on a copy.
Role = Literal["baseline", "task", "trial", "final", "other"]


@dataclass(eq=False, repr=False, frozen=True)
class Doubt:
    kind: DoubtKind
    detail: str
    file: str | None = None  # From the root of the checkout.
    line: int | None = None
    removed: bool = False  # The line is one of the file as it was.

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.detail}" if place else self.detail


@dataclass(eq=False, repr=False, frozen=True)
class Proof:
    """What a task's check showed when the task was closed."""

    check: str
    # `needed`: it fails without the work. `red`: it failed before the task, and still does.
    result: Literal["needed", "passed", "red"]
    reason: str | None = None  # Why the work is not shown to be needed.
    by: Literal["given", "own"] = "given"  # `own`: the night wrote the tests that judge it.
    tests: tuple[str, ...] = ()  # Those that went from failing to passing, or that have yet to.


@dataclass(eq=False, repr=False, frozen=True)
class Run:
    """One run of a command."""

    command: str
    exit_code: int | None  # None: it timed out.
    seconds: float
    output: str  # The end of it.
    commit: str | None
    at: float
    tree: str = ""  # The files that it ran on: a checkpoint or, without git, a digest.
    role: Role = "other"
    task: str | None = None
    stamp: str | None = None  # Of the folder, and of those of its files that no tree holds.
    tests_file: str | None = None  # Holds each test's result, if the runner told them.
    no_test_ran: bool = False
    doubt: Doubt | None = None  # What its pass rested on.
    not_copied: str | None = None  # Why a final run could not be made on a clean copy.

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.no_test_ran


@dataclass(eq=False, repr=False)
class Delivery:
    """What the last final pass judged."""

    tree: str
    files: str  # The workspace's files then, with what the user has changed in them since.
    passed: bool = False  # Whether the list's own checks did.
