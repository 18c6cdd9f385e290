"""Keeps a coding agent on its task list overnight, and stops the irreversible."""

__version__ = "0.3.0"
