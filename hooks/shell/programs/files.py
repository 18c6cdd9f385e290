"""Programs that copy, move, overwrite or delete files."""

from __future__ import annotations

import itertools
import os
import re

from ....state.config.secret_files import start_of
from ...effects.kinds import ChangeMode, Discard, Outside, Write
from ...effects.paths import entries_in, own_files, selected_by
from ..options import Options
from ..scope import Committed, Matched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

_VALUED = {
    **dict.fromkeys(("cp", "mv", "ln"), "-t --target-directory -S --suffix"),
    "install": "-t --target-directory -m -o -g --mode",
    "rsync": "-e --rsh --exclude --include --filter -f --exclude-from --files-from",
    "scp": "-i -P -o -F -l -c -J",
    "shred": "-n -s",
    "truncate": "-s --size -r",
    "touch": "-d -t -r",
    "ssh-keygen": "-f -t -b -C -N -P -R -F -E",
}
_MOST_COPIED = 2000
_RECURSIVE = "-r -R --recursive -a --archive"


def remove(call: Call) -> None:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    recursive = options.has("-r -R --recursive") or call.program.startswith(("rimraf", "trash"))
    for word in options.operands:
        if call.program == "shred":
            call.write(word)
        call.delete(word, recursive)


def copy(call: Call) -> None:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    sources, folder = options.operands, options.value("-t --target-directory")
    if call.program == "rsync" and options.has("-n --dry-run"):
        return
    if not folder and len(sources) < 2:
        return
    target, sources = (folder, sources) if folder else (sources[-1], sources[:-1])
    is_sent = call.program in ("scp", "rsync") and _is_remote(target)
    is_folder = target.endswith("/") or call.is_folder(call.path(target))
    into_folder = bool(folder) or len(sources) > 1 or is_folder
    for source in sources:
        placed = (
            os.path.join(target, os.path.basename(source.rstrip("/"))) if into_folder else target
        )
        if call.program == "ln" and options.has("-s --symbolic"):
            _link(call, source, placed, options)
            continue
        if call.program not in ("scp", "rsync") or not _is_remote(source):
            _take(call, source, "send" if is_sent else "copy", options)
        if not is_sent:
            _place(call, source, placed, options)
            _follow_move(call, source, placed, options)
    deletes = any(name.startswith("--del") for name, _ in options.given)
    if deletes and is_sent:
        call.reach(Outside("remote-files", "`rsync --delete` to another machine"))
    elif deletes:
        _delete_extra(call, sources, target, options.values("--exclude"))


def _take(call: Call, source: str, verb: str, options: Options) -> None:
    if call.program == "mv":
        call.read(source, "move")
        call.delete(source, recursive=True, moved=True)
    elif options.has(_RECURSIVE) or call.program == "ditto":
        call.read_tree(source, verb, excluded_by(call, options))
    else:
        call.read(source, verb)
    call.world.dealt_with.add(call.path(source))


def _follow_move(call: Call, source: str, placed: str, options: Options) -> None:
    moves, path, target = call.world.moves, call.path(source), call.path(placed)
    keeps = options.has("-n --no-clobber --ignore-existing -b --backup")
    if target in moves.origins and not (keeps or call.is_folder(target)):
        call.lose_moved(target, by_name=True)
    if call.program == "mv" or options.has("--remove-source-files"):
        moves.move(path, target)
    else:
        moves.take(path)  # It is no longer the only copy.


def _place(call: Call, source: str, placed: str, options: Options) -> None:
    path = call.path(source)
    if not os.path.isdir(path):
        _place_file(call, path, call.path(placed), options)
        return
    if (
        call.program == "ditto"
        or options.has("-T")
        or (call.program == "rsync" and source[-1:] == "/")
    ):
        placed = os.path.dirname(placed) or placed
    excluded = excluded_by(call, options)
    files = own_files(path) if os.path.isdir(call.path(placed)) else ()
    for file in itertools.islice(files, _MOST_COPIED):
        if not selected_by(file, path, excluded):
            _place_file(call, file, call.path(placed + file[len(path) :]), options)


def _place_file(call: Call, source: str, target: str, options: Options) -> None:
    world, is_there = call.world, os.path.isfile(target)
    if is_there and _leaves_alone(call, source, target, options):
        return
    is_rework = source in world.written and target in world.opened  # `sed x f > t && mv t f`
    is_kept = is_rework or options.has("-b --backup") or (is_there and _are_alike(source, target))
    world.write(Write(target, world.written.get(source), replaces=not is_kept))


def _leaves_alone(call: Call, source: str, target: str, options: Options) -> bool:
    if options.has("-n --no-clobber --ignore-existing") or "none" in options.values("--update"):
        return True
    is_older = os.path.isfile(source) and os.path.getmtime(source) < os.path.getmtime(target)
    return is_older and options.has("-u --update") and source not in call.world.written


