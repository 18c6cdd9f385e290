"""Matches a command's arguments with a row of the table, without knowing its program's options."""

from __future__ import annotations

from ....effects.paths import wildcard

_ONLY_SHOWS = "--help|--dry-run|--dryrun|--dryRun|--what-if|--pretend|--generate-cli-skeleton"
_MOST_OPERANDS = 40


class Arguments:
    """A word that follows an option may be its value or an operand. Both readings are tried."""

    def __init__(self, words: list[str]) -> None:
        self.options: list[tuple[str, str]] = []  # Without dashes, and with what may be the value.
        self.operands: list[tuple[str, bool]] = []  # With whether it may be an option's value.
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            if word == "--" or word.startswith("+"):  # `cargo +stable publish`
                continue
            if word.startswith("-"):
                self._add_option(word, "" if after.startswith("-") else after)
            else:
                may_be_value = before.startswith("-") and "=" not in before
                self.operands.append((word.removesuffix(","), may_be_value))  # `mix do a, b`
        # `-h` with a word after it names a host.
        self._asks_for_help = words[-1:] in (["-h"], ["help"]) or words[:1] == ["help"]

    @property
    def only_shows(self) -> bool:
        is_switched_off = self.has(f"{_ONLY_SHOWS}=false|none")
        return self._asks_for_help or (self.has(_ONLY_SHOWS) and not is_switched_off)

    def has(self, option: str) -> bool:
        """As a row writes it: `-o|--output=yaml|json`."""
        names, _, wanted = option.partition("=")
        return any(_is_one_of(value, wanted or "*") for value in self.values(names))

    def values(self, names: str) -> list[str]:
        wanted = "|".join(name.lstrip("-") for name in names.split("|"))
        return [value for name, value in self.options if _is_one_of(name, wanted)]

    def matched(self, row: str) -> list[str] | None:
        """The words that the row asks for, as they were given, if it matches."""
        terms = row.split()
        if any(self._holds(term[1:]) for term in terms if term[0] == "!"):
            return None
        options = [term for term in terms if term[0] == "-"]
        if not all(map(self.has, options)):
            return None
        words = _in_order([t for t in terms if t[0] not in "!-"], self.operands[:_MOST_OPERANDS])
        given = (next(filter(self.has, each.partition("=")[0].split("|"))) for each in options)
        return None if words is None else [*words, *given]

    def _holds(self, term: str) -> bool:
        if term[0] == "-":
            return self.has(term)
        return any(_is_one_of(word, term) for word, _ in self.operands)

    def _add_option(self, word: str, following: str) -> None:
        name, equals, value = word.lstrip("-").partition("=")
        self.options.append((name, value if equals else following))
        if word[:2] != "--" and len(name) > 1:
            self.options.append((name[0], word[2:]))  # `-oyaml`
            if len(name) <= 4:  # `-fv`
                self.options += ((letter, following) for letter in name[1:])


def _in_order(terms: list[str], operands: list[tuple[str, bool]]) -> list[str] | None:
    if not terms:
        return []
    if terms[0] == "$":
        return [] if all(may_be_value for _, may_be_value in operands) else None
    for index, (word, may_be_value) in enumerate([*operands, ("", False)]):
        if terms[0] == "...":
            if (rest := _in_order(terms[1:], operands[index:])) is not None:
                return rest
            continue
        fits = word and _is_one_of(word, terms[0])
        if fits and (rest := _in_order(terms[1:], operands[index + 1 :])) is not None:
            return [word, *rest]
        if not may_be_value:
            break
    return None


def _is_one_of(word: str, choices: str) -> bool:
    return any(each == "*" or wildcard(word, each) for each in choices.split("|"))
