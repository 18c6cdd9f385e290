"""Task files: each format is one reader that yields the same tasks."""

from .loading import TaskFile, read_task_file

__all__ = ["TaskFile", "read_task_file"]
