"""The grammar's trees, in the shapes that a shell means by them."""

from __future__ import annotations

from .grammar import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tree_sitter import Node

REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
CHAINS = ("list", "pipeline", "redirected_statement")


def steps_of(node: Node) -> list[tuple[str, Node, list[Node]]]:
    """A chain as each command, with the operator before it and the redirects after it.

    Without recursion, as the tree of `a && b && c` is as deep as the chain is long. A redirect
    hangs on the whole chain before it.
    """
    steps: list[tuple[str, Node, list[Node]]] = []
    pending, operator = [node], ""
    while pending:
        each = pending.pop()
        if each.type in CHAINS:
            pending += reversed(each.children)
        elif each.type in REDIRECTS:
            if not steps or operator:
                steps.append((operator, each.children[0], []))  # As in `> file`, with no command.
                operator = ""
            steps[-1][2].append(each)
        elif not each.is_named:
            operator = each.type.replace("|&", "|")
        elif each.type != "comment":
            steps.append((operator, each, []))
            operator = ""
    return steps


def flattened(nodes: list[Node]) -> list[Node]:
    """The words of a test, which the grammar reads as an expression."""
    flat: list[Node] = []
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        if node.type in ("unary_expression", "binary_expression", "parenthesized_expression"):
            pending += reversed(node.children)
        else:
            flat.append(node)
    return flat


def line_variable(loop: Node) -> str | None:
    """The `f` of `while read f`."""
    condition = loop.child_by_field_name("condition")
    words = text_of(condition).split("||")[0].split() if condition else []
    return words[-1] if "read" in words[:2] and words[-1].isidentifier() else None
