"""How to call this agentguard from a shell whose PATH lacks it."""

from __future__ import annotations

import os
import shlex
import sys


def own_command() -> str:
    script = os.path.join(os.path.dirname(sys.executable), "agentguard")
    if os.path.isfile(script):
        # The folder is resolved so that hooks and commands agree on the spelling, which the
        # host's permission rule must match.
        return shlex.quote(os.path.realpath(script))
    return f"{shlex.quote(sys.executable)} -P -m agentguard"
