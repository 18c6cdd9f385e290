"""Rewrites a check so that no line, and no pipe that only passes text on, hides a failure.

`set -e -o pipefail` would not do: it lets `! grep` and `a && b` fail unseen, and it fails
`cmd | grep -q x` and `yes | head`. Text is only ever inserted, and no line is added.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ...hooks.shell import grammar
from ...hooks.shell.grammar import text_of
from ...hooks.shell.heredocs import Heredoc
from ...hooks.shell.syntax import steps_of

PASSES_TEXT_ON = {
    *("cat", "column", "cut", "fold", "head", "less", "more", "nl", "sed", "sort"),
    *("tail", "tee", "tr", "ts", "uniq", "wc"),
}
_BODIES = {
    *("if_statement", "elif_clause", "else_clause", "case_statement", "case_item", "do_group"),
    *("for_statement", "c_style_for_statement", "while_statement"),
    *("compound_statement", "subshell"),
}
_OPENS_BODY = ("then", "else", "do", "{", "(", ")")
_ENDLESS = (
    r"\b(?:yes|ping|watch|while +(?:true|:))(?!\S*\w)| --follow\b|\b(?:tail|logs)\b.* -[fF]\b"
)

# 141 is the exit code of a program whose reader has gone. `head` would so cut a failing test run
# short, and hide how it ends; so the rest is read too, unless there is no end to it.
_HELPERS = (
    "__line() { [ $1 = 0 ] || { echo Line $2 of the check failed. >&2; exit $1; }; }; "
    '__pipe() { case " $* " in *" 141 "*) return 0;; esac; '
    "while [ $# != 0 ]; do [ $1 = 0 ] || return $1; shift; done; }; "
    "__rest() { [ $(head -c 8000000 | wc -c) -lt 8000000 ] || return 141; return $1; }; "
)

Insertion = tuple[int, str]


def strict_script(command: str) -> str:
    if "\n" not in command.strip() and "|" not in command:
        return command
    source = command.encode(errors="replace")
    root = Parser(Language(tree_sitter_bash.language())).parse(_without_heredocs(command)).root_node
    if root.has_error:
        return f"set -e; {command}" if "\n" in command.strip() else command
    insertions = [*_in_pipes(root), *_after_lines(root)]
    pieces, copied = [_HELPERS if insertions else ""], 0
    for at, text in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += (source[copied:at].decode(), text)
        copied = at
    return "".join((*pieces, source[copied:].decode()))


def program_of(step: Node) -> str:
    name = step.child_by_field_name("name") if step.type == "command" else None
    return text_of(name).rpartition("/")[2] if name else ""


def _without_heredocs(command: str) -> bytes:
    """The grammar misreads heredocs, so each is blanked to a redirect. Every offset stays."""
    heredocs: list[Heredoc] = []
    grammar.parse(command, heredocs)
    blanked, end = bytearray(command.encode(errors="replace")), 0
    for heredoc in heredocs:
        operator = len(command[: heredoc.origin].encode(errors="replace"))
        width = 3 if blanked[operator + 2] == ord("-") else 2
        blanked[operator : operator + width] = b"<".ljust(width)
        line = re.compile(rb"(?s)(?:\\.|[^\n])*\n?").match(blanked, operator)
        start = end = max(end, line.end() if line else 0)
        for _ in range(heredoc.body.count("\n") + 1):
            end = blanked.find(b"\n", end) + 1 or len(blanked)
        blanked[start:end] = re.sub(rb"[^\n]", b" ", blanked[start:end])
    # The grammar joins a line that starts with a backslash to the line before.
    return re.sub(rb"\n\\(?=\w)", b"\n_", bytes(blanked))


def _in_pipes(root: Node) -> Iterator[Insertion]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in ("list", "pipeline", "redirected_statement"):
            steps = steps_of(node)
            starts = [index for index, step in enumerate(steps) if step[0] != "|"]
            for start, end in zip(starts, [*starts[1:], len(steps)], strict=True):
                yield from _in_pipe([(stage, after) for _, stage, after in steps[start:end]])
            pending += (stage for _, stage, _ in steps)
        elif node.type not in ("command_substitution", "process_substitution"):
            pending += node.named_children


def _in_pipe(stages: list[tuple[Node, list[Node]]]) -> Iterator[Insertion]:
    judge = len(stages) - 1
    while judge > 0 and program_of(stages[judge][0]) in PASSES_TEXT_ON:
        judge -= 1
    if judge == len(stages) - 1:
        return
    first = stages[0][0]
    ends = [(redirects or [stage])[-1].end_byte for stage, redirects in stages]
    yield (first.named_children[0] if first.type == "negated_command" else first).start_byte, "{ "
    if not any(re.search(_ENDLESS, text_of(stage)) for stage, _ in stages[: judge + 1]):
        for (stage, _), end in zip(stages[judge + 1 :], ends[judge + 1 :], strict=True):
            if program_of(stage) in ("head", "sed"):
                yield from ((stage.start_byte, "{ "), (end, "; __rest $?; }"))
    statuses = " ".join(f"${{PIPESTATUS[{index}]}}" for index in range(judge, len(stages)))
    yield ends[-1], f"; __pipe {statuses}; }}"


def _after_lines(body: Node) -> Iterator[Insertion]:
    children = [child for child in body.children if child.type != "comment"]
    is_top = body.type == "program"
    in_body, lenient = is_top, False
    for index, child in enumerate(children):
        if not child.is_named:
            in_body = in_body or child.type in _OPENS_BODY
            continue
        is_clause = child.type in ("do_group", "elif_clause", "else_clause", "case_item")
        inner = child.child_by_field_name("body") if child.type == "redirected_statement" else child
        if inner and inner.type in _BODIES and (in_body or is_clause):
            yield from _after_lines(inner)
        if setting := re.match(r"set +([+-])\w*e", text_of(child)):
            lenient = setting[1] == "+"
        if (
            in_body
            and not (lenient or is_clause)
            and _must_pass(child, children[index + 1 :], is_top)
        ):
            yield child.end_byte, f"; __line $? {child.start_point.row + 1}"


def _must_pass(statement: Node, later: list[Node], is_top: bool) -> bool:
    """Whether the statement ends a line, and is not there to be branched on."""
    if later and later[0].type == "&":
        return False
    following = next((node for node in later if node.type != ";"), None)
    if following is None:
        return (
            not is_top
            and statement.start_point.row > (statement.parent or statement).start_point.row
        )
    if following.start_point.row == statement.end_point.row and following.is_named:
        return False
    if following.start_point.row == (statement.parent or statement).start_point.row:
        return False
    if re.search(r"\$\?|\$\{\?\}|PIPESTATUS", text_of(following).partition("\n")[0]):
        return False
    return not _is_branch(statement, is_top)


def _is_branch(statement: Node, is_top: bool) -> bool:
    """Such as `grep -q TODO x && exit 1`, or a count of no matches: failing is their normal way."""
    text, steps = text_of(statement), steps_of(statement)
    if steps[-1][0] == "&&":
        leaves = re.search(r"\b(?:exit|return|break|continue|false)\b", text_of(steps[-1][1]))
        return bool(leaves or (not is_top and re.match(r"(?:! *)?(?:\[|test |grep -\w*q)", text)))
    return bool(re.match(r"\w+=\"?\$\((?:.*\| *)?grep [^|]*$|(?:\(\(|let ).*(?:\+\+|--)", text))
