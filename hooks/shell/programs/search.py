"""grep and its kind. A search that lists files, counts or only succeeds shows no line."""

from __future__ import annotations

import os

from ....state.config.secret_files import start_of
from ...effects.kinds import SearchFolder
from ...effects.line_matcher import Matcher
from ...effects.paths import UNKNOWN
from ...effects.searching import files_found, narrow
from ..options import Options
from ..scope import UNSET, Matched
from . import filters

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
_NAMES = "-l --files-with-matches --files --name-only"
_NOTHING = "--files-without-match -c --count --count-matches -q --quiet --silent --type-list"
_RECURSIVE = "-r -R --recursive --dereference-recursive"


def grep(call: Call) -> Output:
    options = Options(call.arguments, _GREP)
    matcher, files = _matcher(call, options)
    recursive = options.has(_RECURSIVE) or "recurse" in options.values("-d --directories")

    def search_of(path: str) -> SearchFolder:
        search = SearchFolder(path, matcher, hidden=True, ignored=True)
        search.included = options.values("--include")
        search.excluded = options.values("--exclude --exclude-dir")
        return search

    if len(files) == 1 and files[0].endswith("/environ"):
        call.stdin, files = call.scope.content(files[0]), []
    if not files and not recursive:
        return filters.searched(call, options, matcher)
    words = [word for word in files or ["."] if recursive or not os.path.isdir(call.path(word))]
    return None if options.has("-L") else _search(call, options, words, search_of)


def ripgrep(call: Call) -> Output:
    options = Options(call.arguments, _RIPGREP)
    matcher, files = _matcher(call, options)
    # Each `-u` lifts one filter: first for ignored files, then for hidden ones.
    lifted = sum(name in ("-u", "--unrestricted") for name, _ in options.given)
    lifted = {"rg": lifted, "ag": 2 * lifted + options.has("-U"), "ack": 2}[call.program]
    hidden = lifted > 1 or options.has("--hidden -.")
    ignored = lifted > 0 or options.has("--no-ignore --no-ignore-vcs")

    def search_of(path: str) -> SearchFolder:
        search = SearchFolder(path, matcher, hidden=hidden, ignored=ignored)
        narrow(search, options.values("-g --glob --iglob"), options.values("-t --type"))
        return search

    if not files and call.stdin is not None:
        return filters.searched(call, options, matcher)
    return _search(call, options, files or ["."], search_of)


def git_grep(call: Call) -> Output:
    options = Options(call.arguments, _COMMON)
    matcher, words = _matcher(call, options)
    outside_git = options.has("--no-index") and not options.has("--exclude-standard")
    ignored = outside_git or options.has("--no-exclude-standard")

    def search_of(path: str) -> SearchFolder:
        search = SearchFolder(path, matcher, hidden=True, ignored=ignored)
        search.untracked = options.has("--untracked --no-index")
        search.included = [word for word in words if "*" in word and word[0] != ":"]
        search.excluded = [word[2:] for word in words if word.startswith((":!", ":^"))]
        return search

    paths = [word for word in words if os.path.exists(call.path(word))]
    return None if options.has("-L") else _search(call, options, paths or ["."], search_of)


def _matcher(call: Call, options: Options) -> tuple[Matcher, list[str]]:
    patterns, files = options.values("-e --regexp"), options.operands
    for word in options.values("-f --file"):
        call.read(word, certain=False)
        patterns += start_of(call.path(word)).decode(errors="replace").splitlines()[:200]
    if options.has("--files"):
        patterns = [""]
    elif not options.has("-e --regexp -f --file"):
        patterns, files = files[:1], files[1:]
    matcher = Matcher([pattern.replace(UNSET, UNKNOWN) for pattern in patterns])
    if call.program == "fgrep" or options.has("-F --fixed-strings"):
        matcher.syntax = "fixed"
    elif call.program in ("grep", "ggrep", "zgrep", "git"):
        matcher.syntax = (
            "extended" if options.has("-E -P --extended-regexp --perl-regexp") else "basic"
        )
    if options.has("-x --line-regexp -w --word-regexp"):
        matcher.whole = "line" if options.has("-x --line-regexp") else "word"
    smart = options.has("-S --smart-case") and "".join(patterns).islower()
    matcher.ignore_case = smart or options.has("-i --ignore-case")
    matcher.invert = options.has("-v --invert-match")
    return matcher, files


def _search(
    call: Call, options: Options, words: list[str], search_of: Callable[[str], SearchFolder]
) -> Output:
    if options.has(_NAMES):
        searches = [search_of(call.path(word)) for word in words]
        return lambda: "\n".join(files_found(searches, call.world))
    for word in () if options.has(_NOTHING) else words:
        # A file that a glob or `find` picked is judged as in a folder: by whether a line matches.
        if isinstance(word, Matched) or os.path.isdir(call.path(word)):
            call.emit(search_of(call.path(word)))
        else:
            call.read(word)
    return None
