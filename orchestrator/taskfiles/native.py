"""agentguard's own format."""

from __future__ import annotations

import re
from itertools import pairwise

from ...state.errors import AgentguardError
from ...state.text import one_line
from ...state.times import parse_duration
from .keys import LIST_KEYS, TASK_KEYS, nearest_key, warn_of_unknown_keys
from .model import Draft, Item, Reading, Refusal
from .tree import Node

_YES_OR_NO = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Signs that one long command was wrapped on purpose.
_GOES_ON = re.compile(r"(?:[&|;({,]|\b(?:do|then|else))$")
_CONTINUES = re.compile(r"[-&|;<>)}]|[0-9]>")


def recognises(root: Node) -> bool:
    if isinstance(root.value, list):
        return True
    return any(key in LIST_KEYS or nearest_key(key, ("tasks",)) for key in root.fields)


def read(root: Node, reading: Reading) -> Draft:
    if isinstance(root.value, list):
        return Draft([_item(node, reading) for node in root.items])
    warn_of_unknown_keys(root, LIST_KEYS, reading)
    return Draft(
        [_item(node, reading) for node in _task_nodes(root)],
        goal=_text(root.get("goal"), "goal") or None,
        verify=_check(root, reading),
        timeout=_timeout(root),
        protect=[_text(node, "protect") for node in root.get("protect").one_or_many()],
        commit=_yes_or_no(root, "commit"),
        setup=_command(root, "setup", reading),
    )


def _task_nodes(root: Node) -> list[Node]:
    if "tasks" not in root.fields:
        for key, node in root.fields.items():
            if nearest_key(key, ("tasks",)):
                raise Refusal(
                    f"unknown key {one_line(key, 60)!r}. Did you mean 'tasks'?", node.line
                )
        raise Refusal("there are no tasks. List them under 'tasks:'.", root.line)
    tasks = root.fields["tasks"]
    if tasks.is_null or tasks.value == []:
        raise Refusal("there are no tasks under 'tasks:'.", tasks.line)
    if not tasks.items:
        raise Refusal("'tasks' must be a list. Start each task with '- '.", tasks.line)
    return tasks.items


def _item(node: Node, reading: Reading) -> Item:
    if isinstance(node.value, str):
        return Item(node.text, node.line)
    if "title" not in node.fields:
        return Item(_title_with_colon(node, reading), node.line)
    warn_of_unknown_keys(node, TASK_KEYS, reading)
    given_id = node.get("id")
    return Item(
        _text(node.fields["title"], "title"),
        node.line,
        id=None if given_id.is_null else _text(given_id, "id"),
        details=_details(node.get("details")),
        verify=_check(node, reading),
        timeout=_timeout(node),
        needs={_text(need, "needs"): need.line for need in node.get("needs").one_or_many()},
        progress="done" if _yes_or_no(node, "done") else "open",
    )


def _title_with_colon(node: Node, reading: Reading) -> str:
    """`- Fix: the parser` is a mapping to YAML, and a title to its writer."""
    keys = list(node.fields)
    if len(keys) != 1 or keys[0] in TASK_KEYS or not isinstance(node.fields[keys[0]].value, str):
        typos = [key for key in keys if nearest_key(key, TASK_KEYS) == "title"]
        advice = (
            f"Did you mean 'title' for {one_line(typos[0], 60)!r}?"
            if typos
            else "Write '- title: ...' above its other keys, or put the whole line in quotes."
        )
        raise Refusal(f"this task has no title. {advice}", node.line)
    if keys[0].islower() and (meant := nearest_key(keys[0], ("title", "verify"), synonyms=False)):
        reading.warn(node.line, f"this line is read as a title. Did you mean the key {meant!r}?")
    return _pair(node)


def _pair(node: Node) -> str:
    return "\n".join(f"{key}: {_text(value, key)}" for key, value in node.fields.items()).strip()


def _details(node: Node) -> str:
    if isinstance(node.value, list):
        return "\n".join(f"- {_pair(each) or _text(each, 'details')}" for each in node.items)
    return _pair(node) or _text(node, "details")


def _text(node: Node, key: str) -> str:
    if not isinstance(node.value, str):
        kind = "list" if isinstance(node.value, list) else "mapping"
        advice = "Join commands with &&, and quote" if key in ("verify", "setup") else "Quote"
        raise Refusal(
            f"{one_line(key, 60)!r} must be text, not a {kind}. {advice} text that starts with "
            "a bracket or holds ': '.",
            node.line,
        )
    return node.text


def _check(owner: Node, reading: Reading) -> str | None:
    command = _command(owner, "verify", reading)
    if not command and "verify" in owner.fields:
        reading.warn(owner.fields["verify"].line, "'verify' is empty, so nothing is checked.")
    return command


def _command(owner: Node, key: str, reading: Reading) -> str | None:
    node = owner.get(key)
    command = _text(node, key)
    for above, below in pairwise(node.folded):
        joined = above and below and f"{above[-20:]} {below[:1]}" in command
        if joined and not (_GOES_ON.search(above) or _CONTINUES.match(below)):
            reading.warn(
                node.line,
                f"YAML has folded these lines into one command: {one_line(command, 80)!r}. "
                f"To run each line, write '{key}: |' above them.",
            )
    return command or None


def _timeout(owner: Node) -> float | None:
    node = owner.get("timeout")
    try:
        return None if node.is_null else parse_duration(one_line(_text(node, "timeout"), 60))
    except AgentguardError as error:
        raise Refusal(f"timeout {error}", node.line) from None


def _yes_or_no(owner: Node, key: str) -> bool:
    node = owner.get(key)
    answer = _YES_OR_NO.get(node.text.lower())
    if answer is None and not node.is_null:
        raise Refusal(f"{key!r} must be true or false.", node.line)
    return bool(answer)
