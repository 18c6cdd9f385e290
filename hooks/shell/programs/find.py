"""`find` and `fd`. The expression is tried on the real files, to learn which it would pick."""

from __future__ import annotations

import os
import re
import time

from ....state.project import checkout_root, is_within
from ...effects.paths import DEPENDENCY_FOLDERS, UNKNOWN, walk, wildcard
from ..options import Options
from ..scope import Matched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..call import Call
    from ..scope import Output

    Test = Callable[[str, str], bool]  # Takes a path as find prints it, and as it is.

_MOST_ENTRIES = 30_000
_EXECS = ("-exec", "-execdir", "-ok", "-okdir")
# Tests that we do not try. They are taken to hold, which picks the most files.
_UNTRIED = "-atime -amin -newer -newermt -perm -user -group -links -inum -regextype -printf -fprint"
# Tests of a number: the unit, and what is measured.
_AGES = {"-mtime": 86400, "-ctime": 86400, "-mmin": 60, "-cmin": 60}
_SIZES = {"c": 1, "": 512, "k": 2**10, "M": 2**20, "G": 2**30}


def find(call: Call) -> Output:
    words = [word for word in call.arguments if word not in ("-L", "-H", "-P", "-E")]
    first = next(
        (n for n, w in enumerate(words) if w.startswith("-") or w in ("(", "!")), len(words)
    )
    roots, expression = words[:first] or ["."], _Expression(words[first:], call)
    if not expression.actions:
        return lambda: "\n".join(expression.tried_on(roots).printed or _unseen(call, roots))
    expression.tried_on(roots)
    for command, picked in expression.actions:
        # What cannot be looked at is taken to hold something.
        picked += (f"{root}/{UNKNOWN}" for root in roots if not os.path.exists(call.path(root)))
        _act(call, command, picked or _unseen(call, roots))
    return None


def _unseen(call: Call, roots: list[str]) -> list[str]:
    """Beyond the checkout a walk is soon cut short, so that it found nothing shows nothing."""
    near = checkout_root(call.world.folder) or call.world.folder
    return [f"{root}/{UNKNOWN}" for root in roots if not is_within(call.path(root), near)]


def fd(call: Call) -> Output:
    runs = ("-x", "--exec", "-X", "--exec-batch")
    end = next((n for n, word in enumerate(call.arguments) if word in runs), len(call.arguments))
    options = Options(call.arguments[:end], "-e --extension -t --type -d --max-depth -E --exclude")
    pattern, *roots = options.operands or [""]
    endings = tuple(f".{ending}" for ending in options.values("-e --extension")) or ""

    def picked() -> list[str]:
        from ...effects.line_matcher import Matcher

        paths = _Expression(["-mindepth", "1"], call).tried_on(roots or ["."]).printed
        paths = [
            p
            for p in paths
            if p.endswith(endings) and (options.has("-H --hidden -u") or "/." not in p)
        ]
        names = list({os.path.basename(path) for path in paths})
        if options.has("-g --glob"):
            chosen = {name for name in names if wildcard(name, pattern)}
        else:
            chosen = set(Matcher([pattern]).selected(names))
        return [path for path in paths if os.path.basename(path) in chosen]

    if command := [word for word in call.arguments[end + 1 :] if word != ";"]:
        _act(
            call, command if "{}" in command else [*command, "{}"], picked() or _unseen(call, roots)
        )
    return lambda: "\n".join(picked())


def _act(call: Call, command: list[str], picked: list[str]) -> None:
    from .wrappers import run_for_each

    if command == ["-delete"]:
        for path in picked:
            call.delete(Matched(path))
    else:
        run_for_each(call, command, picked, "{}")


