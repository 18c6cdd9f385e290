"""What a Markdown checkbox looks like. Spotting one needs no Markdown parser."""

from __future__ import annotations

import re

DONE_MARKS = frozenset("xX✓✔✅")
# Tools disagree on these: to some `[-]` is cancelled, and to as many it is in progress.
UNCLEAR_MARKS = frozenset("-~>")
_MARKS = re.escape("".join(sorted({*DONE_MARKS, *UNCLEAR_MARKS, *"/!?"})))
# What follows must not make it a link. Kiro puts a star after the box of an optional task.
_BOX = rf"\[[ \xa0]?([{_MARKS}]?)[ \xa0]?\](?![(\[:])(?:\\?\*(?=\s))?"
CHECKBOX = re.compile(_BOX)
CHECKLIST_LINE = re.compile(rf"[ \t>]*+(?:(?:[-*+]|[0-9]{{1,9}}[.)])[ \t\xa0]*+)++{_BOX}")
_YAML_BLOCK = re.compile(r"([ -]*+)[\w-]++: ++[|>][-+0-9]{0,2} *+(?:#.*)?$")


def has_checkboxes(text: str) -> bool:
    """Those in a YAML block (`details: |`) do not count, even if that YAML is broken."""
    block_indent = None
    for line in text.split("\n"):
        if not line.strip():
            continue
        if block_indent is not None and len(line) - len(line.lstrip()) > block_indent:
            continue
        if CHECKLIST_LINE.match(line):
            return True
        block = _YAML_BLOCK.match(line)
        block_indent = len(block[1]) if block else None
    return False
