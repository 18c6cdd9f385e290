"""`install` only adds to the user's settings, and `uninstall` gives back the same bytes."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentguard.orchestrator.hosts import HOSTS
from agentguard.orchestrator.setup.install import install, uninstall

SAVED = [
    "",
    "\ufeff",
    "{}",
    "{ }\n",
    '{\n    "model": "opus",\n    "permissions": {\n        "allow": [\n            "Bash(make)"\n'
    "        ]\n    }\n}",
    '{\n  "permissions": {\n    "allow": ["Bash(a)", "Bash(b)"]\n  },\n\n'
    '  "env": { "CAFE": "caf\\u00e9", "URL": "a\\/b" },\n  "n": 1.50e3\n}\n',
    '\ufeff{\r\n\t"hooks": {\r\n\t\t"Stop": [ ]\r\n\t},\r\n\t"permissions": {}\r\n}\r\n',
    '{"hooks":{},"permissions":{"allow":["Bash(agentguard task *)"]},"a":1,"a":2}',
    '{"permissions": {"allow": ["Bash(uv run agentguard task *)"], "deny": []}}',
]
PLACES = [
    *(("claude", scope) for scope in ("local", "project", "user")),
    ("codex", "local"),
    ("gemini", "user"),
]


def files_of(box):
    return {path: path.read_bytes() for path in box.home.rglob("*") if path.is_file()}


def is_within(before, after):
    """Whether `after` is `before` with additions, apart from white space in what was empty."""
    rest = iter(after)
    return all(each in rest for each in before.removeprefix("\ufeff") if not each.isspace())


@pytest.mark.parametrize(("name", "scope"), PLACES)
def test_nothing_is_left_of_an_install(box, name, scope):
    host = HOSTS[name]
    path = host.settings_path(box.root, scope)
    for saved in (None, *SAVED):
        if saved is not None:
            box.write(path, saved)
        before = files_of(box)
        install(host, box.root, scope)
        assert host.registrations(box.root)
        assert is_within(saved or "", path.read_bytes().decode())
        uninstall(host, box.root, scope)
        assert files_of(box) == before, saved


def test_our_entries_take_the_style_of_the_file(box):
    theirs = {"model": "opus", "hooks": {}, "permissions": {"allow": ["Bash(make)"]}}
    path = box.write(".claude/settings.local.json", json.dumps(theirs, indent="\t"))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    box.run("install")
    text = path.read_bytes().decode()
    assert text == json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n")


def test_a_byte_order_mark_is_set_aside_only_for_a_host_that_cannot_read_it(box):
    for name, stays in (("claude", True), ("codex", False)):
        path = box.write(HOSTS[name].settings_path(box.root, "local"), "\ufeff{}")
        install(HOSTS[name], box.root, "local")
        assert path.read_text().startswith("\ufeff") == stays
        uninstall(HOSTS[name], box.root, "local")
        assert path.read_text() == "\ufeff{}"


def test_two_scopes_that_share_the_permission_come_out_in_either_order(box):
    box.write(".claude/settings.local.json", '{"hooks": {}, "permissions": {"allow": []}}')
    before = files_of(box)
    for order in (("local", "project"), ("project", "local")):
        install(HOSTS["claude"], box.root, "local")
        install(HOSTS["claude"], box.root, "project")
        uninstall(HOSTS["claude"], box.root, order[0])
        assert "agentguard task" in box.read(".claude/settings.local.json")
        uninstall(HOSTS["claude"], box.root, order[1])
        assert files_of(box) == before


GROUP = {"matcher": "Bash", "hooks": [{"type": "command", "command": 'say "é]}"'}]}
GROUPS = st.lists(st.sampled_from([GROUP, {"hooks": []}]), max_size=3)
THEIR_SETTINGS = st.fixed_dictionaries(
    {"model": st.just("BEFORE")},
    optional={
        "hooks": st.dictionaries(st.sampled_from(["Stop", "SessionStart", "Other"]), GROUPS),
        "permissions": st.fixed_dictionaries(
            {}, optional={"allow": st.lists(st.sampled_from(["Read", "Bash(é, *)"]), max_size=3)}
        ),
        "env": st.dictionaries(st.text(max_size=3), st.text(max_size=3), max_size=2),
    },
)


def typed(value, choose):
    """As JSON, with white space and escapes chosen anew at each place."""

    def space():
        return choose.choice(["", "", " ", "\n  ", "\r\n\t", "\n\n    "])

    if isinstance(value, dict):
        keys = choose.sample(list(value), len(value))
        parts = [
            f"{typed(key, choose)}{space()}:{space()}{typed(value[key], choose)}" for key in keys
        ]
    elif isinstance(value, list):
        parts = [typed(each, choose) for each in value]
    else:
        return json.dumps(value, ensure_ascii=choose.random() < 0.5)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + (",".join(space() + each + space() for each in parts) or space()) + closing


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(THEIR_SETTINGS, st.randoms(use_true_random=True), st.sampled_from(["claude", "gemini"]))
def test_any_file_comes_back_with_the_edits_made_in_between(box, theirs, choose, name):
    def edit(content):
        return content.replace(b'"BEFORE"', b'"after" ,\n "added": [1.0,  {}]')

    host = HOSTS[name]
    text = choose.choice(["", "\ufeff", "\n"]) + typed(theirs, choose) + choose.choice(["", "\r\n"])
    path = box.write(host.settings_path(box.root, "user"), text)
    install(host, box.root, "user")
    assert set(host.commands_in(path)) == set(host.hooks)
    assert is_within(text, path.read_bytes().decode())
    path.write_bytes(edit(path.read_bytes()))
    uninstall(host, box.root, "user")
    assert path.read_bytes() == edit(text.encode())
    assert list(path.parent.iterdir()) == [path]
