"""The script through which Claude Code starts each command under `run`.

No hook can replace the output of a command that failed, so it is masked on its way out.
"""

from __future__ import annotations

import shlex
import sys
from collections.abc import Mapping

from ....hooks.after_tool import masking_shell

VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"


def prefix_script(
    root: str,
    checkout: str,
    theirs: str | None,
    ignore_file: str | None,
    variables: Mapping[str, str],
) -> str:
    """`theirs` is the user's own prefix. The host gives the whole command line as one argument."""
    python = [sys.executable, "-P", "-m", masking_shell.__name__, root, checkout]
    python += ["env", *(f"{name}={value}" for name, value in variables.items())] * bool(variables)
    shell = theirs or '"${SHELL:-bash}" -c'
    lines = ["#!/bin/sh"]
    if ignore_file:  # Set here, because the sandbox overwrites the variable.
        setting = shlex.quote("'core.excludesFile={}'".format(ignore_file.replace("'", "'\\''")))
        before = "${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }"
        lines.append(f'export GIT_CONFIG_PARAMETERS="{before}"{setting}')
    lines += [
        'case "$1" in',
        # Only the Bash tool's commands end so. Hooks and MCP servers come this way too.
        f"""*' && pwd -P >| '*) exec {shlex.join(python)} {shell} "$1";;""",
        f'*) exec {theirs or "/bin/sh -c"} "$1";;',
        "esac\n",
    ]
    return "\n".join(lines)
