"""Gemini CLI."""

from .host import Gemini

__all__ = ["Gemini"]
