"""Which headings and labels announce a ban list. Every tool call may ask, so nothing is parsed."""

from __future__ import annotations

import re

# Looking for these first spares most documents the cost of compiling the patterns.
_BANNING_STEMS = (
    *("ban", "forbid", "prohibit", "disallow", "block", "black", "deny"),
    *("not", "n't", "never", "avoid"),
)
_PACKAGE_STEMS = ("package", "lib", "dep", "crate", "module", "framework", "tech", "stack")
_BANNING = (
    r"\b(?:banned|bans?|forbidden|prohibited|disallowed|blocked|(?:black|block|deny) ?list(?:ed)?"
    r"|not (?:allowed|permitted)|(?:to )?avoid"
    r"|(?:do not|don t|never|not to|must not) (?:be )?(?:used?|install(?:ed)?|add))\b"
)
_PACKAGES = (
    r"\b(?:packages?|librar(?:y|ies)|libs|dependenc(?:y|ies)|deps|crates|modules|frameworks"
    r"|technologies|tech|stack)\b"
)
_FILLER = r"\b(?:these|this|the|following|what|strictly|explicitly|absolutely|list|ever|or|\d+)\b"


def words_of(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.lower()))


def forbids(title: str) -> bool:
    return bool(re.search(_BANNING, words_of(title)))


def is_about_packages(title: str) -> bool:
    return bool(re.search(_PACKAGES, words_of(title)))


def bans_packages(title: str) -> bool:
    """`Forbidden libraries`, but not the sentence `Never add dependencies without asking`."""
    words = words_of(re.sub(r"\(.*\)", "", title))
    if not (is_about_packages(title) and forbids(title)):
        return False
    if re.search(r"\b(?:other than|except|without|unless|outside|beyond|besides|but)\b", words):
        return False  # What follows is what may be used.
    return "banned packages" in words or len(words.split()) <= 7


def only_forbids(title: str) -> bool:
    """`Do not use`, with no word on what."""
    words = words_of(re.sub(r"\(.*\)", "", title))
    return forbids(words) and not re.sub(f"{_BANNING}|{_FILLER}", "", words).strip()


def may_have_title(text: str, heading: str) -> bool:
    """Whether it may have this heading or, if none is given, one of the usual."""
    if heading:
        return all(word in text.lower() for word in words_of(heading).split())
    lines = text.lower().replace("\u2019", "'").splitlines()
    is_in_topic = False
    for line, below in zip(lines, [*lines[1:], ""], strict=False):
        is_heading = line.lstrip().startswith("#") or below.startswith(("==", "--"))
        if not (is_heading or ":" in line or line.rstrip().endswith("**")):
            continue
        title = line if is_heading else line.partition(":")[0]
        has_topic = any(stem in title for stem in _PACKAGE_STEMS)
        is_in_topic = is_in_topic or (is_heading and has_topic)
        may_be_bare = (is_heading or is_in_topic) and len(title) < 80
        is_likely = (has_topic or may_be_bare) and any(stem in title for stem in _BANNING_STEMS)
        if is_likely and (bans_packages(title) or (may_be_bare and only_forbids(title))):
            return True
    return False
