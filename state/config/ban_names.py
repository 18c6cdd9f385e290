"""The packages that one line of a ban list names, apart from its reason and its replacement.

Names stand at the start of a line, in a run. Whatever follows the run is never a name.
In a line, code is between backticks and bold text between two `BOLD`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

BOLD = "\x01"
_LONGEST_LINE = 1500


class Named(NamedTuple):
    name: str
    versions: str = ""  # As npm writes a range. Empty for all.


_NAME = re.compile(r"(?:(?:pypi|npm|cargo|go):)?@?\w[\w./*-]*(?<![./-])(?:\[[\w,-]+\])?", re.ASCII)
_MARKED = re.compile(rf"{BOLD}([^{BOLD}]+){BOLD}|`([^`]+)`")
_TWO_WORDS = re.compile(r"[A-Z]\w+ [A-Z]\w+")
_ASIDE = re.compile(r" ?\([^()]*\)")
_BETWEEN = re.compile(r"\s*(?:,\s*(?:and |or |nor )?|(?:and|or|nor) |[/&+\u00b7\u3001])\s*")
_OPENING = re.compile(
    r"(?i)(?:\[[ x]\]|[^\w@`\x01])*"
    r"(?:\x01?(?:do \x01?not|don.t|never|avoid|no|replace|banned|forbidden)\b[\x01:]*"
    r"(?: (?:ever )?(?:use|using|add|install|import|introduce|depend on)\b[\x01:]*"
    r"(?:(?:,| or) (?:use|add|install|import)\b)*)?(?: +|$))?"
)
_ADJECTIVES = re.compile(
    r"(?i)(?:(?:the|any use of|using|importing|installing|adding|raw|plain|bare|standalone|full"
    r"|old|legacy|deprecated|npm|python|package|library|crate) )+(?=[`\x01])|the "
)
_STYLE_KIT = re.compile(r"[A-Z]\w+ (?:CSS|UI|SDK)")  # Material UI is no group of names.
_FILE = re.compile(r".*\.(?:md|toml|json|txt|ya?ml|sh|log)|.*/.*\.(?:py|tsx?)")
_ADVICE_FIRST = re.compile(
    r"(?i)\W*(?:always )?(?:use|prefer) .*?(?:instead of|rather than| over|\bnot|\bnever) "
)
# A bare word is a name only where the phrase ends with it.
_PHRASE_ENDS = re.compile(
    r"(?i)\s*(?:$|[^\w\s'\u2019`\x01])"
    r"|\s+(?:and|or|nor|use|prefer|try|with|in favou?r|instead|because|since|as|is|are|for|etc)\b"
    r"| (?:library|package|crate) ?(?:$|[^\w\s])"
)
_IS_FINE = re.compile(
    r"(?i)\W*(?:(?:is|are|remains?) (?:still )?)?(?:allowed|approved|fine|ok(?:ay)?|not banned)"
    r"(?: ?$|[.,;!)]| to | for | in )"
)
_IS_OWN_PART = re.compile(r"(?i) (?:\w+ ){0,2}\W?(?:not|never|cannot)\W? (?:depend|import|call)\b")
_NO_NAME = re.compile(
    r"(?i)(?:this|these|those|it|they|we|none|n/a|tbd|todo|all|any|anything|etc|e\.g|others?"
    r"|similar|why|reasons?|rationale|notes?|examples?|exceptions?|status|use|see|instead|yes|not?"
    r"|alternatives?|replacements?|allowed|approved|preferred|banned|forbidden|prohibited|never"
    r"|avoid|deprecated|unmaintained|abandoned|archived|obsolete|outdated|legacy|insecure|unsafe"
    r"|vulnerable|compromised|malicious|slow|heavy|large|huge|bloat(?:ed)?|unnecessary|redundant"
    r"|overkill|unused|broken|buggy|important|warning|enforcement|discouraged|guidelines|policy"
    r"|overview|purpose|summary|references|scope|[0-9.]+)"
)
_ECOSYSTEM = (
    r"python|pypi|pip|npm|node(?:\.js)?|javascript|typescript|js|rust|cargo|go|(?:front|back)-?end"
)
_GROUP = re.compile(
    rf"(?i)(?<![\w./@-])(?:{_ECOSYSTEM}"
    r"|packages?|librar(?:y|ies)|libs?|dependenc(?:y|ies)|crates|modules"
    r"|frameworks?|tools|tooling|sdks?|orms?|clients?|engines|runners|bundlers|linters|formatters"
    r"|drivers|queues|utilities|utils|ui|css|styling|state|http|dates?|time|testing|tests|logging"
    r"|databases?|auth(?:entication)?|validation|forms|icons|animations?|charts|charting|routing"
    r"|security|crypto(?:graphy)?|build|web|data|analytics|caching|networking|general|misc"
    r"|runtime|server|serialization|parsing|templating|performance)(?![\w.@-])"
)
_EXAMPLES = re.compile(
    r"(?i)([^`:;.(]*?),? (?:like|such as|including|e\.g\.,?) "
    r"|([^`:;.(]*)\((?:(?:like|such as|e\.g\.),? )?"
)

_NUMBER = r"v?[0-9]+(?:\.[0-9]+)*(?:\.[x*])*(?:-[a-z]+[0-9.]*)?(?![\w%]|\.[0-9]| ?[kKMG]i?[bB])"
_SIGNS_IN_WORDS = {
    "before|below|under|older than|earlier than|prior to|less than": "<",
    "after|above|over|newer than|later than": ">",
    "up to(?: and including)?|through|\u2264": "<=",
    "from|\u2265": ">=",
}
_SIGN = rf"[<>=!~]=|[<>=~^]|(?:{'|'.join(_SIGNS_IN_WORDS)})"
_COMPARISON = re.compile(
    rf"(?i)(?P<sign>{_SIGN})? ?(?:versions? )?(?P<number>{_NUMBER})"
    rf"(?: ?(?:-|\u2013|to|through) ?(?P<last>{_NUMBER})"
    r"|(?P<up>\+| (?:and|or) (?:later|newer|above|up|higher))"
    r"|(?P<down> (?:and|or) (?:earlier|older|below|lower)))?"
)
_BEFORE_VERSIONS = re.compile(r"(?i)@|:? ?\(?(?:(?:all|any|only) )?versions?:? | ?\(?")
_NEXT_COMPARISON = re.compile(r",? ?(?:and |or |\|\| ?|/ ?)?")


def names_in(line: str) -> list[Named]:
    """Of a list item or a table cell."""
    line = line[:_LONGEST_LINE]
    if re.match(r"\W*[✅✓✔👍]", line):
        return []
    if advice := _ADVICE_FIRST.match(line):
        return _run(line[advice.end() :])[0]
    line = _without_opening(line)
    label, rest = _split_label(line)
    if label and is_group(label):
        return [] if recommends(label) else names_in(rest)
    names, rest = _run(line)
    if names:
        return [] if _IS_FINE.match(rest) or _IS_OWN_PART.match(rest) else names
    return _examples(line)


def names_in_prose(sentence: str) -> list[Named]:
    """A sentence has to forbid its names, or be nothing else."""
    sentence = sentence[:_LONGEST_LINE]
    if in_bold := re.match(rf"{BOLD}([^{BOLD}]+ [^{BOLD}]+[.!]){BOLD}", sentence):
        return names_in_prose(in_bold[1]) or names_in_prose(sentence[in_bold.end() :].lstrip())
    line = _without_opening(sentence)
    forbids = re.search("[A-Za-z]{2}|[❌🚫⛔]", sentence[: len(sentence) - len(line)])
    label, rest = _split_label(sentence)
    if re.match(r"(?i)\W*(?:banned|forbidden|prohibited|disallowed)\b", label):
        return names_in(rest)
    if forbids or _ADVICE_FIRST.match(sentence) or is_group(_split_label(line)[0]):
        return names_in(sentence)
    names, rest = _run(line)
    if _IS_OWN_PART.match(rest):
        return []
    is_list = (len(names) > 1 or line.startswith("`")) and not rest.strip(" .")
    # A list of products may trail off into kinds of them.
    is_list |= len(names) > 2 and rest.startswith(",") and all(n.name[0].isupper() for n in names)
    is_entry = line.startswith(("`", BOLD)) and re.match(r" ?[:\u2013\u2014\u2192]| - ", rest)
    is_forbidden = re.match(
        r"(?i) (?:(?:is|are) (?:\w+ly )?\W?(?:banned|forbidden|prohibited|disallowed|not allowed)"
        r"|(?:may|must|should) (?:not|never))",
        rest,
    )
    return names if is_list or is_forbidden or (is_entry and not _IS_FINE.match(rest)) else []


def only_names(text: str) -> list[Named]:
    names, rest = _run(_without_opening(text))
    return [] if re.sub(r"(?i)\betc\b|\W", "", rest) else names


def versions_in(text: str) -> str:
    return _versions(" " + re.sub(f"[`{BOLD}]", "", text), 0)[0]


def is_group(label: str) -> bool:
    """`Task queues` and `npm` head a group of names. `Gulp, Grunt` are names."""
    words = label.strip(f"{BOLD}: ")
    is_like_a_name = re.fullmatch("[a-z]+", words) and not re.fullmatch(_ECOSYSTEM, words)
    if is_like_a_name or _STYLE_KIT.fullmatch(words):
        return False
    if "`" in words and not _GROUP.fullmatch(words.strip("`")):
        return False
    if re.search("[,/]", words) and only_names(words):
        return False
    is_plural_phrase = re.fullmatch(r"[A-Z][\w/-]* (?:[a-z-]+ )*[a-z]+s", words)
    return bool(_GROUP.search(_ASIDE.sub("", words)) or is_plural_phrase) or "other than" in words


def recommends(label: str) -> bool:
    """Whether a heading or a label introduces what to use. `Alternative bundlers` does not."""
    words = " ".join(re.findall(r"[a-z']+", label.lower()))
    if re.search(r"\b(?:banned|avoid|not|never|don'?t|forbidden|prohibited|instead of)\b", words):
        return False
    return bool(
        re.search(
            r"^(?:use|prefer|exceptions?)\b|\b(?:instead|preferred|approved|allowed|permitted"
            r"|recommended|required|to use)\b|^(?:(?:suggested|safe|good|the|their|our|modern"
            r"|native) )?(?:alternative|replacement)s?(?:$| (?:are|to|for|packages|libraries))",
            words,
        )
    )


def _without_opening(line: str) -> str:
    opening = _OPENING.match(line)
    rest = line[opening.end() :] if opening else line
    # The opening may have taken the start of a bold span, as in **No lodash**.
    return BOLD + rest if rest.count(BOLD) % 2 else rest


def _split_label(line: str) -> tuple[str, str]:
    found = re.match(
        rf"({BOLD}[^{BOLD}]+){BOLD}(?: ?\([^()]*\))?(?::| [-\u2013\u2014]|(?<=:{BOLD})) +"
        r"|([^:;`.]{1,60}|Node\.js): +",
        line,
    )
    return (found[1] or found[2], line[found.end() :]) if found else ("", line)


def _examples(line: str) -> list[Named]:
    """`Date libraries such as moment`, and `ORMs (Prisma, TypeORM)`."""
    found = _EXAMPLES.match(line)
    group = (found[1] or found[2] or "") if found else ""
    if not found or not is_group(group) or re.search(r"(?i)\b(?:than|except|but|use)\b", group):
        return []
    rest = line[found.end() :]
    return _run(rest)[0] if found[1] else only_names(rest.partition(")")[0])


def _run(line: str) -> tuple[list[Named], str]:
    """The names with which the line starts, and the rest of it."""
    names: list[Named] = []
    at, end = _past_adjectives(line, 0), 0
    is_marked = bool(_MARKED.match(line, at))
    while item := (_marked if _MARKED.match(line, at) or is_marked else _bare)(line, at):
        found, end = item
        versions, end = _versions(line, end)
        names += (Named(each.name, each.versions or versions) for each in found)
        while aside := _ASIDE.match(line, end):
            end = aside.end()
        if not (between := _BETWEEN.match(line, end)):
            break
        at = _past_adjectives(line, between.end())
        # In "`moment`, `dayjs` is smaller", a new clause has begun.
        if between[0].strip() == "," and re.match(r"`[^`]+` (?:is|does|has|instead)\b", line[at:]):
            break
    return names, line[end:]


def _past_adjectives(line: str, at: int) -> int:
    return found.end() if (found := _ADJECTIVES.match(line, at)) else at


def _marked(line: str, at: int) -> tuple[list[Named], int] | None:
    if not (span := _MARKED.match(line, at)):
        return None
    if span[1]:
        return _run(span[1].strip(": "))[0], span.end()
    found: list[Named] = []
    for part in re.split(r", ?(?=[A-Za-z@])| / ", span[2].strip()):
        name = _NAME.match(part)
        versions, end = _versions(part, name.end()) if name else ("", 0)
        is_whole = name and (end == len(part) or part[end:] in ("@latest", "@*"))
        if name and is_whole and not _FILE.fullmatch(name[0]):
            found.append(Named(name[0].partition("[")[0], versions))
    return found, span.end()


def _bare(line: str, at: int) -> tuple[list[Named], int] | None:
    for pattern in (_NAME, _TWO_WORDS):
        word = pattern.match(line, at)
        if not word or not _PHRASE_ENDS.match(line, _versions(line, word.end())[1]):
            continue
        name = word[0].partition("[")[0]
        if any(map(_NO_NAME.fullmatch, name.split())) or _FILE.fullmatch(name):
            return None
        is_kind = name[0].isupper() and _GROUP.search(name) and not _STYLE_KIT.fullmatch(name)
        if is_kind or line.startswith("()", word.end()):
            return [], word.end()
        parts = name.split("/") if re.fullmatch(r"[A-Z][\w.]*(?:/[A-Z][\w.]*)+", name) else [name]
        return [Named(part.replace(" ", "-")) for part in parts], word.end()
    return None


def _versions(line: str, start: int) -> tuple[str, int]:
    """The range that is written at `start`, and where it ends."""
    if quoted := re.compile(r" ?`([<>=~^@v0-9][^`]*)`").match(line, start):
        versions, end = _versions(f" {quoted[1].lstrip('@')}", 0)
        return (versions, quoted.end()) if versions else ("", start)
    before = _BEFORE_VERSIONS.match(line, start)
    at = end = before.end() if before else start
    versions = ""
    while found := _COMPARISON.match(line, at):
        clause = _clause(found)
        is_upper_end = clause[0] == "<" and versions.rpartition("|| ")[2].startswith(">")
        versions += f"{' ' if is_upper_end else ' || '}{clause}" if versions else clause
        end = found.end()
        at = between.end() if (between := _NEXT_COMPARISON.match(line, end)) else end
    if versions and before and "(" in before[0]:
        # "(2 years without a release)" and "(v3 is fine)" are remarks.
        closing = re.compile(r"(?: only)?(?:\)|[,;:][^()]*\))").match(line, end)
        return (versions, closing.end()) if closing else ("", start)
    return (versions, end) if versions else ("", start)


def _clause(found: re.Match[str]) -> str:
    number, sign = found["number"].lstrip("vV"), (found["sign"] or "").lower()
    if found["last"]:
        return f">={number} <={found['last'].lstrip('vV')}"
    in_words = (each for words, each in _SIGNS_IN_WORDS.items() if re.fullmatch(words, sign))
    return (">=" if found["up"] else "<=" if found["down"] else next(in_words, sign)) + number
