"""The tests in a file of Python, JavaScript, Go or Rust, found by brackets and indentation."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

SOURCE = r"\.(?:py|[cm]?[jt]sx?|go|rs)$"
IMPORT = (
    r"(?m)^[ \t]*(?:(?:from \S+ )?import\b|use |package |(?:const|let|var) [^=;]+= *require\()"
    r"(?:[^\n({;]|\([^)]*\)|\{[^}]*\})*;?"
)
_STRING = r"\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'"
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_NOT_CODE = {
    "py": rf"#[^\n]*|\"\"\".*?\"\"\"|'''.*?'''|{_STRING}",
    "rs": rf"{_COMMENT}|\br(#*)\".*?\"\1|\"(?:\\.|[^\"\\])*\"|'(?:\\.[^']{{0,8}}|[^'\\])'",
    "js": rf"{_COMMENT}|`(?:\\.|[^`\\])*`|{_STRING}|(?<=[(,=]) ?/(?![/*])(?:\\.|[^/\\\n])+/",
    "go": rf"{_COMMENT}|`[^`]*`|{_STRING}",
}
_STARTS = {
    "py": r"(?m)^[ \t]*(?:async )?def (test\w*)",
    "go": r"(?m)^func ((?:Test|Example|Fuzz)\w*)",
    "rs": r"(?m)^[ \t]*#\[[\w:]*test\b[^\]]*\](?:\s*#\[[^\]]*\])*\s*(?:\w+ )*fn (\w+)",
    "js": r"(?<![\w.])(?:x?it|x?test|Deno\.test)(?:\.\w+)*\s*[(~]",
}
_SKIPPED = (
    r"@[\w.]*\bskip\b|#\[ignore|\A\s*(?:x(?:it|test)\b|\w+\.(?:skip|todo)\b)|\b(?:skip|todo): true"
)
_GIVES_UP = r"\s*(?:return[ \t;]*(?:\n|\})|\w+\.(?:skip|skipTest|Skip\w*)\()"
_ONLY_EXISTS = (
    r"(?:hasattr|callable|assertIsNotNone)\([^()]*\)|(?<=assert )[\w.]+ is not None"
    r"|expect\([\w.]+\)\.toBeDefined|typeof [\w.]+|\b_ = [\w.]+(?![\w.(])"
)
# A body with no other name in it touches no code.
_OF_THE_RUNNER = (
    r"pass|return|not|is|print|self|t|[Tt]rue|None|console|[Ll]og|Parallel|expect|ok"
    r"|assert(?:_eq|True|Equal)?|(?:strictE|e)qual|to(?:Be|BeTruthy|Equal)"
)


class Test(NamedTuple):
    name: str
    group: str  # Its class, in Python.
    line: int
    words: tuple[str, ...]  # Of its decorators, its body and the tables that it names.
    is_live: bool

    def is_called(self, called: str, path: str) -> bool:
        """Whether a runner may mean this test by that name."""
        stem = path.rpartition("/")[2].partition(".")[0]
        if _language(path) == "js":
            title = ".*".join(map(re.escape, re.split(r"%\w|\$\{[^}]*\}|\$[\w.]+", self.name)))
            is_elsewhere = (
                re.search(r"\.[cm]?[jt]sx?(?: >|::)", called) and f"{stem}." not in called
            )
            return (
                bool(title.strip(".*") and re.search(rf"(?:^|[ :>.]){title}$", called))
                and not is_elsewhere
            )
        wanted = {self.name, self.group or self.name, stem if path.endswith(".py") else self.name}
        return wanted <= set(re.split(r"[\s/:.()]+", called.partition("[")[0]))


@lru_cache(maxsize=64)
def masked(path: str, text: str) -> str:
    """Of the same length, with blanks for comments and `~` for strings."""

    def mask(found: re.Match[str]) -> str:
        return (" " if found[0].startswith(("#", "//", "/*")) else "~") * len(found[0])

    return re.sub(f"(?s){_NOT_CODE[_language(path)]}", mask, text)


def words_in(text: str) -> tuple[str, ...]:
    """Without layout, and without the marks that formatters disagree on."""
    return tuple(re.findall(r"\w+|[^\w\s,;'\"`]", text))


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, max(offset, 0)) + 1


def end_of(code: str, start: int, closing: bool = False) -> int:
    """Of a statement in masked code with all that is indented below it, or else of a bracket."""
    line = code[code.rfind("\n", 0, start) + 1 : start + 200]
    indent, depth = len(line) - len(line.lstrip(" \t")), 0
    for found in re.compile(r"[(\[{}\])]|\n(?=([ \t]*)([^\s]))").finditer(code, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if closing and not depth:
            return found.end()
        if depth < 0 or (not depth and found[2] and found[2] != "{" and len(found[1]) <= indent):
            return found.start()
    return len(code)


@lru_cache(maxsize=64)
def tests_in(path: str, text: str) -> list[Test]:
    if not re.search(SOURCE, path):
        return []
    code, language = masked(path, text), _language(path)

    def words(start: int, end: int) -> tuple[str, ...]:
        pairs = zip(text[start:end], code[start:end], strict=True)
        return words_in("".join(each if mask != " " else " " for each, mask in pairs))

    decorated = {end_of(code, m.start()) + 1: m.start() for m in re.finditer(r"(?m)^[ \t]*@", code)}
    tables: dict[str, tuple[str, ...]] = {}
    for found in re.finditer(r"(?m)^(?:[ \t]*(?:const|var|static) )?(\w+)[^=\n(]*=(?!=)", code):
        tables[found[1]] = tables.get(found[1], ()) + words(
            found.start(), end_of(code, found.start())
        )
    tests = []
    for found in re.finditer(_STARTS[language], code):
        start, end = found.start(), end_of(code, found.start(found.lastindex or 0))
        while start in decorated:
            start = decorated[start]
        opening = r"\)[^:\n()]*:" if language == "py" else r"=>|\)[^(){}=]*\{"
        header = re.compile(opening).search(code, found.end(), end)
        body_at = header.end() if header else end
        if language == "js":
            titles = list(re.compile(r"\(\s*(~+)\s*[,)]").finditer(code, start, body_at))
            name = text[titles[-1].start(1) + 1 : titles[-1].end(1) - 1] if titles else ""
        else:
            name = found[1]
        is_method = language == "py" and found[0][0] in " \t"
        group = "".join(re.findall(r"(?m)^class (\w+)", code[:start])[-1:]) if is_method else ""
        own = words(start, end)
        is_live = not re.search(_SKIPPED, code[start:body_at]) and (
            not header or _can_fail(code[body_at:end], text[body_at:end])
        )
        named = (word for each in dict.fromkeys(own) for word in tables.get(each, ()))
        tests.append(Test(name, group, line_at(text, found.start()), (*own, *named), is_live))
    return tests


def expectations_in(path: str, text: str) -> dict[tuple[str, ...], int]:
    """Those of doctests and of Rust's nested tests, each with its line."""
    pattern = r"(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!>>>|\"\"\"|'''|```)\S.*)+"
    if path.endswith(".rs"):
        pattern = r"(?m)^[ \t]*//[/!] *assert.*"
    found = {words_in(m[0]): line_at(text, m.start()) for m in re.finditer(pattern, text)}
    return found | {each.words: each.line for each in tests_in(path, text) if path.endswith(".rs")}


def defined_in(path: str, text: str) -> set[str]:
    keyword = r"def|class|function|fn|func(?: \([^)]*\))?|type|struct|enum|interface|trait|mod"
    pattern = rf"\b(?:{keyword}) +(\w+)|\b([^\W\d]\w*) *(?::?=(?!=)|: *\w|\([^()]*\) *\{{)"
    found = re.findall(pattern, masked(path, text)) if re.search(SOURCE, path) else []
    return set(map("".join, found)) - {"if", "else", "for", "while", "True", "False", "None"}


def _can_fail(body: str, text: str) -> bool:
    if re.match(_GIVES_UP, body.lstrip(" \n\t{~")):
        return False
    names = re.findall(r"\b[^\W\d]\w*", re.sub(_ONLY_EXISTS, "", re.sub(IMPORT, "", body)))
    return "${" in text or not all(re.fullmatch(_OF_THE_RUNNER, name) for name in names)


def _language(path: str) -> str:
    return ending if (ending := path.rpartition(".")[2]) in _NOT_CODE else "js"
