"""Programs that run a command on another machine or in a container.

Its files are not ours to look at, so only what it does to databases, services and secrets is kept.
"""

from __future__ import annotations

import os
import re

from .....state.config.secret_files import start_of
from .....state.project import is_within
from ....effects.kinds import Delete, Effect, Kill, Outside, Read
from ....effects.paths import DEPENDENCY_FOLDERS, UNKNOWN, entries_in
from ...options import Options
from ...scope import Matched, Scope
from ..unknown import unknown
from .arguments import Arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...call import Call
    from ...scope import Output

_SSH = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w -B"
# Of the options of `run` and `exec`, these take no value. There are far more that do.
_SWITCHES = """
    --rm --init --privileged --detach --interactive --tty --no-TTY --no-tty --read-only --no-deps
    --service-ports --build --remove-orphans --quiet --quiet-pull --use-aliases --publish-all
"""
# The words that lead up to the command, and the option that holds it if it does not follow them.
_PLATFORMS = {
    "heroku": ("run|run:detached", ""),
    "fly": ("ssh console", "-C|--command"),
    "flyctl": ("ssh console", "-C|--command"),
    "gcloud": ("compute ssh", "--command"),
    "aws": ("ecs execute-command", "--command"),
    "kamal": ("app|server exec", ""),
    "devcontainer": ("exec", ""),
    "vagrant": ("ssh", "-c|--command"),
    "ansible": ("...", "-a|--args"),
}
_PLATFORM_OPTIONS = "-a --app -r --remote --roles -d --destination --workspace-folder --config"
# Images that take their program's arguments, by the last part of their name.
_ENTRY_POINTS = {
    **{name: name for name in ("terraform", "flyway", "liquibase", "migrate", "dbmate", "atlas")},
    **{name: name for name in ("kubectl", "helm", "rclone", "mc", "pulumi")},
    "aws-cli": "aws",
    "opentofu": "tofu",
}
_COMPOSE_FILES = r"(?:docker-)?compose(?:\.override)?\.ya?ml"
_SHOWS_NO_VALUES = (
    "-q|--quiet|-o|--output|--services|--volumes|--networks|--images|--profiles|--hash"
)
_DATA_FOLDERS = r"/var/lib/(?:postgres|mysql|mongo|redis|clickhouse|elastic)|/(?:data|bitnami)\b"
_MADE_AGAIN = {*DEPENDENCY_FOLDERS, "tmp", "build", "dist", "cache", ".cache", ".next", "target"}


def ssh(call: Call) -> Output:
    """Its key is used, not shown."""
    host, *rest = Options(call.arguments, _SSH, in_order=True).operands or [""]
    words = Options(rest, _SSH, in_order=True).operands
    output, effects = _run(
        call, host.rpartition("@")[2], ["sh", "-c", " ".join(words)] if words else ["sh"]
    )
    for path in _deleted_folders(effects):
        if _MADE_AGAIN.isdisjoint(path.split("/")) or path.endswith("/.git"):
            call.reach(Outside("remote-files", f"deleting {path} on {host}"))
    return output


def container(call: Call) -> Output:
    """`exec` and `run`, also of Compose."""
    arguments, words = Arguments(call.arguments), call.arguments
    leads = ("exec|run", "container|compose exec|run")
    if not (matched := next(filter(None, map(arguments.matched, leads)), None)):
        return _manage_containers(call, arguments)
    words = words[words.index(matched[-1]) + 1 :]
    options = Options(words, " ".join(filter(_takes_a_value, words)), in_order=True)
    name, *command = options.operands or [""]
    settings = [each for each in options.values("-e --env") if "=" in each]
    is_fresh = matched[-1] == "run"
    entry_point = options.value("--entrypoint")
    if is_fresh and entry_point is None:
        entry_point = _ENTRY_POINTS.get(os.path.basename(name).partition(":")[0])
    if entry_point and command[:1] != [entry_point]:
        command.insert(0, entry_point)
    output, effects = _run(call, name, ["env", *settings, *command] if command else [], is_fresh)
    for path in _deleted_folders(effects):
        has_volumes = not is_fresh or options.has("--volumes-from")
        if not _deletes_in_mount(call, path, options) and has_volumes:
            _note_lost_volume(call, path)
    return output


def _manage_containers(call: Call, arguments: Arguments) -> Output:
    def is_among(*rows: str) -> bool:
        return any(map(arguments.matched, rows))

    unknown(call)
    lead = "" if call.program.endswith("compose") else "compose "
    if is_among(f"{lead}config|convert !{_SHOWS_NO_VALUES}") and _fills_in_secrets(call, arguments):
        return call.world.stand_in("credential", "what `compose config` gives without `--quiet`")
    if call.program.endswith("compose"):  # It keeps to the project's containers.
        return None
    if is_among("ps !-f|--filter", "container ls|ps|list !-f|--filter"):
        return call.world.stand_in("processes", "")
    is_for_all = "" in call.world.stood_for(" ".join(call.arguments), "processes")
    if is_for_all and is_among("kill", "rm -f|--force", "container kill", "container rm -f"):
        call.reach(Outside("process", "ending every container on the machine"))
    if copied := arguments.matched("cp * *:/*") or arguments.matched("compose cp * *:/*"):
        # A client in the container may be given that file next.
        source, target = copied[-2], copied[-1].partition(":")[2]
        for path in (target, os.path.join(target, os.path.basename(source))):
            if not os.path.lexists(path):
                call.world.written[path] = call.scope.content(source)
    return None


