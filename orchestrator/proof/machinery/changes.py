"""Whether what a check runs was changed. Giving it one more test to run is no change."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from ..suites import syntax
from ..suites.languages import dialect_of, may_hold_tests
from ..suites.reading import Case, read_cases
from ..versions import Finding, Versions
from .commands import commands_in, shell_tokens
from .configs import ChangedConfigs
from .patching import new_patches
from .tracing import Part, Trace

_NAMES_A_TEST = r"(?:^|[/._:-])(?:tests?|specs?)(?:[/._:-]|$)"
_CAN_HIDE_FAILURE = r"\|\|?|;|&|!|true|:|exit|return|if|rm|mv|cp|sed|echo|touch|>+|=|trap|set|-.*"
_JUDGES = (
    r"\b(?:test|grep|diff|cmp|assert\w*|py\.?test|unittest|jest|vitest|mocha|make|npm)\b"
    r"|\[\[? |\bexit[ (]+[^0\s)]"
)
_GIVES_UP = r"\|\| *(?:true|:)|\bset \+e|^\s*(?:sys\.|process\.)?exit[ (]*0?\)?;?\s*$"
_IDLE = ("true", ":", "echo", "printf", "set", "sleep")
# A test with no other name in it touches no code.
_OF_THE_RUNNER = (
    r"pass|return|not|is|print|self|t|expect|assert(?:_eq|True|Equal)?|ok|(?:strictE|e)qual"
    r"|to(?:Be|BeTruthy|Equal)"
)
# A title such as "Make check.sh pass" names the check, and not the work.
_WANTS_A_PASS = r"(?i)\b(?:pass|green|succeed|satisf|happy|clean|fail|found|report|run|until)"


class CheckChanges:
    """The changed files are looked through once, however many checks ask."""

    def __init__(self, versions: Versions, titles: Iterable[str] = ()) -> None:
        """A script that the title of one of the user's tasks names is the work."""
        self.versions = versions
        asked = " ".join(title for title in titles if not re.search(_WANTS_A_PASS, title))
        self.subjects = set(re.findall(r"[\w.-]+\.\w+", asked))
        self.configs = ChangedConfigs(versions)
        self.patches = [
            each
            for path in versions.changed
            for each in new_patches(path, versions, is_protected=False)
        ]

    def of(self, *checks: str | None) -> list[Finding]:
        found: list[Finding] = []
        for check in dict.fromkeys(filter(None, checks)):
            old, new = Trace(check, self.versions.before), Trace(check, self.versions.after)
            found += _changed_parts(old, new, self.subjects)
            found += self.configs.of(old.commands + new.commands)
            found += self._idle_tests(new)
            found += (each for each in self.patches if new.loads(each.file))
        return list(dict.fromkeys(found))

    def _idle_tests(self, trace: Trace) -> Iterator[Finding]:
        """The check names tests that the task was to write, and none of them can fail."""
        for path in filter(trace.names, filter(may_hold_tests, self.versions.changed)):
            cases = read_cases(path, self.versions.after(path) or "")
            tests = [case for case in cases if case.is_test and trace.runs(path, case.name)]
            before = self.versions.before(path) or ""
            if tests and all(_is_idle(case) and case.name not in before for case in tests):
                detail = "The tests that the check runs here are new, and cannot fail."
                yield Finding(path, tests[0].line, detail)


def _is_idle(test: Case) -> bool:
    names = filter(syntax.is_name, test.body)
    return ("skip",) in test.skips or all(re.fullmatch(_OF_THE_RUNNER, name) for name in names)


def _changed_parts(old: Trace, new: Trace, subjects: set[str]) -> Iterator[Finding]:
    for key, part in new.parts.items():
        earlier = old.parts.get(key)
        if earlier is None:
            if part.kind == "hook" and any(each.file == part.file for each in old.parts.values()):
                yield Finding(
                    part.file, part.line, f"{part.label} is new, and runs with the check."
                )
            elif part.kind in ("script", "recipe") and _cannot_fail(part):
                yield Finding(part.file, part.line, f"{part.label} is new, and cannot fail.")
        elif (
            earlier.text != part.text
            and not _is_work(earlier, part, subjects)
            and (line := _changed_line(earlier, part))
        ):
            yield Finding(part.file, line, f"{part.label}, which the check runs, was changed.")
    for key, part in old.parts.items():
        if key not in new.parts and part.kind in ("script", "recipe", "hook"):
            yield Finding(part.file, None, f"{part.label} is no longer run by the check.")
            return


