"""The calls in inline code that empty a database, in whichever language they are written."""

from __future__ import annotations

import re

_STRING_OR_COMMENT = (
    r"""(?s)('''|\"\"\"|['"`])((?>(?:\\.|(?!\1)[^\\])*))\1|(?:^|(?<=\s))(?:#|//) [^\n]*"""
)
_WIPES = (
    r"\.(?:dropDatabase|drop_database|drop_all|dropAllTables|dropAll|flushall|flushdb|flushAll)\b"
    r"|\.(?:dropTable(?:IfExists)?|drop_tables?|drop_collection|dropCollection)\("
    r"|\.drop\(\s*\)|\bdropDatabase\"?:|\bdb\.delete\(\w+\)(?!\s*\.)"
    r"|\.(?:deleteMany|delete_many)\(\s*(?:\{\s*\})?\s*\)|\bdb\.\w+\.remove\(\s*\{\s*\}\s*\)"
    r"|\.(?:updateMany|update_many)\(\s*\{\s*\}\s*,"
    r"|\.objects(?:\.all\(\))?\.(?:delete|update)\(|\.query(?:\(\w+\))?\.delete\(\s*\)"
    r"|\b[A-Z]\w*(?:\.all|\.unscoped)?\.(?:delete_all|destroy_all|update_all)\b"
    r"|(?:\b[A-Z]\w*::|\btable\(\"\d+\"\)->)(?:query\(\)->)?(?:truncate|delete)\(\s*\)"
    r"|\.sync\(\s*\{\s*force:\s*true"
)
_TAKES_SQL = (
    r"\b(?:execute\w*|exec|query|prepare|raw|statement|sql|run)\(\s*(?:text\()?[rf]?\"(\d+)\""
)
_RUNS_DJANGO = r"\bcall_command\(\s*\"(\d+)\""
_OPENS = r"\b(?:connect|Database(?:Sync)?|create_engine|getSiblingDB|use)\(\s*(?:\w+=)?\"(\d+)\""


class Code:
    """Strings are set aside, each leaving its number, so that none is taken for a call."""

    def __init__(self, source: str) -> None:
        self._strings: list[str] = []
        self._code = re.sub(_STRING_OR_COMMENT, self._set_aside, source[:200_000])

    def database(self) -> str | None:
        switched = re.findall(r"(?m)^\s*use +(\w+)", self._code)
        return [None, *self._given_to(_OPENS), *switched][-1]

    def statements(self) -> list[str]:
        return self._given_to(_TAKES_SQL)

    def django_commands(self) -> list[str]:
        return self._given_to(_RUNS_DJANGO)

    def wipes(self) -> list[str]:
        return [re.sub(r'"\d+"', "…", each).lstrip(".") for each in re.findall(_WIPES, self._code)]

    def _given_to(self, call: str) -> list[str]:
        numbers = (int(each[:9]) for each in re.findall(call, self._code))
        return [self._strings[number] for number in numbers if number < len(self._strings)]

    def _set_aside(self, found: re.Match[str]) -> str:
        self._strings.append(found[2] or "")
        return f'"{len(self._strings) - 1}"' if found[1] else ""
