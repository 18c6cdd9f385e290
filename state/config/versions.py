"""Whether a request for a package would install a version in a banned range."""

from __future__ import annotations

import re

# Four numbers, then -1 for "the last version below these".
Version = tuple[int, ...]
_NEWEST: Version = (10**12,)
_CLAUSE = r"([<>=!~^]*)\s*v?([0-9]{1,10}(?:\.[0-9]{1,10})*)(\.[xX*])?[\w.+*-]*"


def installs_one_of(banned: str, request: str, ecosystem: str) -> bool:
    """A package manager takes the newest version that a request allows, so that one is judged."""
    newest = max(_newest(choice, ecosystem) for choice in request.split("||"))
    return any(
        all(_holds(sign, numbers, newest) for sign, numbers, _ in _clauses(choice))
        for choice in banned.split("||")
    )


def _clauses(text: str) -> list[tuple[str, list[int], bool]]:
    """Each comparison's sign, its numbers, and whether a wildcard follows them."""
    text = re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", text)
    return [
        (sign, [int(number) for number in numbers.split(".")[:4]], bool(wildcard))
        for sign, numbers, wildcard in re.findall(_CLAUSE, text)
    ]


def _newest(request: str, ecosystem: str) -> Version:
    request = request.partition(";")[0]  # Python's markers hold versions of other things.
    if not re.match(r"[\s(@]*[<>=!~^]*\s*v?[0-9]", request):
        return _NEWEST  # A tag, an address, or nothing.
    limits: list[Version] = [_NEWEST]
    for sign, numbers, wildcard in _clauses(request):
        if not sign and ecosystem == "cargo" and not wildcard:
            sign = "^"
        if sign in ("==", "===") and not wildcard:
            limits.append(_first(numbers))
        elif sign == "<":
            limits.append(_below(numbers))
        elif not sign.startswith((">", "!")):
            limits.append(_last(_fixed_part(sign, numbers)))
    return min(limits)


def _holds(sign: str, numbers: list[int], version: Version) -> bool:
    first, last = _first(numbers), _last(_fixed_part(sign, numbers))
    comparisons = {
        "<": version < first,
        "<=": version <= last,
        ">": version > last,
        ">=": version >= first,
        "!=": not first <= version <= last,
    }
    return comparisons.get(sign, first <= version <= last)


def _fixed_part(sign: str, numbers: list[int]) -> list[int]:
    """`^1.2.3` keeps 1, `^0.2.3` keeps 0.2, `~1.2.3` keeps 1.2, and `~=1.2` keeps 1."""
    if sign == "^":
        return numbers[: next((i + 1 for i, number in enumerate(numbers) if number), len(numbers))]
    if sign == "~=":
        return numbers[:-1] or numbers
    return numbers[:2] if sign == "~" else numbers


def _first(numbers: list[int]) -> Version:
    return (*numbers, 0, 0, 0, 0)[:5]


def _below(numbers: list[int]) -> Version:
    return (*_first(numbers)[:4], -1)


def _last(numbers: list[int]) -> Version:
    """The last version that starts with these numbers."""
    return _below([*numbers[:-1], numbers[-1] + 1])
