"""The commands that a project keeps under a name: package scripts, and make's and just's targets.

Of what they do, only harm that cannot be taken back is kept. The rest is the project's business.
"""

from __future__ import annotations

import json
import os
from itertools import islice

from ....state.config.secret_files import start_of
from ....state.project import ancestors
from ...effects.kinds import Delete, Discard, Outside, Push
from ...effects.paths import DEPENDENCY_FOLDERS, walk, wildcard
from ..options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from ..call import Call

_MAKE = "-C --directory -f --file --makefile -I -o -W --justfile -d --working-directory"
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
# For each program, its files, and the keys that lead to its table of commands.
_TABLES = {
    "composer": (["composer.json"], "scripts"),
    "deno": (["deno.json"], "tasks"),
    "task": (["Taskfile.yml", "Taskfile.yaml", "taskfile.yml"], "tasks"),
    "poe": (["pyproject.toml"], "tool poe tasks"),
    "pdm": (["pyproject.toml"], "tool pdm scripts"),
    "pipenv": (["Pipfile"], "scripts"),
}


def run_package_script(call: Call, name: str, words: list[str], packages: list[str]) -> bool:
    """Whether there is one, in the workspaces that `packages` picks or else the nearest."""
    found = False
    for path in _workspaces(call, packages) if packages else _nearest(call, ["package.json"]):
        scripts = _table(call, path, "scripts")
        for each in (each for each in scripts if wildcard(each, name)):
            found = True
            for stage in (f"pre{each}", each, f"post{each}"):
                _follow(call, path, stage, _commands(scripts.get(stage)), words * (stage == each))
    return found


def run_named(call: Call, name: str, words: list[str]) -> bool:
    files, keys = _TABLES[call.program]
    for path in _nearest(call, files):
        if commands := _commands(_table(call, path, keys).get(name), call.program):
            _follow(call, path, name, commands, words)
            return True
    return False


def named_task(call: Call) -> None:
    options = Options(call.arguments, "-d --dir --working-dir")
    call.enter(options.value("-d --dir --working-dir"))
    names = [word for word in options.operands if word not in ("run", "run-script")]
    if not options.has("-n --dry --dry-run -l --list --summary"):
        for name in names if call.program == "task" else names[:1]:
            run_named(call, name, [])
    if call.program == "composer" and names[:1] == ["exec"]:
        call.run(names[1:])


def several_scripts(call: Call) -> None:
    """npm-run-all and concurrently, and Turborepo and Lerna for each workspace."""
    options = Options(call.arguments, "-F --filter --scope -n --names -c --concurrency")
    picked = options.values("-F --filter --scope")
    for word in () if options.has("--dry --dry-run") else options.operands:
        if call.program == "concurrently" and not word.startswith("npm:"):
            _follow(call, call.path("package.json"), word, [word], [])
        elif call.program not in ("turbo", "lerna"):
            run_package_script(call, word.removeprefix("npm:"), [], [])
        elif not run_package_script(call, word, [], picked or ["*"]) and not picked:
            run_package_script(call, word.removeprefix("//#"), [], [])  # The root's own.


def nx(call: Call) -> None:
    """The targets that are package scripts."""
    options = Options(call.arguments, "-t --target --targets -p --projects")
    match options.operands:
        case ["run", target, *_]:
            package, _, name = target.partition(":")
            run_package_script(call, name, [], [package])
        case ["run-many" | "affected", *_]:
            for name in options.values("-t --target --targets"):
                run_package_script(call, name, [], options.values("-p --projects") or ["*"])
        case [name, package, *_]:
            run_package_script(call, name, [], [package])


def make(call: Call) -> None:
    from .recipes import Justfile, Makefile

    options = Options(call.arguments, _MAKE)
    if options.has("-n --dry-run --just-print -q --question -l --list --show --summary -h --help"):
        return
    for folder in options.values("-C --directory"):
        call.enter(folder)
    is_just = call.program == "just"
    named = options.values("-f --file --makefile --justfile")
    settings = dict(word.split("=", 1) for word in options.operands if "=" in word)
    goals = [word for word in options.operands if "=" not in word and not word.isdecimal()]
    for path in _nearest(call, named or (_JUSTFILES if is_just else _MAKEFILES), upwards=is_just):
        recipes = (Justfile if is_just else Makefile)(
            path, settings, lambda each: _text(call, each)
        )
        for target, commands in recipes.commands(goals):
            _follow(call, path, target, commands, [])


def _follow(call: Call, path: str, name: str, commands: list[str], words: list[str]) -> None:
    key = ("task", path, name, *commands, *words, str(call.scope.variables))
    running = call.world.remembered.setdefault("running tasks", set())
    if key in call.world.remembered or (path, name) in running:
        return
    call.world.remembered[key] = True
    running.add((path, name))
    with call.world.aside() as effects:
        for command in commands:
            scope = call.scope.copy()
            scope.has_sourced, scope.arguments = True, [name, *words]
            scope.move_to(scope.folder if scope.elsewhere else os.path.dirname(path))
            with call.world:
                call.shell.script(command.rstrip() + ' "$@"' * bool(words), scope)
    running.discard((path, name))
    for effect in effects:
        if isinstance(effect, Outside | Delete | Discard | Push):
            effect.is_indirect, effect.source = True, ""
            call.emit(effect)


def _nearest(call: Call, names: Iterable[str], upwards: bool = True) -> list[str]:
    folders = ancestors(call.scope.project_folder)[: None if upwards else 1]
    paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders for name in names)
    found = (path for path in paths if call.world.written.get(path) or os.path.isfile(path))
    return list(islice(found, 1))


def _workspaces(call: Call, wanted: list[str]) -> Iterator[str]:
    top = call.scope.project_folder
    entries = walk(
        top, lambda entry, depth: depth < 4 and entry.name not in DEPENDENCY_FOLDERS, 5000
    )
    for path in (
        entry.path for entry, depth in entries if entry.name == "package.json" and depth > 1
    ):
        name, folder = str(_table(call, path, "").get("name")), os.path.dirname(path)
        spellings = (name, name.rpartition("/")[2], os.path.relpath(folder, top))
        if any(wildcard(each, word.strip("./")) for each in spellings for word in wanted):
            yield path


def _text(call: Call, path: str) -> str:
    return call.world.written.get(path) or start_of(path).decode("utf-8-sig", "replace")


def _table(call: Call, path: str, keys: str) -> dict[str, Any]:
    try:
        table = _parsed(path, _text(call, path))
        for key in keys.split():
            table = table[key]
    except Exception:
        return {}  # Its own program cannot read it either.
    return table if isinstance(table, dict) else {}


def _parsed(path: str, text: str) -> Any:
    if path.endswith(".json"):
        return json.loads(text)
    if path.endswith((".yml", ".yaml")):
        import yaml

        return yaml.safe_load(text)
    import tomllib

    return tomllib.loads(text)


def _commands(entry: Any, program: str = "") -> list[str]:
    """An entry is a command, a list of entries, or a table with one under a well-known key."""
    if isinstance(entry, str):
        is_reference = program == "composer" and entry.startswith("@") and entry[:5] != "@php "
        return [f"composer {entry[1:]}" if is_reference else entry.removeprefix("@")]
    if isinstance(entry, dict):
        others = [*entry.get("deps", []), *[entry.get("task")] * ("task" in entry)]
        calls = [f"{program} {each}" for each in others if isinstance(each, str)]
        entry = [*calls, *map(entry.get, ("cmd", "cmds", "shell", "command", "composite"))]
    if not isinstance(entry, list):
        return []
    return [each for item in entry for each in _commands(item, program)]
