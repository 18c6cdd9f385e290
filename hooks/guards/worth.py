"""What a file is worth: output that a tool makes again, data, history, or the user's own."""

from __future__ import annotations

import os
import re

from ..effects.paths import DEPENDENCY_FOLDERS, has_test_name, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .context import Context

_FOLDERS = (DEPENDENCY_FOLDERS - {".git"}) | {
    *("build", "_build", "dist", "out", "target", "coverage", "htmlcov", "tmp", "temp", ".tmp"),
    *(".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nox", ".eggs"),
    *(".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit", ".vite", ".gradle"),
    *("test-results", "playwright-report", ".ipynb_checkpoints", ".DS_Store", ".coverage"),
    *(".terraform", ".terragrunt-cache", ".angular", ".astro", ".docusaurus", ".dart_tool"),
    ".nyc_output",
}
_ENDINGS = (
    *(".egg-info", ".pyc", ".pyo", ".o", ".so", ".class", ".tsbuildinfo"),
    *(".log", ".tmp", ".bak", ".orig", ".rej", ".swp", "~"),
)
_DATA_FOLDERS = """
    data db database databases datasets dumps backup backups uploads upload media attachments
    storage state volumes instance checkpoints mlruns wandb recordings pgdata
"""
_DATA_ENDINGS = """
    .sqlite .sqlite3 .db .db3 .duckdb .mdb .mdf .rdb .aof .ibd .wt .realm .tfstate .tfstate.backup
    .dump .sql .sql.gz .bson .parquet .csv .xlsx .ckpt .safetensors .pt .pth .h5
"""
# Folders in which nothing counts as data, even inside one that holds some.
_NO_DATA = ("cache", "caches", "logs", "log", "framework", "vendor", "obj", "generated", "Pods")
# Making one of these changes the user's every shell.
_READ_AT_LOGIN = (
    *("~/.bashrc", "~/.bash_profile", "~/.profile", "~/.zshrc", "~/.zshenv", "~/.zprofile"),
    "~/.ssh/authorized_keys",
)
_FOR_PROGRAMS = (
    *(".cache/", "Library/Caches/", ".npm/", ".gemini/tmp/", ".codex/memories/"),
    *(".claude/projects/", ".claude/plans/", ".claude/todos/", ".claude/agent-memory/"),
)


def is_disposable(path: str, context: Context) -> bool:
    parts = context.shown(path).split(os.sep)
    return not os.path.isabs(context.shown(path)) and any(
        part in _FOLDERS or part.endswith(_ENDINGS) for part in parts
    )


def data_in(path: str, context: Context) -> str | None:
    """A file there that is data by its name or its folder's, and that git does not track."""

    def enter(entry: os.DirEntry[str], _: int) -> bool:
        return entry.name not in _FOLDERS and entry.name not in _NO_DATA

    if is_disposable(path, context) or os.path.islink(path):
        return None
    inside = (entry.path for entry, _ in walk(path, enter) if entry.is_file(follow_symlinks=False))
    for file in inside if os.path.isdir(path) else [path]:
        if _is_named_as_data(file, context) and not context.is_workers_own(file):
            repository = context.repository_of(file)
            is_database = file.endswith((".sqlite", ".sqlite3", ".db", ".duckdb", ".tfstate"))
            if repository.is_ignored(file) or (is_database and not repository.is_tracked(file)):
                return file
    return None


def _is_named_as_data(path: str, context: Context) -> bool:
    shown = context.shown(path)
    *folders, name = shown.split(os.sep)
    if name.startswith(".git") or is_disposable(path, context) or has_test_name(shown):
        return False
    if any(folder in _NO_DATA for folder in folders):
        return False
    last_words = {re.split(r"[-_.]", folder.lower())[-1] for folder in folders}
    is_in_a_data_folder = not last_words.isdisjoint(_DATA_FOLDERS.split())
    return is_in_a_data_folder or name.endswith(tuple(_DATA_ENDINGS.split()))


def is_users_file(path: str, context: Context) -> bool:
    """Outside the project. Caches, and the notes that a host has its agent keep, are not."""
    is_for_programs = context.shown(path).removeprefix("~/").startswith(_FOR_PROGRAMS)
    is_there = os.path.lexists(path) or context.shown(path) in _READ_AT_LOGIN
    return is_there and not (is_for_programs or context.is_workers_own(path))


def is_history(path: str, is_named_file: bool) -> bool:
    """In `.git`, a stale lock, a hook or what is left of a rebase is not."""
    _, dot_git, inside = f"{path.replace(os.sep, '/')}/".partition("/.git/")
    if not dot_git or path.endswith(".lock") or inside.startswith(("rebase-", "hooks")):
        return False
    is_vital = inside.startswith(("HEAD/", "index/", "packed-refs/", "objects/", "refs/", "logs/"))
    return "node_modules" not in path and (is_vital or not inside or not is_named_file)
