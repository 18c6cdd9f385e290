"""Errors whose message is written for the user."""


class AgentguardError(Exception):
    """Something the user can act on. It is shown without a traceback."""


class DamagedState(AgentguardError):
    """A state file is missing, or does not hold what agentguard wrote."""


class NewerFormat(AgentguardError):
    """A state file was written by a later agentguard, and must be left alone."""


class NightCannotGoOn(AgentguardError):
    """No agent can mend it, and it would stop every task."""


class GitFailed(AgentguardError):
    """Git gave no answer: it could not start, died, refused the repository, or took too long."""
