"""Ids at the start of checklist titles: `T018`, `**T018**`, `[T018]`, `US-001:`."""

from __future__ import annotations

import re
from collections import Counter

from .model import Item, Reading

_LEADING_ID = re.compile(
    r"(?P<open>\*\*|__|`)?(?P<bracket>\[)?"
    r"(?P<id>(?P<prefix>[A-Z]{1,10}(?:-[A-Z]{1,10})?-?)"
    r"(?P<number>[0-9]{1,6})(?:[.-][0-9]{1,4}){0,3}[a-zA-Z]?)"
    r"(?(bracket)\])(?P<colon>[:.])?(?P<close>(?P=open))?(?P<late_colon>:)?"
    r"\s++(?:[-\u2013\u2014]\s++)?(?=\S)"
)


def lift_ids(items: list[Item], reading: Reading) -> None:
    """Move each leading id from its item's title to its `id`."""
    found = [(item, match) for item in items if (match := _LEADING_ID.match(item.title))]
    uses = Counter(match["id"] for _, match in found)
    series = Counter(match["prefix"] for _, match in found if uses[match["id"]] == 1)
    for item, match in found:
        if not _is_id(match, in_series=series[match["prefix"]] > 2):
            continue
        if uses[match["id"]] > 1:
            # That it is an id was only our guess, so this is no reason to refuse the file.
            reading.warn(item.line, f"{match['id']} starts several tasks, so it is not their id.")
            continue
        still_open = match["open"] if match["open"] and not match["close"] else ""
        item.id, item.title = match["id"], still_open + item.title[match.end() :]


def _is_id(match: re.Match[str], in_series: bool) -> bool:
    """`S3 uploads`, `UTF-8 names` and the priority `P1:` have the shape of an id too."""
    if re.fullmatch("P[0-4]", match["id"]):
        return False
    set_off = any(match[part] for part in ("bracket", "colon", "close", "late_colon"))
    return set_off or in_series or match["prefix"] in ("T", "T-") or match["number"][0] == "0"
