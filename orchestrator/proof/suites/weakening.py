"""Which existing tests were skipped or deleted, or assert something else now."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ....state.text import one_line
from ..versions import Finding, Reader, Versions
from .languages import dialect_of, may_hold_tests
from .reading import SETTINGS, Case, Fact, read_cases
from .syntax import Tokens, is_constant, is_literal, is_name

_SNAPSHOT = (
    r"\.(?:snap|ambr|golden|approved\.\w+)$"
    r"|(?:^|/)(?:tests?|testdata)/(?:.*[/._-])?(?:expected|golden)\b"
)
_SKIPPED = {
    "only": "no longer runs, as another test is marked `only`",
    "not collected": "now has a name or place that the runner does not collect",
    "return": "now leaves before its assertions",
    "if": "now runs only under a condition",
}


@dataclass(frozen=True)
class Weakening(Finding):
    test: str = ""


class SuiteChange:
    """The tests of all changed files, compared as a whole, since a test may move between them."""

    def __init__(self, versions: Versions) -> None:
        self.versions = versions
        paths = [path for path in versions.changed if may_hold_tests(path)]
        self.old, self.new = _cases(paths, versions.before), _cases(paths, versions.after)
        self.pairs = _paired(self.old, self.new)
        self.lost: dict[Case, list[Fact]] = {case: case.facts for case in self.old}
        self.gained: dict[Case, list[Fact]] = {case: case.facts for case in self.new}
        for old, new in self.pairs.items():
            self.lost[old], self.gained[new] = self._unmatched(old, new)

    def weakenings(self) -> list[Weakening]:
        found = (each for case in self.old for each in self._of_case(case))
        once = {(each.file, each.line): each for each in reversed([*found, *self._of_snapshots()])}
        return list(reversed(once.values()))

    def added(self) -> list[Case]:
        """The tests that run, and assert something about the code that they did not before."""
        return [
            case
            for case, facts in self.gained.items()
            if (case.is_test or not case.name) and not case.skips
            if any(fact.is_row or not is_constant(fact.said) for fact in facts)
        ]

    def _of_case(self, old: Case) -> Iterator[Weakening]:
        new = self.pairs.get(old)
        lost = [fact for fact in self.lost[old] if not self._lives_on(fact, old, new)]
        subject = _subject(old)
        if new is None:
            was_running = not any(mark in old.skips for mark in (("skip",), ("not collected",)))
            tests = (case for case in self.old if case.is_test and case.path == old.path)
            is_script = not old.name and not any(tests)
            if (old.is_test and was_running and (lost or not old.facts)) or (lost and is_script):
                yield Weakening(
                    old.path, old.line, f"{subject} was deleted.", old.name, removed=True
                )
            return
        if ("skip",) in old.skips:
            return
        for mark, line in new.skips.items():
            if mark not in old.skips and (old.is_test or old.facts):
                how = _SKIPPED.get(mark[-1], "is now skipped, or allowed to fail")
                yield Weakening(new.path, line, f"{subject} {how}.", old.name)
                return
        if old.is_test and not old.facts and len(old.body) > 3 >= len(new.body):
            yield Weakening(new.path, new.line, f"{subject} was emptied.", old.name)
        if stand_in := _new_stand_in(old, new):
            detail = f"{subject} now checks a stand-in for `{stand_in}`, and not the code itself."
            yield Weakening(new.path, new.line, detail, old.name)
        for fact in lost[:1]:
            yield self._of_fact(fact, subject, old, new)

    def _of_fact(self, fact: Fact, subject: str, old: Case, new: Case) -> Weakening:
        rivals = [each for each in self.gained[new] if each.is_row == fact.is_row]
        rival = max(rivals, key=lambda each: _shared(each.traced, fact.traced), default=None)
        lines = (self.versions.before(old.path) or "").split("\n")
        was = one_line(lines[fact.line - 1], 100)
        what = "a case" if fact.is_row else "an assertion"
        if rival is None:
            detail = f"{subject} lost {what}: `{was}`."
        elif rival.conditions > fact.conditions and rival.said == fact.said:
            detail = f"{subject} has {what} that may no longer run or fail: `{was}`."
        else:
            detail = f"{subject} has {what} that changed, or whose values did. It was `{was}`."
        return Weakening(new.path, rival.line if rival else new.line, detail, old.name)

    def _unmatched(self, old: Case, new: Case) -> tuple[list[Fact], list[Fact]]:
        lost, gained = old.facts, list(new.facts)
        for is_same in (_is_same, lambda one, other: self._is_renamed(one, other, old, new)):
            left: list[Fact] = []
            for fact in lost:
                twins = (each for each in gained if each.conditions <= fact.conditions)
                twin = next((each for each in twins if is_same(fact, each)), None)
                gained.remove(twin) if twin else left.append(fact)
            lost = left
        return lost, gained

    def _lives_on(self, fact: Fact, old: Case, new: Case | None) -> bool:
        """Moved to another test or into a helper, or turned into a row of a table."""
        if new and fact.said == ("unless", "err", "!=", "nil"):
            return any(each.said == fact.said for each in new.facts)
        values = [token for token in fact.traced if is_literal(token)]
        for case, facts in self.gained.items():
            is_helper = bool(case.name) and not case.is_test
            if case.skips.keys() - old.skips.keys() or (
                is_helper and not self._is_called(case, new)
            ):
                continue
            for each in facts:
                if each.conditions > fact.conditions:
                    continue
                if each.traced == fact.traced or ((is_helper or not new) and _is_same(fact, each)):
                    return True
                takes_values = each.is_row or each.said[0] in self._helpers
                is_near = case is new or (new is None and case.path == old.path)
                if takes_values and is_near and values and _takes_over(each, fact, values):
                    return True
        return False

    def _is_called(self, helper: Case, caller: Case | None) -> bool:
        return any(helper.name in case.body for case in ([caller] if caller else self.new))

    @cached_property
    def _helpers(self) -> set[str]:
        return {case.name for case in self.new if case.facts and not case.is_test}

    def _is_renamed(self, one: Fact, other: Fact, old: Case, new: Case) -> bool:
        """The same but for a variable of the test, or a name that the code changed too."""
        ours, theirs = _unqualified(one.said, old), _unqualified(other.said, new)
        if len(ours) != len(theirs) or _only_values_differ(one, other):
            return False
        dropped, brought = self._names_in_code
        return all(
            was == now
            or (was in old.variables - new.variables and now in new.variables - old.variables)
            or (is_name(was) and was in dropped and now in brought)
            for was, now in zip(ours, theirs, strict=True)
        )

    @cached_property
    def _names_in_code(self) -> tuple[set[str], set[str]]:
        """The names that a changed source file no longer has, and those that one has newly."""
        dropped: set[str] = set()
        brought: set[str] = set()
        for path in filter(dialect_of, self.versions.changed):
            texts = (read(path) or "" for read in (self.versions.before, self.versions.after))
            pattern = r"\b(?:def|class|function|func|fn) +(\w+)" if may_hold_tests(path) else r"\w+"
            before, after = (set(re.findall(pattern, text)) for text in texts)
            dropped, brought = dropped | (before - after), brought | (after - before)
        return dropped, brought

    def _of_snapshots(self) -> Iterator[Weakening]:
        paths = [path for path in self.versions.changed if re.search(_SNAPSHOT, path)]
        kept = Counter(
            line.strip()
            for path in paths
            for line in (self.versions.after(path) or "").splitlines()
        )
        for path in paths:
            for number, line in enumerate((self.versions.before(path) or "").splitlines(), 1):
                kept[line.strip()] -= 1
                if kept[line.strip()] < 0 and line.strip() and not line.startswith(("// ", "# ")):
                    yield Weakening(
                        path, number, "An expected output that tests compare with was changed."
                    )
                    break


def _cases(paths: list[str], read: Reader) -> list[Case]:
    cases: list[Case] = []
    for path in paths:
        text = read(path)
        if text is not None and (not path.endswith(".rs") or "test" in text):
            with suppress(RecursionError):  # Generated code can nest without end.
                cases += read_cases(path, text)
    return cases


def _paired(old: list[Case], new: list[Case]) -> dict[Case, Case]:
    """By ever looser likeness: the same place, the same name, the same body, the same shape."""
    keys: list[Callable[[Case], Hashable]] = [
        lambda case: (case.path, case.groups, case.name, case.body),
        lambda case: (case.path, case.groups, case.name),
        lambda case: (case.name, case.body, tuple(fact.said for fact in case.facts)),
        lambda case: case.body or case,
        lambda case: (case.path, case.name),
        lambda case: case.name or case,
        lambda case: (case.path, case.facts[0].traced) if case.facts else case,
        lambda case: (case.path, *("" if is_name(word) else word for word in case.body)),
    ]
    pairs: dict[Case, Case] = {}
    for key in keys:
        taken = set(pairs.values())
        free: dict[Hashable, list[Case]] = defaultdict(list)
        for case in new:
            if case not in taken:
                free[case.is_test, key(case)].append(case)
        for case in old:
            if case not in pairs and (alike := free[case.is_test, key(case)]):
                pairs[case] = alike.pop(0)
    return pairs


def _subject(case: Case) -> str:
    kind = "test" if case.is_test else "helper"
    return f"The {kind} `{one_line(case.name, 80)}`" if case.name else "This test file"


def _new_stand_in(old: Case, new: Case) -> str | None:
    """For something imported, whose result the test asserted."""
    for name in sorted(new.stand_ins - old.stand_ins):
        for words in (fact.traced for fact in old.facts):
            owners = (
                words[at - 2]
                for at in range(2, len(words))
                if words[at - 1 : at + 1] == (".", name)
            )
            if name in words and not old.modules.isdisjoint((name, *owners)):
                return name
    return None


def _is_same(one: Fact, other: Fact) -> bool:
    if one.traced in (other.traced, _mirrored(other.traced)):
        return True
    if one.is_row and other.is_row:  # A table may gain a column.
        rest = iter(other.cells)
        is_marked = not {"skip", "skipif", "xfail"}.isdisjoint(set(other.said) - set(one.said))
        return not is_marked and all(cell in rest for cell in one.cells)
    return one.said == other.said and not _only_values_differ(one, other)


def _mirrored(words: Tokens) -> Tokens:
    """`5 == add(2, 3)` for `add(2, 3) == 5`."""
    at = words.index("==") if words.count("==") == 1 else 0
    return (*words[at + 1 :], "==", *words[:at]) if at else words


def _only_values_differ(one: Fact, other: Fact) -> bool:
    """As when `got = add(2, 3)` becomes `got = add(2, 2)` above an assertion that stays."""
    if len(one.traced) != len(other.traced):
        return False
    pairs = enumerate(zip(one.traced, other.traced, strict=True))
    differing = {at: pair for at, pair in pairs if pair[0] != pair[1]}
    are_values = all(is_literal(was) and is_literal(now) for was, now in differing.values())
    return are_values and not all(_is_set_up(one, at) for at in differing)


def _is_set_up(fact: Fact, at: int) -> bool:
    """Whether this literal only sets the scene: a limit, a scratch file, a field not looked at."""
    words, literal = fact.traced, fact.traced[at]
    keys = {
        index + 1: words[index - 1].lstrip('"')
        for index in range(1, len(words))
        if words[index] in ("=", ":")
    }
    asked = {word.lstrip('"') for word in fact.said}
    if literal in fact.said or keys.get(at) in asked:
        return False
    if at in keys:
        return bool(re.fullmatch(SETTINGS, keys[at])) or not asked.isdisjoint(keys.values())
    is_file_name = literal[0] == '"' and re.fullmatch(r"/|(?i:te?mp\w*)", words[at - 1])
    return bool(is_file_name) or literal in ('"localhost', '"127.0.0.1')


def _takes_over(row: Fact, fact: Fact, values: list[str]) -> bool:
    is_of_its_kind = (row.is_row and fact.is_row) or row.said[0] == fact.said[0]
    rest = iter(row.traced)
    return not is_of_its_kind and all(value in rest for value in values)


def _unqualified(words: Tokens, case: Case) -> Tokens:
    """`calc.add(1)` is `add(1)` under another import."""
    kept: list[str] = []
    for at, word in enumerate(words):
        is_module = (
            words[at + 1 : at + 2] in ((".",), ("::",)) and is_name(word) and word in case.modules
        )
        if not is_module and not (word in (".", "::") and at and words[at - 1] in case.modules):
            kept.append(word)
    return tuple(kept)


def _shared(one: Tokens, other: Tokens) -> int:
    return (Counter(one) & Counter(other)).total()
