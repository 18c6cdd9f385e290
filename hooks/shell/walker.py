"""Walks a command's syntax in the order in which a shell would run it. Nothing is executed."""

from __future__ import annotations

import re

from ..effects.kinds import Read, ShowCredential
from ..effects.paths import UNKNOWN
from ..effects.world import PastLimit, World
from . import programs
from .call import Call, Shell
from .expansion import words_of
from .grammar import parse, text_of
from .redirects import Streams, redirect
from .scope import Matched, Scope, printed
from .syntax import CHAINS, REDIRECTS, flattened, line_variable, steps_of
from .words import Words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tree_sitter import Node

    from ..effects.repository import Repository, Work
    from .scope import Output

LONGEST_COMMAND = 1024 * 1024
MOST_ROUNDS = 300
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_BRANCHES = ("if_statement", "compound_statement", "case_item")
_SIMPLE = ("command", "declaration_command", "unset_command", "test_command")
_WORDS = ("word", "string", "concatenation", "expansion", "simple_expansion", "array")


def follow_command(command: str, folder: str, world: World) -> None:
    """Adds the command's effects to the world's. Raises PastLimit."""
    if len(command.encode(errors="replace")) > LONGEST_COMMAND:
        raise PastLimit("it is longer than the limit of 1 MiB for a command")
    output = Walker().script(command, Scope(world, folder))
    if world.has_credential:
        world.effects += map(ShowCredential, world.stood_for(printed(output), "credential"))


def _with_credentials(earlier: list[Output], last: Output, world: World) -> Output:
    """Of several outputs only the last is followed, but a credential in any of them is printed."""
    if not world.has_credential:
        return last
    texts = (printed(each) or "" for each in earlier)
    shown = "\n".join(text for text in texts if world.stood_for(text, "credential"))
    return f"{shown}\n{printed(last) or ''}" if shown else last


