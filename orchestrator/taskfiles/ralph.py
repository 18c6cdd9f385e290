"""Ralph's prd.json: user stories, each with `passes`."""

from __future__ import annotations

from .model import Draft, Reading
from .records import draft_of
from .tree import Node

_STORY_KEYS = ("userStories", "user_stories", "stories")


def recognises(root: Node) -> bool:
    return isinstance(root.get(*_STORY_KEYS).value, list)


def read(root: Node, reading: Reading) -> Draft:
    return draft_of(root, root.get(*_STORY_KEYS).items, reading)
