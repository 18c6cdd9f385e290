"""Generates docs/commands.md from the commands' own help. Run this file to write it."""

from pathlib import Path

import typer.main

from agentguard.orchestrator.cli.app import app


def commands(command=None, name="agentguard", parent=None):
    """The full name and the help of each command."""
    command = command or typer.main.get_command(app)
    context = command.context_class(command, parent, name.split()[-1], terminal_width=96)
    if not hasattr(command, "commands"):
        yield name, command.get_help(context)
    for word, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {word}", context)


def reference():
    sections = (f"## {name}\n\n```text\n{text}\n```\n" for name, text in commands())
    opening = (
        "# Commands\n\nThis page is generated from `--help`. A command exits 0 on success, 1 on an "
        "error and 2 on wrong usage,\nunless it says otherwise.\n"
    )
    return "\n".join((opening, *sections))


if __name__ == "__main__":
    (Path(__file__).parents[2] / "docs/commands.md").write_text(reference(), encoding="utf-8")