class _Expression:
    def __init__(self, words: list[str], call: Call) -> None:
        self.call = call
        self.actions: list[tuple[list[str], list[str]]] = []  # A command, and the paths it gets.
        self.printed: list[str] = []
        self._pruned: set[str] = set()
        self._depths = {"-mindepth": 0, "-maxdepth": 1000}
        self._prints_by_itself = False
        self._words = words[:2000][::-1]
        self._test = self._either()

    def tried_on(self, roots: list[str]) -> _Expression:
        self.printed = []
        for root in roots:
            for shown, path, depth in self._entries(root):
                holds = depth >= self._depths["-mindepth"] and self._test(shown, path)
                if holds and not self._prints_by_itself:
                    self.printed.append(shown)
        return self

    def _entries(self, root: str) -> Iterator[tuple[str, str, int]]:
        def enter(entry: os.DirEntry[str], depth: int) -> bool:
            # Enough of a dependency folder is seen to tell that it is touched.
            deep = os.path.basename(os.path.dirname(entry.path)) in DEPENDENCY_FOLDERS
            return depth < self._depths["-maxdepth"] and entry.path not in self._pruned and not deep

        start = self.call.path(root)
        if os.path.lexists(start):
            yield root, start, 0
        if start not in self._pruned and self._depths["-maxdepth"]:
            entries = walk(start, enter, 10 if self.call.world.is_busy else _MOST_ENTRIES)
            for number, (entry, depth) in enumerate(entries):
                yield (
                    f"{root.rstrip('/')}/{entry.path[len(start) :].lstrip('/')}",
                    entry.path,
                    depth,
                )
                self.call.world.spend(number % 20 == 0)

    def _either(self) -> Test:
        choices = [self._both()]
        while self._words and self._words.pop() != ")":
            choices.append(self._both())
        return lambda shown, path: any(test(shown, path) for test in choices)

    def _both(self) -> Test:
        tests: list[Test] = []
        while self._words and self._words[-1] not in ("-o", "-or", ",", ")"):
            tests.append(self._primary(self._words.pop()))
        return lambda shown, path: all(test(shown, path) for test in tests)

    def _primary(self, word: str) -> Test:
        if word in ("(", "!", "-not"):
            with self.call.world:
                inner = self._either() if word == "(" else self._primary(self._next())
            return inner if word == "(" else lambda shown, path: not inner(shown, path)
        if word in ("-delete", *_EXECS):
            command = [word] if word == "-delete" else list(iter(self._exec_word, None))
            picked: list[str] = []
            self.actions.append((command, picked))
            return lambda shown, _: not picked.append(shown)
        if word in ("-print", "-print0"):
            self._prints_by_itself = True
            return lambda shown, _: not self.printed.append(shown)
        if word == "-prune":
            return lambda _, path: not self._pruned.add(path)
        if word == "-empty":
            return lambda _, path: _is_empty(path)
        if word == "-size" or word in _AGES:
            return _measure(word, self._next())
        if word in _UNTRIED.split() or word in self._depths:
            if (value := self._next()).isdecimal() and word in self._depths:
                self._depths[word] = int(value[:4])
            return lambda *_: True
        return self._by_name(word)

    def _by_name(self, word: str) -> Test:
        if word == "-xtype" and self._next() == "l":
            return lambda _, path: not os.path.exists(path)
        if word == "-type":
            kinds = self._next()
            return lambda _, p: (
                ("l" if os.path.islink(p) else "d" if os.path.isdir(p) else "f") in kinds
            )
        if not re.fullmatch("-i?(name|path|wholename|regex)", word):
            return lambda *_: True
        fold = str.lower if word.startswith("-i") else str
        pattern = fold(self._next())
        if word.endswith("regex"):
            from ...effects.line_matcher import Matcher

            matchers = [Matcher([f"^{pattern}$"], "basic"), Matcher([f"^({pattern})$"])]
            return lambda shown, _: any(each.selected([fold(shown)]) for each in matchers)
        part = os.path.basename if word in ("-name", "-iname") else str
        return lambda shown, _: wildcard(fold(part(shown)), pattern)

    def _next(self) -> str:
        return self._words.pop() if self._words else ""

    def _exec_word(self) -> str | None:
        return None if not self._words or (word := self._words.pop()) in (";", "+") else word


def _measure(word: str, amount: str) -> Test:
    found = re.fullmatch(r"([-+]?)(\d{1,12})([ckMG]?)", amount)
    if not found:
        return lambda *_: True
    sign, wanted = found[1], int(found[2])

    def test(_: str, path: str) -> bool:
        try:
            stat = os.lstat(path)
        except OSError:
            return False
        if word == "-size":
            value = -(-stat.st_size // _SIZES[found[3]])
        else:
            value = (time.time() - stat.st_mtime) // _AGES[word]
        return {"+": value > wanted, "-": value < wanted, "": value == wanted}[sign]

    return test


def _is_empty(path: str) -> bool:
    try:
        return not (os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))
    except OSError:
        return False
