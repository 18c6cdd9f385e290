"""Programs that show, filter or send files."""

from __future__ import annotations

import itertools
import os
import re

from ...effects.kinds import Write
from ...effects.paths import own_files, selected_by
from ..options import Options
from . import filters

TYPE_CHECKING = False
if TYPE_CHECKING:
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
        "--header -T --upload-file -o --output -K --config -X --request -u -A -e -w -b -c -E -x -m"
    ),
    "wget": "-O --output-document --post-file --body-file -i --input-file --method",
}


def show(call: Call) -> Output:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    files = options.operands if call.program != "tr" else []
    for word in files:
        call.read(word)
    for word in options.values("-o --output"):
        is_sorted_in_place = call.path(word) in call.world.opened
        call.world.write(Write(call.path(word), replaces=not is_sorted_in_place))
    return filters.shown(call, options, files)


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


def aws(call: Call) -> Output:
    words = " ".join(call.arguments)
    if re.search(r"configure (get \S*(secret|token)|export-credentials)", words):
        call.read(os.path.join(call.scope.value("HOME"), ".aws", "credentials"))
    from .outside.elsewhere import platform

    return platform(call)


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
    return None if in_place else filters.scripted(call, family, options, " ".join(scripts), files)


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


def transfer(call: Call) -> Output:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    for word in options.values("-T --upload-file --post-file --body-file -K --config"):
        call.read(word, "send")
    fields = "-d --data --data-binary --data-ascii --data-urlencode --json -F --form -H --header"
    is_httpie = call.program not in _VALUED
    for value in options.operands if is_httpie else options.values(fields):
        if found := re.match(r"(?:[\w.\[\]-]*=?@|[\w.\[\]-]+=<)([^;]+)", value):
            call.read(found[1], "send")
    _follow_request(call, options)
    for url in options.operands:
        if url.startswith("file://"):
            call.read(url.removeprefix("file://"))
    for word in options.values("-O --output-document" if call.program == "wget" else "-o --output"):
        call.overwrite(word)
    # Curl's trace shows the headers that it sends.
    headers = "\n".join(options.values("-H --header -u")) * options.has("-v --verbose")
    return headers if call.world.stood_for(headers, "credential") else None


def _follow_request(call: Call, options: Options) -> None:
    body = " ".join(options.values("-d --data --data-raw --data-binary --json -F --form"))
    named = [word for word in options.operands[:1] if word.isupper()]  # As HTTPie takes it.
    method = [*options.values("-X --request --method"), *named, "POST" if body else "GET"][0]
    if method.upper() != "GET":
        from .outside.web import request

        for url in options.operands:
            request(call, method.upper(), url, body or " ".join(options.operands))
