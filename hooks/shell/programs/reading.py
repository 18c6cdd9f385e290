"""Programs that show, filter or send files."""

from __future__ import annotations

import re

from ..options import Options
from ..scope import printed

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
        "--header -T --upload-file -o --output -K --config -X -u -A -e -w -b -c -E -x -m"
    ),
    "wget": "-O --output-document --post-file --body-file -i --input-file",
}
_KEEP_LINES = ("cat", "head", "tail", "sort", "uniq", "tac")


def show(call: Call) -> Output:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    if call.program == "tr" or (call.program == "diff" and options.has("-q --brief")):
        return None
    for word in options.operands:
        if (
            call.program == "diff"
            and options.has("-r --recursive")
            and options.has("-N --new-file")
        ):
            call.read_tree(word, "read", options.values("-x --exclude"))
        else:
            call.read(word)
    for word in options.values("-o --output"):
        call.write(word)
    if call.program not in _KEEP_LINES:
        return None
    parts = [
        call.stdin if w == "-" else call.world.written.get(call.path(w)) for w in options.operands
    ]
    return printed(parts[0]) if len(parts) == 1 else None if parts else call.stdin


def filter_by_script(call: Call) -> None:
    family = {"gsed": "sed", "gawk": "awk", "mawk": "awk", "yq": "jq"}.get(
        call.program, call.program
    )
    # `-i.bak` and BSD's `-i ''` carry a suffix; jq's `--arg` takes two words.
    arguments = [re.sub(r"^(-[nErsu]*i)\W.*", r"\1", word) for word in call.arguments if word]
    for index in reversed(range(len(arguments))):
        if arguments[index] in ("--arg", "--argjson"):
            del arguments[index : index + 3]
    options = Options(arguments, _VALUED[family])
    scripts, files = options.values("-e --expression"), options.operands
    if not scripts and not options.has("-f --file --from-file"):
        scripts, files = files[:1], files[1:]
    in_place = options.has("-i --in-place --inplace") and call.program != "jq"
    for word in files:
        if in_place:
            call.write(word, fragment=added_by(scripts))
        else:
            call.read(word)


def added_by(scripts: list[str]) -> str:
    """The text that sed's `s`, `a`, `i` and `c` put in, less what an `s` only puts back."""
    added: list[str] = []
    for script in (script[:2000] for script in scripts):
        substitutions = re.findall(
            r"s([/|#,@])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1", script
        )
        for _, old, new in substitutions:
            added += (
                word
                for word in re.findall(r"[\w@/.-]+", new.replace("\\n", " "))
                if word not in old
            )
        if not substitutions:
            added += re.findall(r"(?s)^(?:\$|\d+|/.*?/) ?[aic](.*)", script)
    return " ".join(added)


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
        call.write(word)
