"""grep and its kind. A search that lists files, counts or only succeeds shows no line."""

from __future__ import annotations

import os

from ...effects import UNKNOWN, SearchFolder
from ..expansion import braces
from ..options import Options
from ..patterns import Matcher
from ..scope import UNSET, Matched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..call import Call
    from ..scope import Output

_COMMON = "-e --regexp -f --file -m --max-count -A -B -C --after-context --before-context"
_GREP = f"{_COMMON} -d --directories -D --include --exclude --exclude-dir --exclude-from --label"
_RIPGREP = (
    f"{_COMMON} --context -g --glob --iglob -t --type -T --type-not -r --replace -M --max-columns "
    "-d --max-depth -j --threads --color --colors --sort --sortr --type-add -E --encoding "
    "--ignore-file --max-filesize -G --ignore --ignore-dir"
)
_NO_LINES = "-l --files-with-matches --files-without-match -c --count -q --quiet --silent"
# ripgrep's file types that take in a secret. Any other is taken for the file ending of its name.
_TYPES = {"sh": [".env", "*.env"], "config": ["*.conf", "*.ini"], "yaml": ["*.yml", "*.yaml"]}


def grep(call: Call) -> Output:
    options = Options(call.arguments, _GREP)
    matcher, files = _matcher(
        options, extended=call.program == "egrep", fixed=call.program == "fgrep"
    )
    for word in options.values("-f --file"):
        call.read(word, certain=False)
    if options.has(f"{_NO_LINES} -L"):
        return None
    recursive = options.has(
        "-r -R --recursive --dereference-recursive"
    ) or "recurse" in options.values("-d --directories")
    if not files and not recursive:
        return lambda: call.input and "\n".join(matcher.selected(call.input.splitlines()))

    def folder_search(path: str) -> SearchFolder:
        search = SearchFolder(path, matcher, hidden=True, ignored=True)
        search.included = options.values("--include")
        search.excluded = options.values("--exclude --exclude-dir")
        return search

    _search(call, files or ["."], folder_search, recursive)
    return None


def ripgrep(call: Call) -> Output:
    options = Options(call.arguments, _RIPGREP)
    matcher, files = _matcher(options, extended=True)
    if options.has(f"{_NO_LINES} --files --count-matches --type-list"):
        return None
    if not files and call.stdin is not None:
        return lambda: call.input and "\n".join(matcher.selected(call.input.splitlines()))
    unrestricted = sum(name in ("-u", "--unrestricted") for name, _ in options.given)
    unrestricted *= 1 if call.program == "rg" else 2
    hidden = options.has("--hidden -.") or unrestricted > 1 or call.program == "ack"
    ignored = options.has(
        "--no-ignore --no-ignore-vcs -U" if call.program == "ag" else "--no-ignore --no-ignore-vcs"
    )
    ignored = ignored or unrestricted > 0 or call.program == "ack"

    def folder_search(path: str) -> SearchFolder:
        search = SearchFolder(path, matcher, hidden=hidden, ignored=ignored)
        narrow(search, options.values("-g --glob --iglob"), options.values("-t --type"))
        return search

    _search(call, files or ["."], folder_search)
    return None


def narrow(search: SearchFolder, globs: list[str], types: list[str]) -> None:
    """As ripgrep does with `--glob` and `--type`."""
    globs = [each for glob in globs for each in braces(glob)]
    search.included = [glob for glob in globs if not glob.startswith("!")]
    search.excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    search.globs_override = bool(search.included)
    if not search.included:
        search.included = [glob for name in types for glob in _TYPES.get(name, [f"*.{name}"])]


def git_grep(call: Call) -> None:
    options = Options(call.arguments, _COMMON)
    matcher, words = _matcher(options)
    if options.has(f"{_NO_LINES} -L --name-only"):
        return
    everything = options.has("--no-exclude-standard") or (
        options.has("--no-index") and not options.has("--exclude-standard")
    )

    def folder_search(path: str) -> SearchFolder:
        search = SearchFolder(path, matcher, hidden=True, ignored=everything)
        search.untracked = options.has("--untracked --no-index")
        search.included = [word for word in words if "*" in word and word[0] != ":"]
        search.excluded = [word[2:] for word in words if word.startswith((":!", ":^"))]
        return search

    _search(call, [w for w in words if os.path.exists(call.path(w))] or ["."], folder_search)


def _matcher(
    options: Options, extended: bool = False, fixed: bool = False
) -> tuple[Matcher, list[str]]:
    patterns, files = options.values("-e --regexp"), options.operands
    if not patterns and not options.has("-f --file"):
        patterns, files = files[:1], files[1:]
    extended = extended or options.has("-E -P --extended-regexp --perl-regexp")
    smart = options.has("-S --smart-case") and "".join(patterns).islower()
    matcher = Matcher(
        [pattern.replace(UNSET, UNKNOWN) for pattern in patterns],
        "fixed"
        if fixed or options.has("-F --fixed-strings")
        else "extended"
        if extended
        else "basic",
        ignore_case=options.has("-i --ignore-case") or smart,
        invert=options.has("-v --invert-match"),
        whole="line"
        if options.has("-x --line-regexp")
        else "word"
        if options.has("-w --word-regexp")
        else None,
    )
    return matcher, files


def _search(
    call: Call, words: list[str], search_of: Callable[[str], SearchFolder], recursive: bool = True
) -> None:
    """A file that a glob or `find` picked is judged as in a folder: by whether a line matches."""
    for word in words:
        if os.path.isdir(path := call.path(word)):
            if recursive:
                call.emit(search_of(path))
        elif isinstance(word, Matched):
            call.emit(search_of(path))
        else:
            call.read(word)
