"""Gives a JSON text a new value, and leaves each byte alone that the change does not concern."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

_DECODER = json.JSONDecoder()
_GAP, _COLON = re.compile(r"\s*,?\s*"), re.compile(r"\s*:\s*")


@dataclass(frozen=True)
class _Member:
    """Of an object or a list. Its text is `gap + label + source`."""

    gap: str  # The comma and the white space before it.
    label: str  # The key as it is spelled, with its colon.
    key: str | None
    source: str
    value: Any


class JsonText:
    """`blanks` has the spelling of empty objects and lists, by their path, as `hooks/Stop/`.

    An edit adds those that it fills, and uses those that it empties again.
    """

    def __init__(self, text: str, blanks: dict[str, str]) -> None:
        self.text, self.blanks = text, blanks
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r"^[ \t]+(?=\S)", text, re.MULTILINE)
        self._step = indented[0] if indented else "  "

    def edited(self, wanted: dict[str, Any]) -> str:
        source = self.text.removeprefix("\ufeff").strip()
        start = self.text.find(source) if source else int(self.text.startswith("\ufeff"))
        edited = self._edited(source, json.loads(source or "{}"), wanted, "", "")
        return self.text[:start] + edited + self.text[start + len(source) :]

    def _edited(self, source: str, current: Any, wanted: Any, path: str, indent: str | None) -> str:
        """`indent` is that of the value's line, or None if it shares the line with others."""
        if _same(current, wanted):
            return source
        if not isinstance(wanted, dict | list) or type(current) is not type(wanted):
            return self._written(wanted, indent)
        if not wanted:
            return self.blanks.get(path, json.dumps(wanted))
        if not current:
            self.blanks[path] = source
            return self._written(wanted, indent)

        members = list(_members(source))
        end = 1 + sum(len(each.gap + each.label + each.source) for each in members)
        usual_gap = self._usual_gap(members)
        pairs = _by_key(members, wanted) if isinstance(wanted, dict) else _by_value(members, wanted)
        parts: list[str] = []
        for member, value in pairs:
            gap = member.gap if "," in member.gap else usual_gap
            gap = gap if parts else members[0].gap
            inner = _indent_in(gap)
            inside = f"{path}{member.key}/"
            edited = self._edited(member.source, member.value, value, inside, inner)
            parts.append(gap + member.label + edited)
        return source[0] + "".join(parts) + source[end:]

    def _usual_gap(self, members: list[_Member]) -> str:
        last = members[-1].gap
        if (indent := _indent_in(last)) is not None:
            return "," + self._newline + indent
        return last if "," in last else ", "

    def _written(self, value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        text = json.dumps(value, indent=self._step, ensure_ascii=False)
        return text.replace("\n", self._newline + indent)


def _indent_in(gap: str) -> str | None:
    return gap.rpartition("\n")[2].replace(",", "") if "\n" in gap else None


def _members(source: str) -> Iterator[_Member]:
    position = 1
    while (gap := _GAP.match(source, position)) and gap.end() < len(source) - 1:
        key, start = None, gap.end()
        if source[0] == "{":
            key, after_key = _DECODER.raw_decode(source, start)
            colon = _COLON.match(source, after_key)
            assert colon
            start = colon.end()
        value, position = _DECODER.raw_decode(source, start)
        yield _Member(gap[0], source[gap.end() : start], key, source[start:position], value)


_NEW = _Member("", "", None, "null", None)


def _by_key(members: list[_Member], wanted: dict[str, Any]) -> Iterator[tuple[_Member, Any]]:
    counting = {member.key: member for member in members}  # Of a repeated key, the last.
    for member in members:
        if member.key in wanted:
            yield member, wanted[member.key] if counting[member.key] is member else member.value
    for key, value in wanted.items():
        if key not in counting:
            yield replace(_NEW, label=f"{json.dumps(key)}: ", key=key), value


def _by_value(members: list[_Member], wanted: list[Any]) -> Iterator[tuple[_Member, Any]]:
    """Each value gets an equal member, else the spare one in its place, else a new one."""
    spare = dict(enumerate(members))
    equal: list[_Member | None] = []
    for value in wanted:
        place = next((place for place in spare if _same(spare[place].value, value)), -1)
        equal.append(spare.pop(place, None))
    for place, value in enumerate(wanted):
        yield equal[place] or spare.get(place, _NEW), value


def _same(first: Any, second: Any) -> bool:
    """Unlike `==`, this tells 1 from true."""
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)