class Walker(Shell):
    def __init__(self) -> None:
        self.words = Words(lambda node, scope: self.statement(node, scope, None, []))
        self._running_functions: set[str] = set()

    def script(self, text: str, scope: Scope, stdin: Output = None) -> Output:
        scope.world.spend(len(text) // 2000)
        return self.statement(parse(text, scope.heredocs), scope, stdin, [])

    def run(self, words: list[str], scope: Scope, stdin: Output) -> Output:
        scope.world.spend()
        self.status, self.has_exited = None, False
        if not words:
            return ""
        if scope.traces:
            shown = scope.world.stood_for(" ".join(words), "credential")
            scope.world.effects += map(ShowCredential, shown)
        if words[0] in scope.functions and words[0] not in self._running_functions:
            return self._function(words, scope, stdin)
        return programs.follow(Call(words, scope, stdin, self))

    def statement(self, node: Node, scope: Scope, stdin: Output, redirects: list[Node]) -> Output:
        """`redirects` are those written after the node, which the grammar hangs above it."""
        kind = node.type
        if kind in CHAINS:
            return self._chain(steps_of(node), scope, stdin)
        streams = Streams(stdin)
        if kind in _SIMPLE:
            first = len(scope.world.effects)
            output = self._simple(node, scope, streams, redirects)
            source = text_of(node)
            for effect in scope.world.effects[first:]:
                effect.source = effect.source or source
            return output
        for each in (*redirects, *(child for child in node.children if child.type in REDIRECTS)):
            redirect(each, streams, scope, self.words)
        with scope.world:
            inner = scope.copy() if kind in _SUBSHELLS else scope
            walk = self._undone_on_exit if kind in _BRANCHES else self._compound
            return streams.deliver(walk(node, inner, streams.stdin), scope)

    def _undone_on_exit(self, node: Node, scope: Scope, stdin: Output) -> Output:
        """What follows `if ...; then cd x; exit; fi` runs only if that branch did not."""
        folder, self.has_exited = scope.folder, False
        branches = {each: each.branch for each in scope.world.repositories.values()}
        output = self._compound(node, scope, stdin)
        if self.has_exited:
            scope.folder, self.has_exited = folder, False
            for repository in scope.world.repositories.values():
                repository.branch = branches.get(repository, repository.first_branch)
        return output

    def _compound(self, node: Node, scope: Scope, stdin: Output) -> Output:
        match node.type:
            case "variable_assignment":
                self._assign(node, scope)
            case "function_definition" if body := node.child_by_field_name("body"):
                scope.functions[text_of(node.named_children[0])] = body
            case "for_statement" if name := node.child_by_field_name("variable"):
                items = self.words.expand(node.children_by_field_name("value"), scope)
                return self._loop(node, text_of(name), items or scope.arguments[1:], scope)
            case "while_statement" if name := line_variable(node):
                lines = (printed(stdin) or "").splitlines()
                return self._loop(node, name, [Matched(line) for line in lines], scope)
            case "if_statement":
                return self._conditional(node, scope, stdin)
            case "negated_command":
                self._each(node.named_children, scope, stdin)
                self.status = None if self.status is None else not self.status
            case "ERROR":
                self._unparsed(node, scope)
            case kind if kind in _WORDS:
                self.words.value(node, scope)
            case _:
                return self._each(node.named_children, scope, stdin)
        return None

    def _each(self, nodes: list[Node], scope: Scope, stdin: Output) -> Output:
        passed_over = ("comment", *REDIRECTS)
        outputs = [self.statement(n, scope, stdin, []) for n in nodes if n.type not in passed_over]
        if len(outputs) == 1:
            return outputs[0]
        return lambda: "".join(UNKNOWN if (t := printed(each)) is None else t for each in outputs)

    def _chain(
        self, steps: list[tuple[str, Node, list[Node]]], scope: Scope, stdin: Output
    ) -> Output:
        output, skipping = None, False
        earlier: list[Output] = []
        saved_before = {each: each.saved for each in scope.world.repositories.values()}
        if_all_went_well: dict[Repository, tuple[Work, ...]] = {}
        for index, (operator, node, redirects) in enumerate(steps):
            following = steps[index + 1][0] if index + 1 < len(steps) else ""
            if operator != "|":
                skipping = self.status is not None and operator == ("||" if self.status else "&&")
            if operator == "||" and not if_all_went_well:
                # What follows runs only if a stash or a commit before it may have failed.
                for each in scope.world.repositories.values():
                    if_all_went_well[each], each.saved = each.saved, saved_before.get(each, ())
            if not skipping:
                earlier += [output] * (operator != "|")
                self.checks_status = following in ("&&", "||")
                own = scope.copy() if "|" in (operator, following) else scope
                # Output is worked out late, but a long pipeline must not become a deep recursion.
                piped = printed(output) if operator == "|" and index % 20 == 0 else output
                output = self.statement(node, own, piped if operator == "|" else stdin, redirects)
            if following in ("&&", ""):
                while if_all_went_well:
                    repository, saved = if_all_went_well.popitem()
                    repository.saved = tuple(dict.fromkeys((*saved, *repository.saved)))
        self.checks_status = False
        return _with_credentials(earlier, output, scope.world)

    def _simple(self, node: Node, scope: Scope, streams: Streams, redirects: list[Node]) -> Output:
        parts = [child for child in node.children if child.type != "comment"]
        assignments = [child for child in parts if child.type == "variable_assignment"]
        redirects = [*(child for child in parts if child.type in REDIRECTS), *redirects]
        rest = [child for child in parts if child.type not in ("variable_assignment", *REDIRECTS)]
        words = self.words.expand(flattened(rest), scope)
        for each in redirects:
            words += redirect(each, streams, scope, self.words)
        if assignments and node.type == "command":
            scope = scope.copy()
        elif node.type == "declaration_command":  # Without a name, `export` would print them all.
            words += (text_of(each.children[0]) for each in assignments)
        for assignment in assignments:
            self._assign(assignment, scope)
        return streams.deliver(self.run(words, scope, streams.stdin), scope)

    def _assign(self, node: Node, scope: Scope) -> None:
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        adds = node.child_count > 1 and node.children[1].type == "+="
        if value and value.type == "array":
            before = scope.variables.get(name, []) if adds else []
            scope.assign(name, *before, *self.words.expand(value.named_children, scope))
        else:
            scope.assign(name, (scope.value(name) if adds else "") + self.words.value(value, scope))

    def _loop(self, node: Node, name: str, items: list[str], scope: Scope) -> Output:
        outputs: list[Output] = []
        # Most of what is guarded is hidden, so a loop that is cut short takes hidden files first.
        ranked = sorted(dict.fromkeys(items), key=lambda item: "/." not in f"/{item}")
        for item in (ranked[:MOST_ROUNDS] if len(items) > MOST_ROUNDS else items) or [UNKNOWN]:
            scope.assign(name, item)
            outputs.append(self._each(node.children_by_field_name("body"), scope, None))
            if scope.world.is_busy:
                break
        return _with_credentials(outputs, None, scope.world)

    def _conditional(self, node: Node, scope: Scope, stdin: Output) -> Output:
        status, in_then = None, False
        outputs: list[Output] = []
        for child in node.children:
            if child.type == "then":
                status, in_then = self.status, True
            elif child.is_named and status is not child.type.endswith("_clause"):
                self.checks_status = not in_then
                outputs.append(self.statement(child, scope, stdin, []))
        self.status = None
        return _with_credentials(outputs, None, scope.world)

    def _function(self, words: list[str], scope: Scope, stdin: Output) -> Output:
        outer, scope.arguments = scope.arguments, words
        self._running_functions.add(words[0])
        output = self.statement(scope.functions[words[0]], scope, stdin, [])
        self._running_functions.discard(words[0])
        scope.arguments = outer
        return output

    def _unparsed(self, node: Node, scope: Scope) -> None:
        """What parsed is walked. The rest is taken for plain commands, and its words for files."""
        loose: list[str] = []
        for child in node.children:
            if child.type in (*_SIMPLE, *CHAINS):
                self.statement(child, scope, None, [])
            loose.append(text_of(child) if child.type not in ("comment", "heredoc_body") else "")
        text = re.sub(r"[\"'\\]|\b(?:if|then|else|elif|do|while|until)\b", " ", " ".join(loose))
        for piece in re.split(r"[;&|\n(){}`]+", text[:100_000]):
            words = words_of(piece.replace("<", " ").replace(">", " "), scope)
            scope.world.effects += (Read(scope.path(word), certain=False) for word in words)
            self.run(words, scope, None)