def _fills_in_secrets(call: Call, arguments: Arguments) -> bool:
    """Whether Compose takes any from outside its files. Files that cannot be read may."""
    from .....state.secret_values import is_credential_name

    usual = (e.name for e in entries_in(call.scope.folder) if re.fullmatch(_COMPOSE_FILES, e.name))
    texts = [start_of(call.path(name)) for name in arguments.values("-f|--file") or usual]
    text = b"\n".join(texts).decode(errors="replace")
    if not (texts and all(texts)) or re.search(r"\b(?:env_file|include|extends):", text):
        return True
    # A variable is named after a dollar sign, or stands alone to be passed through.
    names = map("".join, re.findall(r"(?m)\$\{?(\w+)|^[ -]*+([A-Z_0-9]+):?\s*?$", text))
    has_secret = any(is_credential_name(n) or n.endswith(("_URL", "_URI", "_DSN")) for n in names)
    return arguments.has("--environment") or (has_secret and not arguments.has("--no-interpolate"))


def kubectl(call: Call) -> Output:
    if not Arguments(call.arguments).matched("exec|rsh *"):
        return unknown(call)
    valued = "-n --namespace -c --container --context --kubeconfig"
    options = Options(call.arguments, valued)
    pod = " ".join((*options.operands[1:2], *options.values("-n --namespace")))
    output, effects = _run(call, pod, options.operands[options.before_dashes or 2 :])
    for path in _deleted_folders(effects):
        _note_lost_volume(call, path)
    return output


def platform(call: Call) -> Output:
    lead, option = _PLATFORMS[call.program]
    arguments = Arguments(call.arguments)
    if (matched := arguments.matched(lead)) is None:
        from .databases import framework

        return framework(call)
    if option:
        command = " ".join(arguments.values(option))
    else:
        words = call.arguments[call.arguments.index(matched[-1]) + 1 :]
        command = " ".join(Options(words, _PLATFORM_OPTIONS, in_order=True).operands)
    return _run(call, call.program, ["sh", "-c", command])[0]


def development_box(call: Call) -> Output:
    """Sail, DDEV and Lando hand commands on to the project's container."""
    words = call.arguments[1:] if call.arguments[:1] == ["exec"] else call.arguments
    words = ["artisan", *words[1:]] if words[:1] in (["art"], ["a"]) else words
    return _run(call, call.program, words)[0]


def _run(
    call: Call, place: str, words: list[str], is_fresh: bool = False
) -> tuple[Output, list[Effect]]:
    """What it prints, and all its effects. A fresh container has no processes or secrets."""
    scope = Scope(call.world, os.sep + UNKNOWN)
    scope.heredocs, scope.has_sourced = call.scope.heredocs, True
    scope.elsewhere, scope.project_folder_there = place or "?", call.scope.project_folder
    scope.is_bare = is_fresh
    with call.world.aside() as effects, call.world:
        output = call.shell.run(words, scope, call.stdin)
    for effect in effects:
        is_shown = isinstance(effect, Read) and effect.verb == "read" and effect.certain
        is_moot = is_fresh and isinstance(effect, Kill | Read)
        if (isinstance(effect, Outside) or is_shown) and not is_moot:
            effect.is_indirect = True
            call.emit(effect)
    return output, effects


def _takes_a_value(word: str) -> bool:
    if word.startswith("--"):
        return word not in _SWITCHES.split()
    return len(word) == 2 and word[0] == "-" and word[1] not in "ditTPq"


def _deleted_folders(effects: list[Effect]) -> list[str]:
    deletions = (each for each in effects if isinstance(each, Delete) and not each.moved)
    return [
        each.path for each in deletions if each.recursive or not each.by_name or "*" in each.path
    ]


def _deletes_in_mount(call: Call, path: str, options: Options) -> bool:
    mounts = [each.split(":") for each in options.values("-v --volume")]
    for fields in options.values("--mount"):
        found = (
            re.search(f"(?:{keys})=([^,]*)", fields)
            for keys in ("source|src", "target|dst|destination")
        )
        mounts.append([each[1] for each in found if each])
    if path[1:2] == UNKNOWN:  # It is relative.
        path = (options.value("-w --workdir") or "/") + path[2:]
    for source, inside in (each[:2] for each in mounts if len(each) > 1 and "ro" not in each[2:]):
        if not is_within(path, inside):
            continue
        if "/" in source or source == ".":
            below = re.split(f"/[^/]*[*{UNKNOWN}]", path[len(inside) :])[0]
            first = len(call.world.effects)
            call.delete(Matched(source + below), recursive=True)
            call.world.effects[first].is_indirect = True
        else:
            call.reach(Outside("volume", f"emptying the volume {source}"))
        return True
    return False


def _note_lost_volume(call: Call, path: str) -> None:
    if re.match(_DATA_FOLDERS, path) and _MADE_AGAIN.isdisjoint(path.split("/")):
        call.reach(Outside("volume", f"deleting {path} in a container"))
