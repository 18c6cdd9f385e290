"""Ways in which the text of a script or a setting can come to judge less."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING

from .reading import line_at, words_in

if TYPE_CHECKING:
    from .tracing import Command
    from .trees import Tree

JUDGES_IN_SHELL = (
    r"^(?!\s*(?:if|elif|while|echo)\b).*(?:\[\[? |\b(?:test|grep|diff|cmp|assert\w*|pytest|unittest"
    r"|jest|vitest|mocha|make|npm|check\w*)\b)|\bexit +[^0\s]"
)
JUDGES_IN_CODE = r"^\s*assert\b|\bexit\(.*(?: if |\?|[=!]=)|\bcheck=True"
GIVES_UP = (
    r"^(?!\s*(?:rm|kill|trap)\b).*(?:\|\| *(?:true|:|exit 0|echo[^;&|]*$)|; *(?:true|exit 0)$)"
    r"|\bset \+e|^(?:sys\.|process\.)?exit[ (]*0?\)?;?$"
)
STEERS_MAKE = r"^\.IGNORE|^SHELL\b.*true|^MAKEFLAGS.*(?: -[in]\b|ignore|dry)"
STEERS_RUNNER = (
    r"^collect_ignore|^def (?:pytest_(?:collection\w*|ignore_collect|pycollect\w+|runtest\w+"
    r"|pyfunc_call|sessionfinish|cmdline_main|report_teststatus)|load_tests)\b"
    r"|^(?:pytest\.(?:skip|exit)|os\._exit|process\.exit)\(|\bos\.Exit\(0\)"
)
PATCHES = (
    r"^(?!os\.|sys\.path|module\.|exports\.|process\.|[\w.]*(?:__test__|maxDiff))"
    r"(?:\w+|require\(.*\))(?:\.\w+)+ *=(?!=)|^sys\.modules\[|^setattr\(|^[\w.]*patch\b.*\.start\("
)
_NARROWS = (
    r"(?i:ignore|exclude|deselect|skip(?!LibCheck|[_-](?:covered|empty|missing|install))|omit"
    r"|norecurse|disable|passWithNoTests|collect-?only|NamePattern|exit-zero|noCheck|script-shell)"
    r"|\b(?:harness|(?:doc|auto)?tests?|strict\w*)\W+false"
    r"|(?<![\w-])(?:-[kmt]|-run|--co|--grep|--help|--version|--no-run|--update\w*)\b"
)
_SELECTS = r"testpaths|python_(?:files|classes|functions)|test(?:Match|Regex)|include|spec|select"


def code_lines(text: str) -> list[str]:
    lines = (re.sub(r"(?:^|\s)(?:#|//).*", "", line).rstrip() for line in text.splitlines())
    return [line for line in lines if line]


def gained(pattern: str, before: str, after: str) -> str | None:
    """A line of this kind that is new, if there are more of them."""
    old, new = (
        Counter(line for line in code_lines(text) if re.search(pattern, line))
        for text in (before, after)
    )
    return next(iter(new - old)) if new.total() > old.total() else None


def lost(pattern: str, before: str, after: str) -> str | None:
    kept = " ".join(words_in("\n".join(code_lines(after))))
    lines = (line for line in code_lines(before) if re.search(pattern, line))
    return next((line for line in lines if " ".join(words_in(line)) not in kept), None)


def is_shell(path: str, text: str) -> bool:
    return bool(
        re.match(r"#!.*sh\b", text) if text[:2] == "#!" else re.search(r"sh$|/[^./]+$", f"/{path}")
    )


def cannot_fail(text: str) -> bool:
    """For a script in any language."""
    idle = (
        r"pass|true|:|import .*|(?:print|console\.log)\(.*|(?:echo|printf|set|sleep|cd)\b[^|&`(]*"
        r"|[\w.]*exit[ (]*0?\)?|assert True|.*\|\| *(?:true|:|exit 0)|"
    )
    return all(
        re.fullmatch(idle, each.strip())
        for line in code_lines(text)
        for each in re.split(";|&&", line)
    )


def covers(new: Command, old: Command, tree: Tree) -> bool:
    """Whether the new command asks for all that the old one did."""
    if new.words == old.words or new.words[0] != old.words[0]:
        return new.words == old.words
    if re.fullmatch(r"test|\[+|[ef]?grep|diff|cmp", old.words[0]):
        return {word for word in old.words if word[:1] != "-"} <= set(new.words)
    more = " ".join(word for word in new.words if word not in old.words)
    wanted, given = (
        [
            path
            for path in each.paths
            if not path
            or tree.entry(path)
            or any(name.startswith(f"{path}/") for name in tree.files)
        ]
        or [""]
        for each in (old, new)
    )
    is_wide = all(
        any(
            f"{path}/".startswith(f"{each}/") or each in ("", "src", "test", "tests")
            for each in given
        )
        for path in wanted
    )
    return is_wide and not re.search(_NARROWS, more)


def narrowed(before: str, after: str) -> str | None:
    """The name of a setting that leaves out more than it did, or picks less."""
    old, new = _settings(before), _settings(after)
    for key, values in new.items():
        more = " ".join(
            f"{key} {value}"
            for value in values - old.get(key, set())
            if not re.search("node_modules|dist|venv", value)
        )
        if re.search(_NARROWS, more) and not re.search(
            r"marker|warning|^(?:skip|omit)$|^exclude_", key
        ):
            return key
        if (
            re.fullmatch(_SELECTS, key)
            and old.get(key, set()) - values
            and not values & {"ALL", "."}
        ):
            return key
    return None


def place(before: str, after: str, hint: str = "", start: int = 1) -> tuple[int, bool]:
    """The likeliest line of a change, and whether it is one of the old file."""
    for text, other in ((after, before), (before, after)):
        known = set(map(words_in, other.splitlines()))
        lines = [
            (at, line)
            for at, line in enumerate(text.splitlines(), 1)
            if at >= start and code_lines(line) and words_in(line) not in known
        ]
        if lines:
            return next(
                (at for at, line in lines if hint.strip() in line), lines[0][0]
            ), text is before
    return (max(start, line_at(after, after.find(hint))), False) if after else (1, True)


def _settings(text: str) -> dict[str, set[str]]:
    """The words after each key, in TOML, INI, JSON, YAML and JavaScript alike."""
    lines = (
        line for line in code_lines(text) if not re.search(r"^\[+[\w.:-]+\]+$|ignore:\S", line)
    )
    pieces = re.split(
        r"(?<![\w/.:*-])[\"']?([A-Za-z_][\w-]*)[\"']? *[:=](?![:=])", "\n".join(lines)
    )
    found: dict[str, set[str]] = {}
    for key, value in zip(pieces[1::2], pieces[2::2], strict=True):
        found.setdefault(key, set()).update(re.findall(r"[^\s,;'\"\[\]{}()]+", value))
    return found
