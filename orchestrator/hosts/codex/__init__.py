"""Codex CLI."""

from .host import Codex

__all__ = ["Codex"]