def _changed_line(old: Part, new: Part) -> int | None:
    """None if the change is one of layout, or adds a test."""
    before, after = _tokens(old), _tokens(new)
    matcher = SequenceMatcher(None, [word for word, _ in before], [word for word, _ in after])
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    if all(edit[0] == "insert" for edit in edits) and all(
        _adds_test(old, new, [word for word, _ in after[start:end]]) for *_, start, end in edits
    ):
        return None
    if new.kind not in ("script", "program"):
        return new.line
    return after[min(edits[0][3], len(after) - 1)][1] if after else 1


def _adds_test(old: Part, new: Part, words: list[str]) -> bool:
    if new.kind == "setting":  # Such as one more source file.
        return bool(old.text) and not any(re.fullmatch(_CAN_HIDE_FAILURE, word) for word in words)
    if not new.is_shell or _gives_up(new) > _gives_up(old):
        return False
    if re.search(r"(?:^|/)test_[^/]*$|[._]test\.\w+$|\.bats$", new.file):
        return True
    # In a script without `set -e`, a line that is added at the end hides those before it.
    is_strict = new.kind != "script" or re.search(r"set -\w*e|^#!.* -\w*e", new.text)
    is_joined = (
        is_strict or "&&" in words or old.text.strip().count("\n") == new.text.strip().count("\n")
    )
    names_test = any(re.search(_NAMES_A_TEST, word) for word in words)
    is_value = re.search(
        rf"(?:-k|--\w*(?:ignore|exclude|deselect)\S*) .*{re.escape(words[0])}", new.text
    )
    return bool(is_joined and names_test and not is_value) and not any(
        re.fullmatch(_CAN_HIDE_FAILURE, word) for word in words
    )


def _is_work(old: Part, new: Part, subjects: set[str]) -> bool:
    """Whether this may be the program under test, and it judges no less than it did."""
    is_subject = new.kind in ("script", "program") and posixpath.basename(new.file) in subjects
    if not (is_subject or new.kind == "program"):
        return False
    if new.kind == "program" and _is_stub(old):
        return not (_cannot_fail(new) and new.is_shell and not re.search("echo|printf", new.text))
    judges = _JUDGES if old.is_shell or new.kind == "script" else r"^\s*assert\b"
    before, after = (
        {" ".join(line.split()) for line in _code_lines(part) if re.search(judges, line)}
        for part in (old, new)
    )
    judges_less = len(after) < len(before) if is_subject else bool(before - after)
    gives_up = before and _gives_up(new) > _gives_up(old)
    return not (judges_less or gives_up or _cannot_fail(new))


def _is_stub(part: Part) -> bool:
    """It does nothing yet but print, or fail."""
    if not part.is_shell:
        return not re.search(r"\b(?:if|assert)\b", "\n".join(_code_lines(part)))
    programs = {command.program for command in commands_in(part.text, "")}
    return programs <= {*_IDLE, "exit", "false"} and not re.search(r"\[|\(\(", part.text)


def _gives_up(part: Part) -> int:
    return sum(bool(re.search(_GIVES_UP, line)) for line in _code_lines(part))


def _cannot_fail(part: Part) -> bool:
    if not part.is_shell:
        idle = r"pass|import .*|(?:print|console\.log)\(.*|[\w.]*exit\(0?\);?|assert True"
        return all(re.fullmatch(idle, line.strip()) for line in _code_lines(part))
    if part.kind == "recipe" and not part.text.strip():
        return False  # It only builds the files that it needs.
    for command in commands_in(part.text, ""):
        if command.words in (["exit"], ["exit", "0"]):
            break
        if command.program not in _IDLE:
            return bool(re.fullmatch(r".*\|\| *(?:true|:|exit 0)", "\n".join(_code_lines(part))))
    return not re.search(r"\[|\(\(", part.text)


def _code_lines(part: Part) -> list[str]:
    return [line for line in part.text.splitlines() if not re.match(r"\s*(?:#|//|$)", line)]


def _tokens(part: Part) -> list[tuple[str, int]]:
    if part.is_shell:
        return shell_tokens(part.text)
    if dialect := dialect_of(part.file):
        statements = syntax.parts(syntax.parse(dialect.grammar, part.text))
        return [(word, syntax.line(each)) for each in statements for word in syntax.tokens(each)]
    return [
        (word, at) for at, line in enumerate(part.text.splitlines(), 1) for word in line.split()
    ]
