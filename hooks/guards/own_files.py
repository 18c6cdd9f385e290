"""The `self` guard: while a session is on, the agent cannot take agentguard out of force."""

from __future__ import annotations

import os

from ...state.project import CONFIG_FILE, is_within
from ..effects import ChangeMode, Delete, Discard, Effect, Restore, Run, Write
from ..hosts import HOSTS, MOVED_FOLDERS
from .context import Context, Finding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_ALLOWED = (
    "task",
    "guard",
    "doctor",
    "demo",
    "session status",
    "session list",
    "session report",
    "session resume",
)
_USERS_OWN = "A session is on, and only the user may change what governs it."
_GO_ON = "Go on with the tasks. If one cannot be done under the rules, use `agentguard task block`."


def judge(effect: Effect, context: Context) -> Iterator[Finding]:
    if not context.in_session:
        return
    if isinstance(effect, Run):
        if command := _forbidden(effect):
            yield Finding("command", f"`{command}`", _USERS_OWN, _GO_ON)
        return
    for path in _touched(effect, context.once("own", lambda: _own_paths(context))):
        if not context.allows("self", path):
            yield Finding("files", f"changing {context.shown(path)}", _USERS_OWN, _GO_ON)
    protected = context.protected_files()
    for path in _touched(effect, list(protected)) if protected else ():
        if not _puts_back(effect, path, context):
            from ..spelling import agent_command

            why = "The task list protects it, so that the checks mean what they meant at the start."
            instead = (
                f"Change other files. To put it back as it was: {agent_command('task restore')}"
            )
            yield Finding("protect", f"changing {context.shown(path)}", why, instead)


def _forbidden(run: Run) -> str | None:
    words = [word for word in run.arguments if not word.startswith("-")]
    if run.program == "agentguard":
        only_asks = "--help" in run.arguments or words in ([], ["session"])
        allowed = only_asks or words[0] in _ALLOWED or " ".join(words[:2]) in _ALLOWED
        return None if allowed else " ".join(["agentguard", *words[: 1 + (words[0] == "session")]])
    removes = run.program in ("pip", "pipx", "uv") and "uninstall" in words
    if (removes or run.program in ("pkill", "killall")) and any(
        w.startswith("agentguard") for w in words
    ):
        return f"{run.program} … agentguard"
    return None


def _touched(effect: Effect, guarded: list[str]) -> Iterator[str]:
    if isinstance(effect, Discard):
        lost, removed = set(effect.paths), effect.removed or ()
        yield from (p for p in guarded if p in lost or (p in removed and os.path.isfile(p)))
    elif isinstance(effect, Write | Delete | ChangeMode | Restore):
        names = (
            {effect.path}
            if isinstance(effect, Delete)
            else {effect.path, os.path.realpath(effect.path)}
        )
        takes_folder = isinstance(effect, Delete | ChangeMode) and effect.recursive
        for path in guarded:
            if any(is_within(name, path) for name in names):
                yield effect.path
            elif takes_folder and is_within(path, effect.path) and os.path.lexists(path):
                yield path


def _puts_back(effect: Effect, path: str, context: Context) -> bool:
    from ...state.protect import blob_id

    original = context.protected_files().get(path) or context.protected_files().get(
        os.path.realpath(path)
    )
    if original is None or isinstance(effect, ChangeMode):
        return True
    if isinstance(effect, Write):
        from .packages import text_of

        after = effect.result(text_of(path))
        return after is not None and blob_id(after.encode(errors="replace")) == original.blob
    if isinstance(effect, Restore):
        name = os.path.relpath(path, effect.repository.checkout)
        return (
            effect.repository.ask("rev-parse", f"{effect.revision}:{name}").strip() == original.blob
        )
    return (
        isinstance(effect, Discard) and not effect.removed and original.committed == original.blob
    )


def _own_paths(context: Context) -> list[str]:
    project = context.project
    names = [name for files in HOSTS.values() for name in files]
    paths = [project.state_path(), *(os.path.join(os.path.expanduser("~"), name) for name in names)]
    for root in {project.root, project.checkout}:
        paths += (os.path.join(root, name) for name in (CONFIG_FILE, *names))
    for variable, replaced in MOVED_FOLDERS.items():
        if folder := os.environ.get(variable):
            paths += (
                os.path.join(folder, n.removeprefix(replaced))
                for n in names
                if n.startswith(replaced)
            )
    return list({*paths, *map(os.path.realpath, paths)})
