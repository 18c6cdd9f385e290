"""Redirects: where a command's input comes from, and which files its output goes to."""

from __future__ import annotations

from ..effects.kinds import Discard, Read, Write
from .grammar import text_of
from .scope import Committed, Scope, printed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tree_sitter import Node

    from .scope import Output
    from .words import Words

_SCREEN = ("/dev/stdout", "/dev/stderr", "/dev/tty")


class Streams:
    def __init__(self, stdin: Output) -> None:
        self.stdin = stdin
        self.files: list[tuple[str, bool]] = []  # For standard output, and whether it appends.

    def deliver(self, output: Output, scope: Scope) -> Output:
        """What is left for a pipe, once the output has gone to its files."""
        for path, append in self.files:
            text = None if path == "/dev/null" else printed(output)
            if isinstance(text, Committed) and text.path == path and not append:
                lost = text.repository.unsaved_in(path, text.repository.saved)
                scope.world.effects.append(Discard(text.repository, lost))
            scope.world.dealt_with.update(scope.world.stood_for(text, "file"))
            scope.world.write(Write(path, text, append=append, replaces=not append))
        return "" if self.files else output


def redirect(node: Node, streams: Streams, scope: Scope, words: Words) -> list[str]:
    """Returns the command's arguments that the grammar took for a part of the redirect."""
    if node.type == "herestring_redirect":
        streams.stdin = words.value(node.named_children[-1], scope) + "\n"
        return []
    targets = node.children_by_field_name("destination")
    operator = next((child.type for child in node.children if not child.is_named), "")
    target, *arguments = words.expand(targets, scope) or [""]
    if not target or (operator in (">&", "<&") and (target.isdigit() or target == "-")):
        return arguments
    path = scope.path(target)
    if heredoc := scope.heredoc_marked(target):
        streams.stdin = words.heredoc(heredoc.body, scope) if heredoc.expands else heredoc.body
    elif operator == "<":
        scope.world.effects.append(Read(path))
        scope.world.opened.add(path)
        streams.stdin = scope.content(target)
    elif path in _SCREEN:
        pass
    elif text_of(node.children[0]) in (operator, "1"):
        streams.files.append((path, operator.endswith(">>")))
    else:
        appends = operator.endswith(">>")
        scope.world.write(Write(path, append=appends, replaces=not appends))
    return arguments
