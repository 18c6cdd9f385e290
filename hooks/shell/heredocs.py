"""Takes heredocs out of a command before it is parsed, leaving a redirect from a marker.

The grammar ends a body at any line that starts like its delimiter, takes a first line that starts
with a backslash for arguments, and fails on `cat <<E; cmd` and on two heredocs in one line.
"""

from __future__ import annotations

import re

from .scope import HEREDOC, Heredoc

_OPERATOR = r"""(?<!<)<<(-?)[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|(\\?)([^\s;&|<>()'"]+))"""
_REST_OF_LINE = r"""(?s)(?>(?:\\.|'[^']*+'|"(?>(?:\\.|[^"\\]++)*)"|[ \t]#[^\n]*+|[^\n])*)\n?"""
_MOST_UNENDED = 30


def lifted(command: str, only_text: set[int], first_number: int) -> tuple[str, list[Heredoc]]:
    """`only_text` has the places where `<<` has turned out to be no operator."""
    operator, rest_of_line = re.compile(_OPERATOR), re.compile(_REST_OF_LINE)
    pieces: list[str] = []
    heredocs: list[Heredoc] = []
    copied = line_end = body_start = searched = unended = 0
    while unended < _MOST_UNENDED and (found := operator.search(command, searched)):
        searched = found.end()
        if copied < line_end <= found.start():  # Past the line whose bodies were taken.
            pieces.append(command[copied:line_end])
            copied = searched = body_start
            continue
        if "((" in command[max(0, found.start() - 80) : found.start()].rpartition(")")[2]:
            continue  # A shift, in arithmetic.
        on_same_line = found.start() < line_end
        rest = rest_of_line.match(command, searched)
        start = body_start if on_same_line or not rest else rest.end()
        delimiter, tabs = re.escape(found[2] or found[3] or found[5]), "\t*" * len(found[1])
        end = re.compile(rf"(?m)^{tabs}{delimiter}(?:\r?$\n?|(?=\)))").search(command, start)
        if not end or found.start() in only_text:
            unended += 1
            continue
        body = (
            re.sub(r"(?m)^\t+", "", command[start : end.start()])
            if tabs
            else command[start : end.start()]
        )
        pieces += (command[copied : found.start()], f"<{HEREDOC}{first_number + len(heredocs)}")
        heredocs.append(Heredoc(found.start(), body, bool(found[5]) and not found[4]))
        copied, line_end, body_start = searched, line_end if on_same_line else start, end.end()
    if copied < line_end:
        pieces.append(command[copied:line_end])
        copied = body_start
    return "".join((*pieces, command[copied:])), heredocs
