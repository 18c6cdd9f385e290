"""Telling an installed file that was edited by hand from one that a package manager wrote."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
import re
import stat

from ...state import generated
from ...state.files import content_of
from .source import Source

# What a package manager writes when it has finished.
_RECEIPT = (
    r"node_modules/\.(?:package-lock\.json|modules\.yaml|yarn-state\.yml|yarn-integrity)$"
    r"|vendor/(?:modules\.txt|autoload\.php)$"
)
# The files that installers keep for themselves, and what generators such as Prisma add.
_NO_PACKAGE = (
    r"node_modules/\.(?!pnpm/[^/]*/)|(?:^|/)\.husky/|vendor/composer/|site-packages/"
    r"(?:_virtualenv\.|easy-install\.pth|[^/]*\.(?:dist-info/|egg-info|egg-link|egg/))"
)
_NODE_PACKAGE = r".*node_modules/(?:@[^/]*/)?[^/]*"


def patched(source: Source) -> list[str]:
    files = {name: found for name, found in source.installed() if stat.S_ISREG(found.st_mode)}
    written = [
        name
        for name, found in files.items()
        if found.st_mtime >= source.since
        and not (generated.is_cache(name) or re.search(_NO_PACKAGE, name))
    ]
    if not written:
        return []
    venvs = tuple(name.removesuffix("pyvenv.cfg") for name in files if name.endswith("pyvenv.cfg"))
    records = sorted((files[n].st_mtime, n) for n in files if n.endswith(".dist-info/RECORD"))
    recorded = {
        name: (moment, digest)
        for moment, record in records
        for name, digest in _recorded(source.folder, record)
    }
    receipts = [(name, files[name].st_mtime) for name in files if re.search(_RECEIPT, name)]
    not_reinstalled = {_package(name) for name in files if files[name].st_ctime < source.since}

    def is_patched(name: str) -> bool:
        if name in recorded:  # Some packages ship with a wrong hash, as Debian's pip does.
            moment, digest = recorded[name]
            return files[name].st_mtime > moment and digest != _hash(f"{source.folder}/{name}")
        if "site-packages/" in name or name.startswith(venvs):
            return "site-packages/" in name
        kind = "node_modules/" if "node_modules/" in name else "vendor/"
        ended = [moment for receipt, moment in receipts if kind in receipt and kind in name]
        is_later = bool(ended) and files[name].st_mtime > max(ended)
        return is_later or _package(name) in not_reinstalled

    return sorted(filter(is_patched, written))


def _package(name: str) -> str:
    found = re.match(_NODE_PACKAGE, name)
    return found[0] if found else os.path.dirname(name)


def _recorded(root: str, record: str) -> list[tuple[str, str]]:
    """The files that a Python package installed, with their hashes."""
    rows = csv.reader(os.fsdecode(content_of(f"{root}/{record}") or b"").splitlines())
    return [(os.path.normpath(f"{record}/../../{row[0]}"), row[1]) for row in rows if len(row) > 1]


def _hash(path: str) -> str:
    digest = hashlib.sha256(content_of(path) or b"").digest()
    return f"sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"
