"""Keeps credentials out of what is stored or shown."""

from __future__ import annotations

import re

from .text import one_line

_VALUE = r"""(?:"[^"]*"?|'[^']*'?|[^\s"';&|]+)"""
_SENSITIVE = (
    r"[\w-]{0,40}(?:key|token|secret|passw(?:or)?d|pass|pwd|credentials?|auth\w*|cookie)[\w-]{0,40}"
)
# In each, the first group stays and the rest of the match is masked.
_CREDENTIALS = (
    r"(://)(?:[^/\s@]+|[^/\s@:]+:[^\s@]+)(?=@)",
    r"(?i)(\b(?:bearer|basic|token) +)[^\s\"']{6,}",
    rf"(?i)(\b{_SENSITIVE}[\"']? *[=:] *){_VALUE}",
    rf"(?i)((?:--|\w_|:_){_SENSITIVE} +|\s(?:-u|--user) *(?=\S+:)"
    rf"|\b(?:mysql\w*|sshpass|login|redis-cli|secret)\b[^|;&]*? (?:-[pab] ?|--body )){_VALUE}",
    rf"(\b[A-Z][A-Z0-9_]*=){_VALUE}",
    r"()\b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox\w|npm|pypi|hf)[-_][\w-]{8,}|\b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{10,}",
    r"()(?<![\w+=-])(?=[a-zA-Z+_-]*\d)(?=[\d+_-]*[a-zA-Z])[\w+=]{24,}",
)


def masked(text: str) -> str:
    text = one_line(text[:2000], 1000)
    for pattern in _CREDENTIALS:
        text = re.sub(pattern, lambda found: f"{found[1] or ''}***", text)
    return one_line(text, 300)
