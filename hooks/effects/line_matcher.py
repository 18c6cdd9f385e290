"""A search's patterns, as far as Python's regular expressions can stand in for them."""

from __future__ import annotations

import re

from ...state.config.patterns import POSIX_CLASSES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Syntax = Literal["basic", "extended", "fixed"]

_SECONDS_TO_MATCH = 0.3


class Matcher:
    def __init__(self, patterns: list[str], syntax: Syntax = "extended") -> None:
        self.patterns = [line for pattern in patterns for line in pattern.split("\n")]
        self.syntax: Syntax = syntax
        self.ignore_case = self.invert = False
        self.whole: Literal["word", "line"] | None = None

    def selected(self, lines: list[str]) -> list[str]:
        """A pattern that backtracks without end is given up on, and taken to match."""
        import signal

        def give_up(*_: object) -> None:
            raise TimeoutError

        can_time = hasattr(signal, "setitimer")
        before = signal.signal(signal.SIGVTALRM, give_up) if can_time else None
        try:
            if can_time:
                signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_TO_MATCH)
            compiled = [self._compiled(pattern) for pattern in self.patterns]
            return [line for line in lines if any(c.search(line) for c in compiled) != self.invert]
        except TimeoutError:
            return lines
        finally:
            if can_time:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                signal.signal(signal.SIGVTALRM, before)

    def _compiled(self, pattern: str) -> re.Pattern[str]:
        import warnings

        frame = {"word": r"(?<!\w)(?:{})(?!\w)", "line": "^(?:{})$", None: "{}"}[self.whole]
        flags = re.IGNORECASE if self.ignore_case else 0
        try:
            with warnings.catch_warnings(action="ignore"):
                return re.compile(frame.format(self._translated(pattern)), flags)
        except (re.error, RecursionError, OverflowError):
            return re.compile(re.escape(pattern), flags)

    def _translated(self, pattern: str) -> str:
        if self.syntax == "fixed":
            return re.escape(pattern)
        pattern = re.sub(r"\[:(\w+):\]", lambda found: POSIX_CLASSES.get(found[1], r"\w"), pattern)
        return re.sub(r"\[\^?\]?[^\]]*\]|\\.|[(){}|+?]", self._token, pattern)

    def _token(self, found: re.Match[str]) -> str:
        token = found[0]
        if token in (r"\<", r"\>", r"\K"):
            return "" if token == r"\K" else r"\b"
        if self.syntax == "basic" and token[-1] in "(){}|+?":
            # In a basic expression the backslash means the opposite.
            return token[1] if len(token) == 2 else f"\\{token}"
        return token
