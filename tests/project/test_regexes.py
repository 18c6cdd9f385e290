"""Python before 3.11.5 matches a possessive quantifier on a group wrongly."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)(?:\\\\)*\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_group_has_a_possessive_quantifier():
    assert all(map(POSSESSIVE_GROUP.search, ("(?:a|b)*+", r"(a\\)++", "(ab){{1,2}}+")))
    found = [
        f"{path}:{number}"
        for top in ("hooks", "orchestrator", "state")
        for path in (ROOT / top).rglob("*.py")
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert not found, "Write (?>(?:a|b)*) for (?:a|b)*+."
