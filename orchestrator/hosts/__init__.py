"""The hosts, as a person's commands see them: where hooks go, what breaks them, how to launch."""

from ...state.errors import AgentguardError
from .base import Host
from .claude.host import Claude
from .codex.host import Codex
from .copilot import Copilot
from .gemini.host import Gemini
from .opencode.host import OpenCode

HOSTS: dict[str, Host] = {
    host.name: host for host in (Claude(), Codex(), Gemini(), Copilot(), OpenCode())
}


def host_named(name: str) -> Host:
    if name not in HOSTS:
        raise AgentguardError(f"There is no host {name!r}. The hosts are {', '.join(HOSTS)}.")
    return HOSTS[name]
