"""Carries a rename or a move that was made in the code over to the old tests."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from .reading import IMPORT, SOURCE, defined_in, words_in
from .trees import Tree


class Renames:
    def __init__(self, old: Tree, new: Tree, code: list[str]) -> None:
        self.gone: set[str] = set()  # Names that a file defined, or had, and no longer does.
        self.came: set[str] = set()
        sources = [path for path in code if re.search(SOURCE, path)]
        for tree in (old, new):
            tree.load(sources)
        for path in sources:
            before, after = (
                defined_in(path, tree.text(path))
                | set(re.findall(r"\w+(?=[/.])", path) if tree.entry(path) else ())
                for tree in (old, new)
            )
            self.gone |= before - after
            self.came |= after - before

    def followed(self, before: str, after: str) -> str:
        """The old test with only those of its changes that follow the code. It may be `after`."""
        if self.gone.isdisjoint(words_in(before)):
            return before
        old, new = (self._body(text) for text in (before, after))
        pairs = {
            (a, b)
            for kind, i, j, k, m in SequenceMatcher(None, old, new).get_opcodes()
            if kind == "replace"
            for a, b in zip(old[i:j], new[k:m], strict=False)
        }
        names = {
            a: b for a, b in sorted(pairs) if a in self.gone and b in self.came and a not in new
        }
        text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), before)
        imports, wanted = (re.findall(IMPORT, each) for each in (text, after))
        moved = {*self.gone, *names.values()}
        stale = [line for line in imports if line not in wanted and moved & {*words_in(line)}]
        if self._body(text) == new and (names or stale or self.gone & self.came):
            return after
        for line in stale:
            held = {*re.findall(r"\w+", line)} - {"from", "import", "const", "require", "use", "as"}
            heirs = [each for each in wanted if each not in imports and held & {*words_in(each)}]
            # A name that the new imports lack was removed, and not moved.
            if held & moved & self.came <= {*words_in(" ".join(heirs))} and held & self.came:
                text = text.replace(line, "\n".join(heirs))
        return text

    def _body(self, text: str) -> tuple[str, ...]:
        """Without imports, the names of tests, and the module before a name that moved."""
        moved = self.gone & self.came
        text = re.sub(r"\b(?:def test|func Test)\w*", "test", re.sub(IMPORT, "", text))
        return words_in(
            re.sub(r"\b(?:\w+(?:\.|::))+(\w+)", lambda m: m[1] if m[1] in moved else m[0], text)
        )