def _are_alike(first: str, second: str) -> bool:
    is_as_long = os.path.isfile(first) and os.path.getsize(first) == os.path.getsize(second)
    return (
        is_as_long
        and len(start := start_of(first)) == os.path.getsize(first)
        and start == start_of(second)
    )


def _link(call: Call, source: str, placed: str, options: Options) -> None:
    if options.has("-f --force"):
        call.overwrite(placed)
    call.world.links[call.path(placed)] = call.path(os.path.join(os.path.dirname(placed), source))


def _delete_extra(call: Call, sources: list[str], target: str, excluded: list[str]) -> None:
    for source in sources:
        mirror = call.path(os.path.join(target, os.path.basename(source)))
        for entry in entries_in(mirror):
            is_extra = not os.path.lexists(os.path.join(call.path(source), entry.name))
            if is_extra and not selected_by(entry.path, mirror, excluded):
                call.delete(Matched(entry.path), recursive=True)


def excluded_by(call: Call, options: Options) -> list[str]:
    merged = (rule.partition(":- ")[2] for rule in options.values("--filter -f"))
    lists = [*options.values("--exclude-from -X"), *filter(None, merged)]
    lists += [".gitignore"] if options.has("--exclude-vcs-ignores") else []
    texts = (start_of(call.path(word)).decode(errors="replace") for word in lists)
    return [*options.values("--exclude"), *(line for text in texts for line in text.split())]


def _is_remote(word: str) -> bool:
    return ":" in word.split("/")[0]


def overwrite(call: Call) -> Output:
    options = Options(call.arguments, _VALUED.get(call.program, ""))
    if call.program == "ssh-keygen":
        for word in options.values("-f") if not options.has("-l -y -F -R -e") else ():
            call.write(word)
        return None
    if call.program == "sd":  # It replaces the first word with the second, in place.
        for word in options.operands[2:]:
            call.write(word, fragment=options.operands[1])
        return None
    for word in options.operands:
        if call.program != "touch":
            text = "" if call.program == "truncate" else call.input
            appends = options.has("-a --append") or "+" in "".join(options.values("-s --size"))
            replaces = not appends and call.program != "sponge"
            call.world.write(Write(call.path(word), text, append=appends, replaces=replaces))
        elif not os.path.lexists(call.path(word)):
            call.write(word, "")
    return call.stdin if call.program == "tee" else None


def change_mode(call: Call) -> None:
    options = Options(call.arguments)
    for word in options.operands:
        call.emit(ChangeMode(call.path(word), options.has("-R --recursive")))


def scaffold(call: Call) -> None:
    """Told to overwrite, these empty the folder first."""
    options = Options(call.arguments, "-t --template")
    if options.has("--overwrite --force") and options.operands:
        for entry in entries_in(call.path(options.operands[0])):
            if entry.name != ".git":
                call.delete(Matched(entry.path), recursive=True)


def dd(call: Call) -> None:
    for name, _, word in (argument.partition("=") for argument in call.arguments):
        if name == "if":
            call.read(word)
        elif name == "of":
            call.overwrite(word)


def format_device(call: Call) -> None:
    words = call.arguments
    only_looks = {"-l", "--list", "print", "-p", "--print", "list", "info", "-n", "--no-act"} & set(
        words
    )
    if call.program == "wipefs" and not Options(words).has("-a --all -o --offset"):
        return
    for word in words if not only_looks or call.program == "mkfs" else ():
        if word.startswith("/dev/") or re.fullmatch(r"disk\d\w*", word):
            call.write(os.path.join("/dev", word))


def patch(call: Call) -> None:
    from ...effects.file_tools import follow_tool
    from ...protocol.patches import patch_actions

    text = call.input or "\n".join(call.arguments)
    options = Options(call.arguments)
    if isinstance(text, Committed) and options.has("-R --reverse") and not options.has("--cached"):
        lost = text.repository.unsaved_in(text.path, text.repository.saved)
        call.emit(Discard(text.repository, [p for p in lost if not text.repository.is_new(p)]))
    if "*** Begin Patch" in text:
        for action in patch_actions(text):
            follow_tool(action, call.scope.folder, call.world)
        return
    for word in call.arguments:
        text += call.world.written.get(call.path(word)) or ""
    for name, hunks in re.findall(r"(?ms)^\+\+\+ (?:b/)?([^\t\n]+)(.*?)(?=^\+\+\+ |\Z)", text):
        call.write(name, fragment=" ".join(re.findall(r"(?m)^\+([^#\n]*)", hunks)))
