"""Registering our hooks with a host, keeping that up to date, and taking them out again."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...hooks.protocol.spelling import is_on_path, own_command, own_script
from ...state.errors import AgentguardError
from ...state.files import content_of, real_path
from ...state.git import git, has_git
from ...state.project import Project, checkout_root, common_git_folder
from ..hosts.base import Changes, Commands, Host, Scope, all_of, can_start, program_of
from ..hosts.settings_file import is_tracked, write_content
from ..sessions.registration import back_up_registration

_OUR_EXCLUSION = b"# agentguard\n"


def install(host: Host, root: Path, scope: Scope) -> list[str]:
    path, rules_path = host.settings_path(root, scope), host.permissions_path(root, scope)
    command = _command_for(host, root, scope)
    changes = host.registering(root, scope, command)
    _apply(root, changes)
    host.prepare_checkout(root)

    said = [f"Registered agentguard's {host.title} hooks in {path}."]
    if not changes:
        said = [f"agentguard's {host.title} hooks are already in {path}."]
    elif rules_path:
        said.append(f"Permitted `agentguard task` in {rules_path}.")
    if scope == "project":
        _stop_excluding(path)
        if not command.startswith("agentguard "):
            said.append("It names agentguard by its path here, so it will not work for others.")
    if personal := {"local": path, "project": rules_path}.get(scope):
        said += _keep_out_of_git(personal)
    return [*said, *host.advice()]


def uninstall(host: Host, root: Path, scope: Scope) -> list[str]:
    path, rules_path = host.settings_path(root, scope), host.permissions_path(root, scope)
    changes = host.unregistering(root, scope)
    _apply(root, changes)
    changed = [each for each in changes if each in (path, rules_path)]
    for each in changed if scope != "user" else ():
        if not _names_our_path(each):  # Another scope may still need its permission.
            _stop_excluding(each, only_if_marked=each.exists())
        _remove_empty_folders(root, each)
    said = [f"Removed agentguard from {each}." for each in changed]
    remaining = host.registrations(root)
    return [
        *(said or [f"{path} has nothing of ours."]),
        *(f"Hooks remain in the {each} scope: add `--scope {each}`." for each in remaining),
    ]


def install_if_missing(host: Host, root: Path) -> list[str]:
    said = bring_up_to_date(host, root)
    if not has_working_hooks(host, root):
        return [*said, *install(host, root, "local")]
    host.prepare_checkout(root)
    return said


def bring_up_to_date(host: Host, root: Path) -> list[str]:
    """Each registration that there is, where it lies."""
    said: list[str] = []
    for scope, changes in outdated_registrations(host, root):
        path, rules_path = host.settings_path(root, scope), host.permissions_path(root, scope)
        try:
            _apply(root, changes)
        except OSError as error:
            said.append(f"Warning: the hooks in {path} could not be brought up to date: {error}.")
            continue
        if path in changes:
            said += [f"Brought agentguard's {host.title} hooks in {path} up to date."]
            said += [*_warning_if_tracked(path), *host.advice()]
        if rules_path and rules_path in changes and rules_path != path:
            said.append(f"Permitted `agentguard task` in {rules_path}.")
            said += _keep_out_of_git(rules_path)
    return said


def has_working_hooks(host: Host, root: Path) -> bool:
    commands = host.registered_commands(root)
    return all(any(map(can_start, commands.get(event, []))) for event in host.hooks)


def outdated_registrations(host: Host, root: Path) -> Iterator[tuple[Scope, Changes]]:
    for scope, commands in host.registrations(root).items():
        command = _usable(commands) or host.hook_command(own_command())
        if scope == "project" and not os.path.isabs(program_of(all_of(commands)[0])):
            command = all_of(commands)[0]  # It may well work for the others who share the file.
        with suppress(AgentguardError):  # `doctor` reports a file that cannot be read.
            if changes := host.registering(root, scope, command):
                yield scope, changes


def _command_for(host: Host, root: Path, scope: Scope) -> str:
    if scope == "project" and is_on_path():
        return host.hook_command("agentguard")
    # A host runs a command once however many files name it, so this machine's file copies theirs.
    others = [commands for each, commands in host.registrations(root).items() if each != "local"]
    copied = next(filter(None, map(_usable, others)), None) if scope == "local" else None
    return copied or host.hook_command(own_command())


def _usable(commands: Commands) -> str | None:
    """Another install of agentguard may be too old to read the sessions that this one writes."""

    def is_another_install(program: str) -> bool:
        is_script = os.path.isabs(program) and os.path.basename(program) == "agentguard"
        return is_script and real_path(program) != own_script()

    startable = filter(can_start, all_of(commands))
    return next((each for each in startable if not is_another_install(program_of(each))), None)


def _apply(root: Path, changes: Changes) -> None:
    for path, content in changes.items():
        if content is None:
            path.unlink()
        else:
            write_content(path, content)
    back_up_registration(Project(str(root)))


def _remove_empty_folders(root: Path, path: Path) -> None:
    with suppress(OSError, ValueError):  # One is not empty, or the file is in the main checkout.
        for folder in path.relative_to(root).parents[:-1]:
            (root / folder).rmdir()


def _names_our_path(path: Path) -> bool:
    return os.fsencode(own_command()) in (content_of(str(path)) or b"")


def _warning_if_tracked(path: Path) -> list[str]:
    warning = f"Warning: git tracks {path}, and it now holds a path of this machine."
    return [warning] if _names_our_path(path) and is_tracked(path) else []


def _keep_out_of_git(path: Path) -> list[str]:
    """In git's own list for this clone, so that the project's .gitignore stays as it is."""
    checkout = checkout_root(str(path.parent))
    if not checkout or not has_git(checkout) or is_tracked(path):
        return _warning_if_tracked(path)
    exclude, line = _exclusion(checkout, path)
    content = content_of(str(exclude)) or b""
    is_ignored = git(checkout, "check-ignore", "-q", str(path), no=(1, 128)) is not None
    if not is_ignored and line not in content and exclude.parents[1].is_dir():
        # At the top, since the last line may lack its ending.
        write_content(exclude, _OUR_EXCLUSION + line + content)
    return []


def _stop_excluding(path: Path, only_if_marked: bool = False) -> None:
    if not (checkout := checkout_root(str(path.parent))):
        return
    exclude, line = _exclusion(checkout, path)
    content = content_of(str(exclude)) or b""
    if _OUR_EXCLUSION + line in content:
        write_content(exclude, content.replace(_OUR_EXCLUSION + line, b""))
    elif line in (lines := content.splitlines(keepends=True)) and not only_if_marked:
        write_content(exclude, b"".join(each for each in lines if each != line))


def _exclusion(checkout: str, path: Path) -> tuple[Path, bytes]:
    exclude = Path(common_git_folder(checkout), "info", "exclude")
    return exclude, f"/{path.relative_to(checkout).as_posix()}\n".encode()
