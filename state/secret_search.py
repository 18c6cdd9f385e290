"""Finds the secret files that exist, fast enough to be asked after every tool call."""

from __future__ import annotations

import os
import time

from .errors import AgentguardError
from .files import read_record, write_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .config.settings import Policy
    from .project import Project

_IN_THE_HOME = """
    .netrc .pgpass .git-credentials .pypirc .npmrc .vault-token .aws/credentials .kube/config
    .docker/config.json .config/gh/hosts.yml .cargo/credentials.toml .claude/.credentials.json
    .codex/auth.json .gemini/oauth_creds.json .ssh/id_rsa .ssh/id_ecdsa .ssh/id_ed25519 .env
"""
_NOT_THE_PROJECTS = """
    .git .agentguard node_modules .venv venv site-packages __pycache__ .tox vendor target .next
    .cache .gradle Pods
"""
# A new file among the nearest names is noticed at once, and one beyond them within a minute.
_NEAR, _FAR, _SECONDS_LISTED = 500, 200_000, 60


def secret_files(project: Project, policy: Policy) -> list[str]:
    """In the caller's checkout, the main one, and the home folder."""
    found = _listed(project, policy)
    if project.checkout != project.root:
        found = _search(project.checkout, policy, _NEAR)[0] + found
    home, is_allowed = os.path.expanduser("~"), policy.paths("secrets", "allow", project.root)
    in_the_home = (os.path.join(home, name) for name in _IN_THE_HOME.split())
    found += (path for path in in_the_home if os.path.isfile(path) and not is_allowed(path))
    return list(filter(os.path.isfile, dict.fromkeys(found)))


def _listed(project: Project, policy: Policy) -> list[str]:
    """Their paths are kept between calls, but only in a project that has state already."""
    if not os.path.isdir(project.state_path()):
        return _search(project.root, policy, _NEAR)[0]
    cache = project.state_path("secret-files.json")
    asked = [project.root, policy.items("secrets", "files"), policy.items("secrets", "allow")]
    listed_at, paths = time.time(), None
    try:
        listing = read_record(cache)
        if listing["asked"] == asked and 0 <= listed_at - listing["at"] < _SECONDS_LISTED:
            listed_at, paths = listing["at"], list(listing["paths"])
            if all(_changed_at(folder) == at for folder, at in listing["folders"].items()):
                return paths
    except (AgentguardError, KeyError, TypeError, AttributeError):
        pass
    near, folders = _search(project.root, policy, _NEAR)
    paths = _search(project.root, policy, _FAR)[0] if paths is None else paths
    paths = list(dict.fromkeys((*near, *paths)))
    try:
        write_record(cache, {"asked": asked, "at": listed_at, "paths": paths, "folders": folders})
    except OSError:
        pass
    return paths


def _search(root: str, policy: Policy, most: int) -> tuple[list[str], dict[str, int]]:
    """Secret files among the nearest `most` names, and when each folder searched last changed."""
    from .config.secret_files import SecretFiles

    # Asking git would cost more than the whole hook, and masking a fixture does little harm.
    kinds = SecretFiles(policy, root, is_tracked=lambda _: False)
    found: list[str] = []
    searched: dict[str, int] = {}
    folders, passed_over = [root], _NOT_THE_PROJECTS.split()
    for folder in folders:
        if most <= 0:
            break
        searched[folder] = _changed_at(folder)
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        most -= len(entries) + 5  # Opening a folder costs as much as a few names.
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders += [] if entry.name in passed_over else [entry.path]
            elif kinds.is_secret(entry.path):
                found.append(entry.path)
    return found, searched


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return 0
