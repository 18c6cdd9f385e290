"""A program's arguments, sorted into options and operands as getopt would."""

from __future__ import annotations


class Options:
    """`valued` names the options that take a value, as in "-e -f --file"."""

    def __init__(self, arguments: list[str], valued: str = "", in_order: bool = False) -> None:
        """With `in_order`, the first operand ends the options, as it does for a wrapper."""
        self.given: list[tuple[str, str | None]] = []
        self.operands: list[str] = []
        self.before_dashes: int | None = None  # How many operands came before `--`.
        self._valued = valued.split()
        words = iter(arguments)
        for word in words:
            if word == "--":
                self.before_dashes = len(self.operands)
                self.operands += words
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                takes_next = not equals and name in self._valued
                self.given.append((name, next(words, "") if takes_next else value or None))
            elif word.startswith("-") and word != "-":
                if self._short(word):
                    self.given[-1] = (self.given[-1][0], next(words, ""))
            else:
                self.operands += [word, *words] if in_order else [word]

    def has(self, names: str) -> bool:
        wanted = names.split()
        return any(name in wanted for name, _ in self.given)

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted and value is not None]

    def value(self, names: str) -> str | None:
        return [None, *self.values(names)][-1]

    def _short(self, cluster: str) -> bool:
        """True if its last option takes the next word."""
        if cluster in self._valued:
            self.given.append((cluster, None))
            return True
        for index, letter in enumerate(cluster[1:40], 2):
            if f"-{letter}" in self._valued:
                self.given.append((f"-{letter}", cluster[index:]))
                return index == len(cluster)
            self.given.append((f"-{letter}", None))
        return False
