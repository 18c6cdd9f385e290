"""The statements in some SQL that destroy data. Comments and strings are only text."""

from __future__ import annotations

import re
from itertools import pairwise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_WORTH_READING = r"(?i)\b(?:drop|truncate|delete|update)\b"
_HOLD_DATA = ("TABLE", "DATABASE", "SCHEMA", "KEYSPACE", "OWNED", "TABLESPACE", "USER", "ROLE")
_HOLD_MORE = ("DATABASE", "SCHEMA", "KEYSPACE")
_TAKE_COLUMNS_ALONG = ("TYPE", "DOMAIN", "EXTENSION")  # With CASCADE.
# What `ALTER TABLE` can drop without the loss of a value.
_NO_VALUES = "CONSTRAINT INDEX KEY PRIMARY FOREIGN CHECK DEFAULT NOT IDENTITY EXPRESSION"
_FILLERS = ("IF", "NOT", "EXISTS", "ONLY", "FROM", "TABLE", "IGNORE", "LOW_PRIORITY")
_BEFORE_A_STATEMENT = ("(", ")", "BEGIN", "THEN", "ELSE", "LOOP", "ANALYZE", "GO")
_ALWAYS_TRUE = r"(\S+) = \1|TRUE|1|ID (?:> (?:0|-1)|>= [01]|IS NOT NULL|(?:<>|!=) 0)|\S+ LIKE '%'"
_BUILDS_A_STATEMENT = r"(?i)\bselect\s+(?:\w+\(\s*)?'((?:drop \w+|truncate|delete from))\b"
_LONGEST = 300_000


class Loss:
    def __init__(self, what: str, database: str | None) -> None:
        self.what = what
        self.database = database  # If the SQL itself names it.


def built_by(sql: str) -> str | None:
    """The statements that a query puts together, for a second client or `\\gexec` to run."""
    starts = re.findall(_BUILDS_A_STATEMENT, sql[:_LONGEST])
    return "".join(f"{start} name;" for start in starts) or None


def losses_in(sql: str, rolls_back_schema: bool = True) -> list[Loss]:
    """MySQL and Oracle commit a change of schema at once, whatever transaction is open."""
    if not re.search(_WORTH_READING, sql):
        return []
    losses: list[Loss] = []
    database, made, begun = None, set[str](), None
    for words in _statements(sql[:_LONGEST]):
        match words:
            case ["USE" | "\\C" | "\\CONNECT", name, *_]:
                database = name
            case ["BEGIN"] | ["BEGIN" | "START", "TRANSACTION" | "TRAN" | "WORK", *_]:
                begun = len(losses)
            case ["COMMIT" | "END", *_]:
                begun = None
            case ["ROLLBACK", *rest] if begun is not None and "TO" not in rest:
                committed = (each for each in losses[begun:] if "every row" not in each.what)
                losses[begun:] = [] if rolls_back_schema else list(committed)
            case ["CREATE", *rest]:
                made.update(_names(rest[rest.index("TABLE") :])[:1] if _is_new(rest) else ())
            case _:
                for what, name, is_whole in _destroyed(words):
                    owner = name if is_whole else name.rpartition(".")[0]
                    if name not in made:
                        is_named = what == "DROP DATABASE" or "TEST" in owner
                        losses.append(Loss(what, owner if is_named else database))
    return losses


def _statements(sql: str) -> Iterator[list[str]]:
    """Each as its words, in capitals. A quoted name loses its quotes."""
    from sqlparse import lexer, tokens

    # A client's own commands end with their line.
    sql = re.sub(r"(?im)^[ \t]*(?:\\\w|\.\w|go[ \t]*$).*", r";\g<0>\n;", sql)
    words: list[str] = []
    for kind, text in lexer.tokenize(sql):
        if text == ";":
            yield words
            words = []
        elif kind is tokens.Literal and words[:1] == ["DO"]:
            yield from _statements(text.split("$", 2)[2].rsplit("$", 2)[0])
        elif kind in tokens.String.Single and "EXECUTE" in words[-3:]:
            yield from _statements(f"{text[1:-1]} NAME")  # A statement that is being put together.
        elif kind in tokens.Keyword:
            if _starts_anew(words, text.upper()):
                yield words
                words = []
            words += text.upper().split()
        elif kind not in tokens.Comment and kind not in tokens.Whitespace:
            name = text.upper().strip('"`[]')
            if words and (text == "." or words[-1].endswith(".")):
                words[-1] += name
            else:
                words.append(name)
    yield words


def _starts_anew(words: list[str], keyword: str) -> bool:
    """SQL Server needs no semicolon after `USE name` or a condition."""
    is_verb = keyword.startswith(("DROP", "TRUNCATE", "DELETE", "UPDATE"))
    return is_verb and words[:1] in (["USE"], ["IF"])


def _destroyed(words: list[str]) -> Iterator[tuple[str, str, bool]]:
    """What is done, to which name, and whether that is a database or a schema."""
    if words[:1] in (["GRANT"], ["REVOKE"]) or (
        words[:1] == ["EXPLAIN"] and "ANALYZE" not in words
    ):
        return
    for index, verb in enumerate(words):
        if verb not in ("DROP", "TRUNCATE", "DELETE", "UPDATE", "ALTER"):
            continue
        if index and words[index - 1] not in _BEFORE_A_STATEMENT:
            continue
        rest = _up_to_its_end(words[index + 1 :])
        kind, names = "".join(rest[:1]), _names(rest) or [""]
        holds_data = kind in _HOLD_DATA or (kind in _TAKE_COLUMNS_ALONG and "CASCADE" in rest)
        if verb == "DROP" and holds_data:
            yield from ((f"DROP {kind}", name, kind in _HOLD_MORE) for name in _names(rest[1:]))
        elif verb == "TRUNCATE" and kind != "(":
            yield from (("TRUNCATE", name, False) for name in names)
        elif verb == "ALTER" and kind == "TABLE" and _drops_values(rest):
            yield "ALTER TABLE … DROP", names[0], False
        elif verb in ("DELETE", "UPDATE") and words[0] != "MERGE" and _takes_every_row(rest):
            yield f"{verb} of every row", names[0], False


def _up_to_its_end(words: list[str]) -> list[str]:
    """A statement inside brackets ends with them."""
    depth = 0
    for index, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if depth < 0:
            return words[:index]
    return words


def _names(words: list[str]) -> list[str]:
    """The list of names that the words start with."""
    words = [word for word in words if word not in _FILLERS]
    end = next((n for n in range(1, len(words), 2) if words[n] != ","), len(words))
    return words[:end:2]


def _is_new(words: list[str]) -> bool:
    return "TABLE" in words[:3] and "EXISTS" not in words[:6]


def _drops_values(words: list[str]) -> bool:
    following = (after for word, after in pairwise(words) if word == "DROP")
    return any(each not in _NO_VALUES.split() for each in following)


def _takes_every_row(words: list[str]) -> bool:
    depth, where = 0, None
    for index, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if depth == 0 and word in ("LIMIT", "TOP", "JOIN"):
            return False
        if depth == 0 and word == "WHERE":
            where = index
    if where is None:
        return True
    condition = " ".join(word for word in words[where + 1 :] if word not in "()")
    choices = condition.partition(" RETURNING ")[0].split(" OR ")
    return any(
        all(re.fullmatch(_ALWAYS_TRUE, part) for part in each.split(" AND ")) for each in choices
    )
