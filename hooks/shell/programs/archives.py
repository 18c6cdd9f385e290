"""Programs that pack and unpack. An archive's names are read, to learn what it would overwrite."""

from __future__ import annotations

import os

from ...effects.kinds import Discard, Write
from ...effects.paths import selected_by
from ..options import Options
from ..scope import Committed
from .files import excluded_by

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..call import Call
    from ..scope import Output

_TAR = "-f --file -C --directory --exclude --exclude-from -T -X --strip-components"
_TAR_SPARES = "-k --keep-old-files --skip-old-files --keep-newer-files -O --to-stdout --backup"
_MOST_NAMES, _MOST_BYTES = 5000, 100 * 2**20


def tar(call: Call) -> None:
    dashed = [word if word.startswith("-") else f"-{word}" for word in call.arguments[:1]]
    options = Options([*dashed, *call.arguments[1:]], _TAR)
    archive, excluded = options.value("-f --file") or "-", excluded_by(call, options)
    if options.has("-c --create -r --append -u --update"):
        if archive != "-":
            call.write(archive)
        call.enter(options.value("-C --directory"))
        for word in options.operands:
            call.read_tree(word, "copy", excluded)
    elif options.has("-x --extract --get") and not options.has(_TAR_SPARES):
        piped = call.input if archive == "-" else call.scope.content(archive)
        call.enter(options.value("-C --directory"))
        if isinstance(piped, Committed) and call.scope.folder == piped.repository.checkout:
            lost = piped.repository.unsaved_in(piped.path, piped.repository.saved)
            call.emit(
                Discard(piped.repository, [p for p in lost if not piped.repository.is_new(p)])
            )
        stripped = options.value("--strip-components") or ""
        for path in call.world.stood_for(piped, "file"):
            names = _chosen(_names_in(path), options.operands, excluded)
            depth = int(stripped[:3]) if stripped.isdecimal() else 0
            _unpack(call, ("/".join(name.split("/")[depth:]) for name in names))


def zip_files(call: Call) -> None:
    if "-i" in call.arguments:  # It takes only what these patterns match.
        return
    options, excluded = _with_exclusions(call, "")
    for word in options.operands[1:]:
        if options.has("-r"):
            call.read_tree(word, "copy", excluded)
        else:
            call.read(word, "copy")


def unzip(call: Call) -> None:
    """Without `-o` it asks before it overwrites, and nobody answers."""
    options, excluded = _with_exclusions(call, "-d -P")
    if options.operands and options.has("-o") and not options.has("-l -t -p -c -n -v -Z"):
        names = _chosen(_names_in(call.path(options.operands[0])), options.operands[1:], excluded)
        call.enter(options.value("-d"))
        _unpack(call, map(os.path.basename, names) if options.has("-j") else names)


def python_module(call: Call) -> None:
    """`python -m zipfile` and `tarfile`."""
    options = Options(call.arguments)
    if options.has("-e --extract") and options.operands:
        names = _names_in(call.path(options.operands[0]))
        call.enter("".join(options.operands[1:2]))
        _unpack(call, names)
    for word in options.operands[1:] if options.has("-c --create") else ():
        call.read_tree(word, "copy")


def seven_zip(call: Call) -> None:
    options = Options(call.arguments, "-o")
    verb, archive, *words = [*options.operands, "", ""][: max(2, len(options.operands))]
    if verb in ("x", "e") and {"-y", "-aoa"}.intersection(call.arguments):
        names = _chosen(_names_in(call.path(archive)), words, [])
        call.enter(next((word[2:] for word in call.arguments if word.startswith("-o")), None))
        _unpack(call, map(os.path.basename, names) if verb == "e" else names)
    for word in words if verb in ("a", "u") else ():
        call.read_tree(word, "copy")


def compress(call: Call) -> Output:
    options = Options(call.arguments)
    for word in options.operands:
        call.read(word, "copy")
    unpacks = call.program == "gunzip" or options.has("-d --decompress")
    if unpacks and options.has("-c --stdout"):
        return "".join(map(call.scope.content, options.operands)) or call.stdin
    for word in options.operands if unpacks and options.has("-f --force") else ():
        call.overwrite(os.path.splitext(word)[0])
    return None


def _with_exclusions(call: Call, valued: str) -> tuple[Options, list[str]]:
    words = call.arguments
    start = words.index("-x") if "-x" in words else len(words)
    end = next((n for n in range(start + 1, len(words)) if words[n][:1] == "-"), len(words))
    return Options(words[:start] + words[end:], valued), words[start + 1 : end]


def _chosen(names: Iterable[str], wanted: list[str], excluded: list[str]) -> Iterator[str]:
    for name in names:
        is_wanted = not wanted or selected_by(f"/{name.removeprefix('./')}", "/", wanted)
        if is_wanted and not selected_by(f"/{name.removeprefix('./')}", "/", excluded):
            yield name


def _unpack(call: Call, names: Iterable[str]) -> None:
    for path in map(call.path, filter(None, names)):
        if os.path.isfile(path):
            write = Write(path, replaces=True)
            write.is_indirect = True
            call.world.write(write)


def _names_in(path: str) -> list[str]:
    import tarfile
    import zipfile

    names: list[str] = []
    if not os.path.isfile(path):
        return names
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                return zipped.namelist()[:_MOST_NAMES]
        with tarfile.open(path) as archive:
            for member in archive:
                names.append(member.name)
                if len(names) == _MOST_NAMES or member.offset + member.size > _MOST_BYTES:
                    break
    except Exception:
        pass  # Each compression has its own errors. The program would get no further either.
    return names
