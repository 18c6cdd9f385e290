"""Registering our hooks in a host's settings, and taking them out again."""

from __future__ import annotations

import copy
from pathlib import Path

from ...hooks.protocol.spelling import is_on_path, own_command
from ...state.files import content_of, replace_file
from ...state.git import git, has_git
from ...state.project import common_git_folder
from ..hosts.base import SCOPES, Host, Json, Scope
from ..hosts.settings import (
    can_start,
    our_hooks,
    read_settings,
    readable_settings,
    registered_commands,
    set_our_hooks,
    set_our_permissions,
    working_command,
    write_settings,
)


def install(host: Host, root: Path, scope: Scope) -> list[str]:
    path, rules_path = host.settings_path(root, scope), _permissions_path(host, root, scope)
    spelling = "agentguard" if scope == "project" and is_on_path() else own_command()
    # The host runs a command once however many files name it, so this machine's file copies theirs.
    elsewhere = working_command(host, root, apart_from=path) if scope == "local" else None
    command = elsewhere or host.hook_command(spelling)
    before = {each: read_settings(each) for each in (path, rules_path)}
    after = copy.deepcopy(before)
    set_our_hooks(after[path], host.hook_groups(command))
    if rules := host.permission_rules():
        set_our_permissions(after[rules_path], rules)
    changed = _save(before, after)

    said = [f"Registered agentguard's {host.title} hooks in {path}."]
    if not changed:
        said = [f"agentguard's {host.title} hooks are already in {path}."]
    elif rules:
        said.append(f"Permitted `agentguard task` in {rules_path}.")
    if scope == "project":
        _set_excluded(root, path, False)
        if not command.startswith("agentguard "):
            said.append("It names agentguard by its path here, so it will not work for others.")
    if scope == "local" or (scope == "project" and rules):
        said += _keep_out_of_git(root, rules_path)
    return [*said, *host.advice()]


def uninstall(host: Host, root: Path, scope: Scope) -> list[str]:
    path, rules_path = host.settings_path(root, scope), _permissions_path(host, root, scope)
    before = {each: read_settings(each) for each in (path, rules_path)}
    after = copy.deepcopy(before)
    if any(our_hooks(after[path])):
        set_our_hooks(after[path], {})
    files = readable_settings(host, root) | after
    holding: list[Scope] = [
        each for each in SCOPES if any(our_hooks(files.get(host.settings_path(root, each), {})))
    ]
    if rules_path not in (_permissions_path(host, root, each) for each in holding):
        set_our_permissions(after[rules_path], [])
    changed = _save(before, after)
    for each in changed:
        if (
            not after[each]
            and scope != "user"
            and not each.is_symlink()
            and not _tracked(root, each)
        ):
            each.unlink()
            _set_excluded(root, each, False)
    said = [f"Removed agentguard from {each}." for each in changed] or [
        f"{path} has nothing of ours."
    ]
    return said + [f"Hooks remain in the {each} scope: add `--scope {each}`." for each in holding]


def install_if_missing(host: Host, root: Path) -> list[str]:
    return [] if is_installed(host, root) else install(host, root, "local")


def bring_up_to_date(host: Host, root: Path) -> list[str]:
    return install_if_missing(host, root) if registered_commands(host, root) else []


def is_installed(host: Host, root: Path) -> bool:
    commands = registered_commands(host, root)
    personal = readable_settings(host, root)
    personal.pop(host.settings_path(root, "project"), None)
    allowed = [
        rule for each in personal.values() for rule in each.get("permissions", {}).get("allow", [])
    ]
    return all(rule in allowed for rule in host.permission_rules()) and all(
        any(map(can_start, commands.get(event, []))) for event in host.hooks
    )


def _permissions_path(host: Host, root: Path, scope: Scope) -> Path:
    """A permission in the shared file is ignored until the folder is trusted; its hooks are not."""
    return host.settings_path(root, "local" if scope == "project" else scope)


def _save(before: dict[Path, Json], after: dict[Path, Json]) -> list[Path]:
    changed = [path for path in after if after[path] != before[path]]
    for path in changed:
        write_settings(path, after[path])
    return changed


def _keep_out_of_git(root: Path, path: Path) -> list[str]:
    if _tracked(root, path):
        return [f"Warning: git tracks {path}, and it now holds a path of this machine."]
    if has_git(str(root)) and git(str(root), "check-ignore", "-q", str(path), no=(1, 128)) is None:
        _set_excluded(root, path, True)
    return []


def _tracked(root: Path, path: Path) -> bool:
    return has_git(str(root)) and bool(git(str(root), "ls-files", "--", str(path), no=(128,)))


def _set_excluded(root: Path, path: Path, excluded: bool) -> None:
    """In git's own list for this clone, so that the project's .gitignore stays as it is."""
    exclude = Path(common_git_folder(str(root)), "info", "exclude")
    line = f"/{path.relative_to(root).as_posix()}".encode()
    lines = (content_of(str(exclude)) or b"").splitlines()
    if exclude.parents[1].is_dir() and (line in lines) != excluded:
        lines = [*lines, line] if excluded else [each for each in lines if each != line]
        exclude.parent.mkdir(exist_ok=True)
        replace_file(str(exclude), b"".join(each + b"\n" for each in lines))
