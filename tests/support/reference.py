"""Generates docs/commands.md from the commands' own definitions. Run this file to write it."""

import enum
import inspect
import typing
from pathlib import Path

import typer.main

from agentguard.orchestrator.cli.app import app

OPENING = """\
# Commands

This page is generated from the commands' help. A command exits 0 on success, 1 on an error and 2 on
wrong usage, unless it says otherwise. `agentguard --version` prints the version.
"""


def commands(command=None, name="agentguard"):
    """Each command, with its full name."""
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        yield name, command
    for word, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {word}")


def _option(option, hint):
    kinds = [kind for kind in (hint, *typing.get_args(hint)) if isinstance(kind, enum.EnumType)]
    choices = "\\|".join(each for kind in kinds for each in kind)
    value = "" if option.is_flag else f" {choices or option.metavar or option.name.upper()}"
    default = getattr(option.default, "value", option.default)
    usual = f" Default: `{default}`." if default and not option.required else ""
    return f"| `{', '.join(option.opts)}{value}` | {option.help}{usual} |"


def _section(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    hints = typing.get_type_hints(inspect.unwrap(command.callback))
    options = [_option(each, hints[each.name]) for each in command.params if each not in arguments]
    usage = " ".join([name, *(each.metavar or each.name.upper() for each in arguments)])
    table = "\n".join(["| Option | Meaning |", "|---|---|", *options]) if options else None
    examples = inspect.cleandoc(command.epilog.partition("Example:")[2])
    parts = (f"## `{usage}`", inspect.cleandoc(command.help), table, f"```sh\n{examples}\n```\n")
    return "\n\n".join(filter(None, parts))


def reference():
    return "\n".join((OPENING, *(_section(*each) for each in commands())))


if __name__ == "__main__":
    (Path(__file__).parents[2] / "docs/commands.md").write_text(reference(), encoding="utf-8")
