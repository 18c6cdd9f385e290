"""The shell's own commands, and small programs whose output later commands use."""

from __future__ import annotations

import os
import re

from ....state.files import real_path
from ...effects.kinds import Run
from ...effects.paths import UNKNOWN, entries_in, is_known, temp_folders
from ..options import Options
from ..scope import UNSET
from ..words import unescaped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

_FILE_TESTS = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-r": os.path.exists,
}
_MAKE_NO_FOLDERS = ("cd", "echo", "ls", "pwd", "cat", "set", "export", "true", "test", "[")


def opens_nothing(call: Call) -> None:
    """It may name a file, but shows and changes nothing of its content."""


def make_folders(call: Call) -> None:
    call.world.moves.folders.update(call.path(word) for word in call.arguments if word[:1] != "-")


def change_folder(call: Call) -> Output:
    scope = call.scope
    if call.program == "popd":
        scope.move_to(scope.folder_stack.pop() if scope.folder_stack else scope.folder)
        return ""
    word = [*Options(call.arguments).operands, scope.value("HOME")][0]
    target = scope.path(scope.value("OLDPWD") if word == "-" else word)
    # After `cd "$UNSET"`, or `cd missing; ...`, the shell is still where it was.
    if word != UNSET and (not call.failure_goes_on or _may_exist(target, call)):
        if call.program == "pushd":
            scope.folder_stack.append(scope.folder)
        scope.move_to(target)
    return ""


def _may_exist(folder: str, call: Call) -> bool:
    earlier = (each.program for each in call.world.effects if isinstance(each, Run))
    may_be_made = any(program not in _MAKE_NO_FOLDERS for program in earlier)
    return os.path.isdir(folder) or UNKNOWN in folder or may_be_made


def leave(call: Call) -> None:
    call.shell.has_exited = True


def print_environment(call: Call) -> Output:
    call.show_env_files()
    names = Options(call.arguments).operands
    return "\n".join(map(call.scope.value, names)) if names else call.scope.environment()


def echo(call: Call) -> Output:
    flags, words = "", call.arguments
    while words and words[0][:1] == "-" and words[0][1:] and not words[0][1:].strip("neE"):
        flags, words = flags + words[0], words[1:]
    text = " ".join(words) + ("" if "n" in flags else "\n")
    return unescaped(text) if "e" in flags else text


def printf(call: Call) -> Output:
    def formatted() -> str:
        layout, *values = Options(call.arguments, "-v", in_order=True).operands or [""]
        pieces = re.split(r"%[-\d.]*[sbdq]", unescaped(layout))
        slots, text = len(pieces) - 1, ""
        for start in range(0, min(len(values), 1000) or 1, slots or 1000):
            filled = [*values[start : start + slots], *[""] * len(pieces)]
            text += "".join(piece + value for piece, value in zip(pieces, filled, strict=False))
        return text

    return "" if call.arguments[:1] == ["-v"] else formatted


def source(call: Call) -> Output:
    call.scope.has_sourced = True
    for word in call.arguments[:1]:
        call.read(word, "source")
        if script := call.world.written.get(call.path(word)):
            return call.shell.script(script, call.scope)
    return None


def evaluate(call: Call) -> Output:
    text = " ".join(call.arguments[:1] if call.program == "trap" else call.arguments)
    call.scope.has_sourced |= UNKNOWN in text
    return call.shell.script(text, call.scope.copy() if call.program == "trap" else call.scope)


def test(call: Call) -> None:
    """That a file exists is sure, unless the command has removed some. That it does not is not."""
    words = [word for word in call.arguments if word not in ("]", "]]")]
    negated = words[:1] == ["!"]
    if len(words) == 2 + negated and words[-2] in _FILE_TESTS and not call.world.has_removed:
        exists = _FILE_TESTS[words[-2]](call.path(words[-1]))
        call.shell.status = (not negated) if exists else None


def set_variables(call: Call) -> Output:
    scope, options = (
        call.scope,
        Options(call.arguments, "-d -p -t -o -u" * (call.program == "read")),
    )
    if call.program in ("export", "declare", "typeset") and not options.has("-f -F"):
        if not options.operands:
            return scope.environment()
        if options.has("-p"):
            return "\n".join(map(scope.value, options.operands))
    if call.program == "set" and not call.arguments:
        return scope.environment()
    if call.program in ("read", "mapfile", "unset"):
        for name in options.operands:
            scope.assign(name, UNSET if call.program == "unset" else UNKNOWN)
    elif call.program == "shift":
        scope.arguments = [scope.arguments[0], *scope.arguments[2:]]
    elif call.program == "shopt":
        scope.globs_hidden |= "dotglob" in options.operands and options.has("-s")
    elif call.program == "set":
        scope.exits_on_error |= options.has("-e") or "errexit" in options.operands
        scope.traces = (scope.traces or options.has("-x")) and "+x" not in options.operands
        if options.before_dashes is not None:
            scope.arguments = [scope.arguments[0], *options.operands]
    else:
        for name, equals, value in (word.partition("=") for word in options.operands):
            if equals:
                scope.assign(name, value)
    return None


def name_paths(call: Call) -> Output:
    options = Options(call.arguments, "-p" if call.program == "mktemp" else "")
    first = [*options.operands, ""][0]
    match call.program:
        case "pwd":
            return call.scope.folder
        case "dirname":
            return os.path.dirname(first.rstrip("/")) or "."
        case "basename":
            return os.path.basename(first.rstrip("/"))
        case "which":
            return first
        case "mktemp":
            folder = options.value("-p --tmpdir") or os.path.dirname(first) or temp_folders()[0]
            return os.path.join(call.path(folder), f"tmp.{UNKNOWN}{len(call.world.effects)}")
        case "ls":
            return None if options.has("-l -R") else lambda: _listing(call, options)
    return real_path(call.path(first)) if is_known(call.path(first)) else None


def _listing(call: Call, options: Options) -> str:
    names: list[str] = []
    for word in options.operands or ["."]:
        if options.has("-d") or not os.path.isdir(call.path(word)):
            names.append(word)
        else:
            found = sorted(entry.name for entry in entries_in(call.path(word)))
            names += (name for name in found if name[0] != "." or options.has("-a -A"))
    return "\n".join(names)


def agentguard(call: Call) -> None:
    options = Options(call.arguments, "-o --output")
    for word in options.values("-o --output"):
        call.write(word)
    if options.operands[:2] == ["session", "start"] or options.operands[:1] == ["run"]:
        for word in options.operands[1:]:
            call.read(word, certain=False)
