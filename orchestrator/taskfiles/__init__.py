"""Task files: each family of formats has one reader, and all yield the same tasks.

The parsers are slow to import, and most commands read no task file, so they are loaded on use.
"""

from __future__ import annotations

from pathlib import Path

from .model import READ_AS, TaskFile

__all__ = ["READ_AS", "TaskFile", "current_digest", "read_task_file"]


def read_task_file(path: Path, tag: str | None = None, read_as: str | None = None) -> TaskFile:
    from .loading import contents_of, read_contents

    return read_contents(path, contents_of(path), tag, read_as)


def current_digest(path: Path) -> str:
    """As `TaskFile.digest` would be now. Raises if the file or folder cannot be read."""
    from .loading import contents_of, digest_of

    return digest_of(contents_of(path))
