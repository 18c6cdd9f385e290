"""Whether a database is one that tests may empty."""

from __future__ import annotations

import os
import re

from ...state.config.secret_files import start_of
from ...state.files import real_path
from ...state.project import ancestors, is_within
from ..effects.paths import has_test_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..effects.kinds import Target
    from .context import Context

# The files that show that a project has an environment, and those that list its environments.
_OWN_FILES = """
    .env.{0} .env.{0}.local config/environments/{0}.rb config/packages/{0} appsettings.{0}.json
"""
_LISTS = """
    knexfile.js knexfile.ts knexfile.cjs knexfile.mjs config/config.json config/config.js
    config/database.js config/database.yml database.json database.yml dbconfig.yml phinx.php
    phinx.yml atlas.hcl config/packages/doctrine.yaml
"""


def is_for_tests(target: Target, context: Context) -> bool:
    """An address overrides all else, as it does for the frameworks."""
    if target.file and _is_scratch_file(target.file, context):
        return True
    if addresses := [name for name in target.names if "://" in name]:
        return all(map(_is_named_so, addresses))
    if any(map(_is_named_so, (*target.names, target.inherited))):
        return True
    folders = [
        each for each in ancestors(target.folder) if is_within(each, context.project.checkout)
    ]
    return any(
        has_test_name(os.path.basename(name)) and _has_environment(target.program, name, folder)
        for name in target.environments
        for folder in folders
    )


def _is_scratch_file(path: str, context: Context) -> bool:
    return context.place_of(real_path(path)) == "temp" or context.is_workers_own(path)


def _is_named_so(name: str) -> bool:
    """By its host or its own name, and not by its user, its password or a folder above it."""
    if ":memory:" in name or "mode=memory" in name:
        return True
    if settings := re.findall(r"(?i)\b(?:dbname|database|host|server|data source)=([^;\s]+)", name):
        return any(map(has_test_name, settings))
    place = name.rpartition("://")[2].rpartition("@")[2].partition("?")[0]
    return has_test_name(place.partition("/")[0]) or has_test_name(os.path.basename(place))


def _has_environment(program: str, name: str, folder: str) -> bool:
    """`name` may also be the file or the Python module that holds its settings."""

    def exists(file: str) -> bool:
        return os.path.exists(os.path.join(folder, file))

    if "." in name:
        return exists(name) or exists(f"{name.replace('.', os.sep)}.py")
    if program == "artisan":  # Without this file, Laravel falls back on .env.
        return exists(f".env.{name}")
    lists = (
        start_of(os.path.join(folder, each)).decode(errors="replace") for each in _LISTS.split()
    )
    is_listed = any(re.search(rf"\b{re.escape(name)}['\"]? *(?::|=>|\{{)", text) for text in lists)
    return is_listed or any(exists(each.format(name)) for each in _OWN_FILES.split())
