"""Programs that find and end processes, and the crontab."""

from __future__ import annotations

from itertools import pairwise

from ....effects.kinds import Kill, Outside
from ...options import Options
from ..filters import CRONTAB

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...call import Call
    from ...scope import Output

_PGREP = "-u -U -g -G -P -s -t -F -d --signal --euid --uid --parent --pidfile --session --pgroup"
_BY_PARENT = "-P -g -s -F --parent --pgroup --session --pidfile"


def kill(call: Call) -> None:
    signal, targets = "", call.arguments
    if targets[:1] in (["-s"], ["-n"]):
        signal, targets = "".join(targets[1:2]), targets[2:]
    elif targets and targets[0].startswith("-") and targets[0] != "--":
        signal, targets = targets[0][1:], targets[1:]
    if signal in ("0", "l", "L"):
        return
    if "-1" in targets or "1" in targets:
        call.reach(Kill(""))
    for pattern in call.world.stood_for(" ".join(targets), "processes"):
        call.reach(Kill(pattern))


def kill_by_name(call: Call) -> None:
    if not {"-0", "--help", "-h", "-l", "-V", "--version"}.intersection(call.arguments):
        for pattern in _patterns(call):
            call.reach(Kill(pattern))


def find_processes(call: Call) -> Output:
    return "\n".join(call.world.stand_in("processes", each) for each in _patterns(call)) or None


def list_processes(call: Call) -> Output:
    options = Options(
        call.arguments, "-C -c -p -o -u -i --ppid --pid" if call.program == "lsof" else "-C -p -o"
    )
    if name := options.value("-c" if call.program == "lsof" else "-C"):
        return call.world.stand_in("processes", name)
    is_narrowed = call.program == "lsof" or options.has("-p --pid --ppid -g")
    return None if is_narrowed else call.world.stand_in("processes", "")


def windows_kill(call: Call) -> None:
    for option, name in pairwise(call.arguments):
        if option.lower().lstrip("/-") in ("im", "name"):
            call.reach(Kill(name.lower().removesuffix(".exe")))


def crontab(call: Call) -> Output:
    """A new table replaces the old. Only one that was made from the old keeps its jobs."""
    options = Options(call.arguments, "-u")
    if options.has("-l"):
        return call.world.stand_in("file", CRONTAB)
    if not options.has("-e -r -T -V -n -h --help"):
        words = [word for word in options.operands if word != "-"]
        table = call.scope.content(words[0]) if words else call.input
        if CRONTAB not in call.world.stood_for(table, "file"):
            call.reach(Outside("process", "replacing the whole crontab"))
    return None


def _patterns(call: Call) -> list[str]:
    """An empty one picks every process, as of a user."""
    words = [
        word
        for word in call.arguments
        if not (word[1:].isupper() and len(word) > 3 and word[0] == "-")
    ]
    options = Options(words, _PGREP if call.program in ("pgrep", "pkill") else "-u -s --signal")
    if call.program in ("pgrep", "pkill") and options.has(_BY_PARENT):
        return []
    if options.has("-v --inverse") and call.program in ("pgrep", "pkill"):
        return [""]
    return options.operands or [""] * options.has("-u -U --user --euid --uid")
