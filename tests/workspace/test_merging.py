import re

import pytest

from agentguard.state.checkpoints import differences, merging
from agentguard.state.checkpoints.differences import Entry
from agentguard.state.checkpoints.store import Checkpoints
from agentguard.state.project import Project
from support.trees import read_files

LONG = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def merge(box):
    """The files and the conflicts when the change from `base` to `theirs` is made on `ours`."""
    store = Checkpoints(Project(str(box.root)), "night")

    def blob(text):
        return store.word("hash-object", "-w", "--stdin", stdin=text.encode(), write=True)

    def merge(*sides, with_markers=False):
        empty = merging.tree_of(store, None)
        files = ({name: Entry("100644", blob(side[name])) for name in side} for side in sides)
        base, ours, theirs = (merging.edited(store, empty, each) for each in files)
        if with_markers:
            tree, conflicts = merging.merged(store, base, ours, theirs)
        else:
            tree, conflicts = vars(merging.replay(store, base, theirs, onto=ours)).values()
        found = read_files(store, tree, differences.entries(store, tree))
        return {name: text.decode() for name, text in found.items()}, conflicts

    return merge


# A bar stands for a line break. None is a conflict.
@pytest.mark.parametrize(
    ("name", "base", "ours", "theirs", "result"),
    [
        ("a.py", "a|b|c|", "a|B|c|", "a|b|C|", "a|B|C|"),
        ("a.py", "a|one|z|", "a|one|two|z|", "a|z|", "a|two|z|"),
        ("a.py", "a|z|", "a|one|z|", "a|two|z|", None),
        ("a.py", "a|b|", "a|B|", "a|BB|", None),
        ("a.py", "a|def f():| x|", "a|def f():| x| y|", "a|", None),
        ("a.py", "a|b|c|z|", "a|b|new|c|z|", "a|z|", None),
        ("a.py", "a|z|", "A|new|z|", "a|new|z|", None),
        ("a.py", "@t|f|@t|h|", "@t|f|g|@t|h|", "@t|h|", "g|@t|h|"),
        ("CHANGELOG.md", "#|old|", "#|one|old|", "#|two|old|", "#|one|two|old|"),
        ("CHANGELOG.md", "#|old|", "#|one|two|old|", "#|two|old|", "#|one|two|old|"),
        ("NEWS", "#|v1|", "#|Fix|one||v1|", "#|Fix|two||v1|", "#|Fix|one|two||v1|"),
        ("NEWS", "#|Fix|one||v1|", "#|Fix|two|one|three||v1|", "#|v1|", "#|two|three|v1|"),
        ("NEWS", "old", "old|one", "old|two", "old|one|two"),
        ("NEWS", "#|one|", "#|One|", "#|", None),
        ("requirements.txt", "a|", "a|b==1|", "a|b==2|", None),
    ],
)
def test_neighbouring_lines_merge_and_the_same_lines_do_not(
    merge, name, base, ours, theirs, result
):
    sides = [{name: text.replace("|", "\n")} for text in (base, ours, theirs)]
    expected = ({name: result.replace("|", "\n")}, []) if result else (sides[1], [name])
    assert merge(*sides) == expected


def test_merge_drivers_have_no_say(box, merge):
    box.write(".gitattributes", "kept merge=ours\n")
    box.write(".git/info/attributes", "both merge=union\n")
    box.git("config", "merge.ours.driver", "true")
    base = {"kept": f"task\n{LONG}", "both": "task\n"}
    ours = {"kept": f"task\n{LONG}later\n", "both": "later\n"}
    theirs = {"kept": LONG, "both": "first\n"}

    assert merge(base, ours, theirs) == ({"kept": f"{LONG}later\n", "both": "later\n"}, ["both"])
    marked = merge(base, ours, theirs, with_markers=True)[0]["both"]
    assert re.fullmatch(r"<{7} \w{40}\nlater\n={7}\nfirst\n>{7} \w{40}\n", marked)


def test_an_edit_follows_a_rename_and_clashing_names_are_conflicts(merge):
    base, edited = {"a": LONG}, {"a": f"{LONG}more\n"}
    assert merge(base, {"b": LONG}, edited) == ({"b": edited["a"]}, [])
    assert merge(base, edited, {"b": LONG}) == ({"b": edited["a"]}, [])
    assert merge(base, {"b": LONG}, {"c": LONG}) == ({"b": LONG}, ["b", "c"])
    assert merge(base, edited, {}) == (edited, ["a"])
    assert merge(base, {}, {"b": LONG}) == ({}, ["a", "b"])
    assert merge(base, base | {"b": "x"}, {"b": LONG}) == (base | {"b": "x"}, ["a", "b"])
    assert merge({}, {"d": "x"}, {"d/e": "y", "f": "z"}) == ({"d": "x", "f": "z"}, ["d", "d/e"])
    both = merge({}, {"d/e": "y"}, {"d": "x"}, with_markers=True)
    assert both == ({"d/e": "y", "d~theirs": "x"}, ["d"])
