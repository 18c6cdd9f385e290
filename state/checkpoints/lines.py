"""Merging two changes to one text that git calls a conflict only because they are neighbours."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, product, takewhile
from typing import NamedTuple

from .store import Checkpoints

# Files in which additions at one place do not depend on each other, or on their order.
_CHANGELOG = (
    r"(?i)(?:^|/)(?:change[\w-]*|history|news|release[\w-]*|notes|authors|contributors)"
    r"(?:\.(?:txt|md|rst|adoc))?$|(?:^|/)\.\w+ignore$"
)
_PROSE = (".md", ".markdown", ".rst", ".adoc")
_DIFF = ("diff", "-U0", "--inter-hunk-context=0", "--histogram", "--text", "--no-color")


class _Edit(NamedTuple):
    """`lines` take the place of the base's from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def merge_neighbours(
    checkpoints: Checkpoints, path: str, blobs: list[str], texts: list[bytes]
) -> bytes | None:
    """`blobs` and `texts` are the base's, ours and theirs. None if the two truly conflict."""
    is_changelog = bool(re.search(_CHANGELOG, path))
    if not texts[0] and not is_changelog:
        return None
    is_prose = is_changelog or path.lower().endswith(_PROSE)
    base = _lines(texts[0])
    ours, theirs = (list(_edits(checkpoints, blobs[0], blobs[n], base, texts[n])) for n in (1, 2))
    if is_prose:
        ours, theirs = list(_divided(ours, theirs)), list(_divided(theirs, ours))
    edits = set(ours) | set(theirs)
    for one, other in product(sorted(edits - set(theirs)), sorted(edits - set(ours))):
        if one.start <= other.end and other.start <= one.end:
            joined = _joined(one, other) if is_prose else None
            both = set(joined or _apart(one, other, base) or ())
            replaced = {one, other} - both
            if not both or not replaced <= edits:  # An edit can be moved only once.
                return None
            edits = edits - replaced | both - {one, other}
    ordered = [_Edit(0, 0, ()), *sorted(edits), _Edit(len(base), len(base), ())]
    if any(first.end > second.start for first, second in pairwise(ordered)):
        return None
    text = b"".join(b"".join(a.lines + base[a.end : b.start]) for a, b in pairwise(ordered))
    was_closed, *are_closed = (each[-1:] in b"\n" for each in texts)
    is_closed = all(are_closed) if was_closed else any(are_closed)
    return text if is_closed else text.removesuffix(b"\n")


def _lines(text: bytes) -> tuple[bytes, ...]:
    return tuple(io.BytesIO(text if text[-1:] in b"\n" else text + b"\n"))


def _edits(
    checkpoints: Checkpoints, old: str, new: str, base: tuple[bytes, ...], text: bytes
) -> Iterator[_Edit]:
    lines = _lines(text)
    patch = checkpoints.git(*_DIFF, "--no-ext-diff", "--no-textconv", old, new)
    for numbers in re.findall(rb"(?m)^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", patch):
        start, removed, first, added = (int(number or 1) for number in numbers)
        start, first = start - bool(removed), first - bool(added)
        # To git, a last line has changed when it only gained its line break.
        same = _shared(base[start : start + removed], lines[first : first + added])
        if same < max(removed, added):
            yield _Edit(start + same, start + removed, lines[first + same : first + added])


def _apart(one: _Edit, other: _Edit, base: tuple[bytes, ...]) -> list[_Edit] | None:
    """The two edits, placed so that one ends before the other begins."""
    if _repeats(one, other) or _repeats(other, one):
        return None
    if one.start == one.end == other.start == other.end:
        return None  # Nothing says which of two additions comes first.
    for pair in product(_places(one, base), _places(other, base)):
        first, second = sorted(pair)
        if first.end <= second.start:
            removed = () if first.lines else base[first.start : first.end]
            is_added = first.end == second.start == second.end
            continues_removed_block = is_added and _indent(second.lines) > _indent(removed) >= 0
            return None if continues_removed_block else [first, second]
    return None


def _divided(edits: list[_Edit], others: list[_Edit]) -> Iterator[_Edit]:
    """A removal goes around what the other side added in its midst."""
    added = [each.start for each in others if each.start == each.end]
    for start, end, lines in edits:
        cuts = [at for at in added if start < at < end and not lines]
        yield from (_Edit(*span, lines) for span in pairwise([start, *cuts, end]))


def _joined(one: _Edit, other: _Edit) -> list[_Edit] | None:
    """In prose, what one side added stays, wherever the other adds or removes lines."""
    for added, beside in ((one, other), (other, one)):
        if _repeats(added, beside):
            return [beside]
        if added.start == added.end and not beside.lines:
            return [added, beside]
    if one.start == one.end == other.start == other.end:
        heading = _shared(one.lines, other.lines)  # Both may open the same section.
        ending = list(takewhile(bytes.isspace, other.lines[::-1])) if heading else []
        blank = _shared(one.lines[heading:][::-1], ending)
        return [one._replace(lines=one.lines[: len(one.lines) - blank] + other.lines[heading:])]
    return None


def _repeats(added: _Edit, other: _Edit) -> bool:
    """The other side has made this addition too, as part of a larger change."""
    inner, outer = (b"\n" + b"".join(edit.lines) for edit in (added, other))
    return added.start == added.end and not inner.isspace() and inner in outer


def _places(edit: _Edit, base: tuple[bytes, ...]) -> Iterator[_Edit]:
    """Where lines repeat, an addition or a removal can slide with the same result."""
    yield edit
    if edit.lines and edit.start < edit.end:
        return
    start, end, lines = edit
    while start > max(0, edit.start - 20) and base[start - 1] == (lines or base[start:end])[-1]:
        start, end, lines = start - 1, end - 1, lines[-1:] + lines[:-1]
        yield _Edit(start, end, lines)
    start, end, lines = edit
    while end < min(len(base), edit.end + 20) and base[end] == (lines or base[start:end])[0]:
        start, end, lines = start + 1, end + 1, lines[1:] + lines[:1]
        yield _Edit(start, end, lines)


def _shared(some: Sequence[bytes], others: Sequence[bytes]) -> int:
    """How many lines they begin with alike."""
    return sum(takewhile(bool, map(bytes.__eq__, some, others)))


def _indent(lines: tuple[bytes, ...]) -> int:
    return next((len(line) - len(line.lstrip()) for line in lines if line.strip()), -1)
