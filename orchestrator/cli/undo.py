"""Seeing a night's changes, and taking them back."""

from __future__ import annotations

from .common import Commands

task_commands, session_commands = Commands(""), Commands("")
