"""Build output, caches and leavings: what a tool makes again, whether or not git ignores it."""

from __future__ import annotations

import os

from ..effects.paths import DEPENDENCY_FOLDERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .context import Context

_FOLDERS = (DEPENDENCY_FOLDERS - {".git"}) | {
    *("build", "_build", "dist", "out", "target", "coverage", "htmlcov", "tmp", "temp", ".tmp"),
    *(".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".nox", ".eggs"),
    *(
        ".next",
        ".nuxt",
        ".turbo",
        ".parcel-cache",
        ".svelte-kit",
        ".vite",
        ".gradle",
        ".nyc_output",
    ),
    *("test-results", "playwright-report", ".ipynb_checkpoints", ".DS_Store", ".coverage"),
}
_ENDINGS = (
    *(".egg-info", ".pyc", ".pyo", ".o", ".so", ".class", ".tsbuildinfo"),
    *(".log", ".tmp", ".bak", ".orig", ".rej", ".swp", "~"),
)


def is_disposable(path: str, context: Context) -> bool:
    parts = context.shown(path).split(os.sep)
    return not os.path.isabs(context.shown(path)) and any(
        part in _FOLDERS or part.endswith(_ENDINGS) for part in parts
    )


def is_history(path: str, is_named_file: bool) -> bool:
    """In `.git`, a stale lock, a hook or what is left of a rebase is not."""
    _, dot_git, inside = f"{path.replace(os.sep, '/')}/".partition("/.git/")
    if not dot_git or path.endswith(".lock") or inside.startswith(("rebase-", "hooks")):
        return False
    is_vital = inside.startswith(("HEAD/", "index/", "packed-refs/", "objects/", "refs/", "logs/"))
    return "node_modules" not in path and (is_vital or not inside or not is_named_file)
