"""Programs that show, filter or send files."""

from __future__ import annotations

import itertools
import os
import re

from ...effects.kinds import Write
from ...effects.paths import own_files, selected_by
from ...effects.world import LONGEST_VALUE
from ..options import Options
from ..scope import printed
from .unknown import unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..call import Call
    from ..scope import Output

# The options that take a value, where that value could be taken for a file.
_VALUED = {
    "head": "-n -c",
    "tail": "-n -c",
    "cut": "-d -f -c -b",
    "sort": "-o -k -t --output",
    "diff": "-x --exclude -I -L --label",
    "iconv": "-f -t -o",
    "base64": "-o",
    "sed": "-e -f --expression --file",
    "awk": "-F -v -f -i -e",
    "jq": "-f --from-file --indent",
    "curl": (
        "-d --data --data-binary --data-ascii --data-urlencode --data-raw --json -F --form -H "
        "--header -T --upload-file -o --output -K --config -X -u -A -e -w -b -c -E -x -m"
    ),
    "wget": "-O --output-document --post-file --body-file -i --input-file",
}
_KEEP_LINES = ("cat", "head", "tail", "sort", "uniq", "tac")


def show(call: Call) -> Output:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    for word in options.operands if call.program != "tr" else ():
        call.read(word)
    for word in options.values("-o --output"):
        is_sorted_in_place = call.path(word) in call.world.opened
        call.world.write(Write(call.path(word), replaces=not is_sorted_in_place))
    if (
        start := re.fullmatch(r"(\d{1,3})-", options.value("-c") or "")
        if call.program == "cut"
        else None
    ):
        return _each_line(call, lambda line: line[int(start[1]) - 1 :])
    if call.program not in _KEEP_LINES:
        return None
    if call.program == "cat" and options.operands:
        parts = [call.input or "" if w == "-" else call.scope.content(w) for w in options.operands]
        return parts[0] if len(parts) == 1 else "".join(parts)[:LONGEST_VALUE]
    parts = [
        call.stdin if w == "-" else call.world.written.get(call.path(w)) for w in options.operands
    ]
    return printed(parts[0]) if len(parts) == 1 else None if parts else call.stdin


def compare(call: Call) -> None:
    options = Options(call.arguments, _VALUED["diff"])
    if options.has("-q --brief"):
        return
    paths, excluded = [call.path(word) for word in options.operands], options.values("-x --exclude")
    for path, other in zip(paths, reversed(paths), strict=True):
        if not os.path.isdir(path):
            call.read(path)
        elif options.has("-N --new-file"):
            call.read_tree(path, "read", excluded)
        else:  # Of a file that only one side has, it shows only the name.
            for file in itertools.islice(own_files(path), 5000):
                if os.path.exists(other + file[len(path) :]) and not selected_by(
                    file, path, excluded
                ):
                    call.read(file)


def aws(call: Call) -> None:
    words = " ".join(call.arguments)
    if re.search(r"configure (get \S*(secret|token)|export-credentials)", words):
        call.read(os.path.join(call.scope.value("HOME"), ".aws", "credentials"))
    unknown(call)


def filter_by_script(call: Call) -> Output:
    family = {"gsed": "sed", "gawk": "awk", "mawk": "awk", "yq": "jq"}.get(
        call.program, call.program
    )
    # `-i.bak` and BSD's `-i ''` carry a suffix; jq's `--arg` takes two words.
    arguments = [re.sub(r"^(-[nErsu]*[iI])\W.*", r"\1", word) for word in call.arguments if word]
    for index in reversed(range(len(arguments))):
        if arguments[index] in ("--arg", "--argjson"):
            del arguments[index : index + 3]
    options = Options(arguments, _VALUED[family])
    scripts, files = options.values("-e --expression"), options.operands
    if not scripts and not options.has("-f --file --from-file"):
        scripts, files = files[:1], files[1:]
    in_place = call.program != "jq" and (
        options.has("-i --in-place --inplace") or (family == "sed" and options.has("-I"))
    )
    for word in files:
        if in_place:
            call.write(word, fragment=added_by(scripts))
        else:
            call.read(word)
    if (
        field := re.fullmatch(r"\{ *print \$([1-9]|NF) *\}", "".join(scripts))
        if not files
        else None
    ):
        index = -1 if field[1] == "NF" else int(field[1]) - 1
        return _each_line(call, lambda line: "".join(line.split()[index:][:1]))
    return None


def _each_line(call: Call, change: Callable[[str], str]) -> Output:
    return lambda: call.input and "\n".join(map(change, call.input.splitlines()))


def added_by(scripts: list[str]) -> str:
    """The text that sed's `s`, `a`, `i` and `c` put in, less what an `s` only puts back."""
    added: list[str] = []
    for script in (script[:2000] for script in scripts):
        substitutions = re.findall(
            r"s([/|#,@])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1", script
        )
        for _, old, new in substitutions:
            added += re.findall(r"\[masked:[\w.-]+\]", new.replace("\\", ""))
            added += (
                word
                for word in re.findall(r"[\w@/.-]+", new.replace("\\n", " "))
                if word not in old
            )
        if not substitutions:
            added += re.findall(r"(?s)^(?:\$|\d+|/.*?/) ?[aic](.*)", script)
    return " ".join(added)


def plutil(call: Call) -> None:
    for word in call.arguments if {"-p", "-extract", "-"}.intersection(call.arguments) else ():
        call.read(word, certain=False)


def openssl(call: Call) -> None:
    """A key that only signs, or gives its public half, is not shown."""
    pairs = list(zip(call.arguments, call.arguments[1:], strict=False))
    flags = set(call.arguments)
    is_quiet = "-text" not in flags and flags & {"-pubout", "-pubin", "-noout", "x509"}
    for option, word in pairs:
        if option == "-in" and not is_quiet:
            call.read(word)
        elif option in ("-out", "-keyout"):
            call.write(word)


def transfer(call: Call) -> None:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    for word in options.values("-T --upload-file --post-file --body-file -K --config"):
        call.read(word, "send")
    fields = "-d --data --data-binary --data-ascii --data-urlencode --json -F --form -H --header"
    is_httpie = call.program not in _VALUED
    for value in options.operands if is_httpie else options.values(fields):
        if found := re.match(r"(?:[\w.\[\]-]*=?@|[\w.\[\]-]+=<)([^;]+)", value):
            call.read(found[1], "send")
    for url in options.operands:
        if url.startswith("file://"):
            call.read(url.removeprefix("file://"))
    for word in options.values("-O --output-document" if call.program == "wget" else "-o --output"):
        call.overwrite(word)
