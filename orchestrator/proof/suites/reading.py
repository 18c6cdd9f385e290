"""A file's tests, each with what it asserts and what keeps it from running."""

from __future__ import annotations

import re
from collections import ChainMap
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from . import syntax
from .languages import Claim, Dialect, JavaScript, Python, Rust, decorators, dialect_of
from .syntax import Tokens, callee, is_constant, is_name, line, parts, text_of, tokens

_BINDINGS = {
    "assignment": ("left", "right"),
    "assignment_expression": ("left", "right"),
    "assignment_statement": ("left", "right"),
    "short_var_declaration": ("left", "right"),
    "variable_declarator": ("name", "value"),
    "var_spec": ("name", "value"),
    "const_spec": ("name", "value"),
    "const_item": ("name", "value"),
    "let_declaration": ("pattern", "value"),
}
_COLLECTIONS = ("list", "tuple", "set", "dictionary", "array", "array_expression", "literal_value")
_EXITS = r"(?:raise SystemExit|(?:sys\.|os\._?|process\.|(?:std::)?process::)?[eE]xit)(?:\(0?\))?;?"
_LABELS = r"(?i)\"?(?:id|name|desc|description|title|label)"
_IMPORT = r"(?:import|from|use)\b|.*= *require\("
_STAND_IN = (
    r"(?:setattr|patch|patch\.object|spyOn)\((?:[\w.]+, *)?[\"'](?:[\w.]+\.)?(\w+)[\"']"
    r"|(\w+) *= *(?:lambda|\([\w, ]*\) *=>|(?:jest|vi)\.fn|\w*Mock\()"
)
# Names of values that say how a test is run, and not what it asks for.
SETTINGS = r"(?i)(?:\w+_)?(?:timeout|port|host|retries|delay|verbose|debug|log_?level)(?:_\w+)?"
# Methods that decide for all the tests of their class.
_BEFORE_EACH = r"(?i)set_?up(?:_?(?:class|method|module|function))?"
_NEVER = r"while \(?[fF]alse\b|for .* in (?:\[\]|\(\)):|false *&&|true *\|\|"
_LONGEST_TRACE = 400  # Tokens.
_LONGEST_INPUT = 200  # Characters.


@dataclass(eq=False)
class Fact:
    """An assertion, or one row of a table of cases."""

    line: int
    said: Tokens  # With the constants that it names written out.
    traced: Tokens  # With every variable that it names written out.
    conditions: int = 0  # The `if` and `try` blocks around it.
    cells: tuple[Tokens, ...] = ()  # Of a row.

    @property
    def is_row(self) -> bool:
        return bool(self.cells)


@dataclass(eq=False)
class Case:
    """A test. A helper, and what stands outside any function, are cases that are not tests."""

    path: str
    name: str
    groups: tuple[str, ...]
    line: int
    is_test: bool
    skips: dict[Tokens, int] = field(default_factory=dict)  # Each with its line.
    facts: list[Fact] = field(default_factory=list)
    body: Tokens = ()
    variables: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)  # The names in its file's imports.
    stand_ins: set[str] = field(default_factory=set)  # What it or its file defines or patches.


@dataclass
class _Place:
    case: Case
    groups: tuple[str, ...]
    skips: dict[Tokens, int]
    values: ChainMap[str, Node]
    conditions: int = 0
    in_function: bool = False  # One inside the case, whose `return` does not end the case.
    has_focus: bool = False


def read_cases(path: str, text: str) -> list[Case]:
    dialect = dialect_of(path)
    return _Reader(path, dialect, syntax.parse(dialect.grammar, text)).cases if dialect else []


class _Reader:
    def __init__(self, path: str, dialect: Dialect, root: Node) -> None:
        self.path, self.dialect = path, dialect
        self.focus: int | None = None
        self.focused: set[Case] = set()
        self.helpers = self._asserting_functions(root)
        top = Case(path, "", (), 1, is_test=False, skips=self._marks(root))
        if not re.search(dialect.is_collected, path):
            top.skips["not collected",] = 1
        self.cases = [top]
        # A constant may be defined below the test that uses it.
        outer = (each for statement in parts(root) for each in (statement, *parts(statement)))
        values = ChainMap({name: value for each in outer for name, value in _bound_by(each)})
        self._visit_all(parts(root), _Place(top, (), {}, values))
        imports = [each for each in parts(root) if re.match(_IMPORT, text_of(each)[:200])]
        modules = set(re.findall(r"\w+", " ".join(map(text_of, imports))))
        defined = {case.name for case in self.cases if not (case.is_test or case.groups)}
        shared = [case for case in self.cases if re.fullmatch(_BEFORE_EACH, case.name)]
        for case in self.cases:
            case.modules = modules
            case.stand_ins |= defined
            for each in (top, *shared) if case.is_test else ():
                case.skips |= each.skips if each.groups in ((), case.groups) else {}
            if case.is_test and not case.groups and case.name in top.variables:
                case.skips["not collected",] = case.line
            if self.focus and case.is_test and case not in self.focused:
                case.skips["only",] = self.focus
        if isinstance(dialect, Python):  # A later definition takes the place of an earlier one.
            self.cases = list({(case.groups, case.name): case for case in self.cases}.values())

    def _visit_all(self, nodes: list[Node], place: _Place) -> None:
        for node in nodes:
            self._visit(node, place)

    def _visit(self, node: Node, place: _Place) -> None:
        dialect, at_top = self.dialect, not place.case.name
        may_nest = at_top or isinstance(dialect, JavaScript)
        if node.type == "decorated_definition":  # Decorators are read with what they decorate.
            self._visit(node.children[-1], place)
        elif may_nest and (name := dialect.test_name(node)) is not None:
            self._enter(node, name or "(untitled)", place, is_test=True)
        elif may_nest and (name := dialect.group_name(node)) is not None:
            inner = self._within(node, place)
            self._visit_all(self._contents(node), replace(inner, groups=(*place.groups, name)))
        elif node.type in dialect.functions:
            if at_top and (name := _function_name(node)):
                self._enter(node, name, place, is_test=False)
            else:
                self._visit_all(parts(node), replace(place, in_function=True))
        elif claim := self._claim(node, place):
            self._add(node, claim, place)
            self._visit_all(parts(syntax.field(node, "alternative")), place)
        else:
            self._visit_statement(node, place)

    def _visit_statement(self, node: Node, place: _Place) -> None:
        if table := self.dialect.table(node):
            if callee(node).endswith(("parametrize", ".each", ".for")) or self._asserts(node):
                place.case.facts += _rows(table, place)
        elif skip := self._skip(node, place):
            place.case.skips[skip] = line(node)
        inner = replace(place, conditions=place.conditions + 1) if _is_condition(node) else place
        self._visit_all(node.named_children, inner)
        for name, value in _bound_by(node):
            is_shared = name.startswith("self.") and re.fullmatch(_BEFORE_EACH, place.case.name)
            (place.values.parents if is_shared else place.values)[name] = value
            place.case.variables.add(name)

    def _enter(self, node: Node, name: str, place: _Place, is_test: bool) -> None:
        if isinstance(self.dialect, Rust) and not is_test and not self._among_tests(place):
            return
        inner = self._within(node, place)
        case = Case(self.path, name, place.groups, line(node), is_test, dict(inner.skips))
        case.body = tokens(syntax.field(node, "body") or syntax.arguments(node)[-1])
        case.variables.update(tokens(syntax.field(node, "parameters")))
        case.stand_ins.update(map("".join, re.findall(_STAND_IN, text_of(node))))
        for decorator in decorators(node):  # As `@slow`, after `slow = pytest.mark.skipif(...)`.
            if re.search(r"\.(?:skip|xfail)", text_of(place.values.get(text_of(decorator)[1:]))):
                case.skips[text_of(decorator),] = line(decorator)
        if place.conditions and is_test:
            case.skips["if",] = case.line
        self.cases.append(case)
        self.focused |= {case} if inner.has_focus else set()
        self._visit_all(self._contents(node), replace(inner, case=case, conditions=0))

    def _within(self, node: Node, place: _Place) -> _Place:
        has_focus = isinstance(self.dialect, JavaScript) and self.dialect.has_focus(node)
        self.focus = line(node) if has_focus else self.focus
        return replace(
            place,
            skips=place.skips | self._marks(node),
            values=place.values.new_child(),
            in_function=False,
            has_focus=place.has_focus or has_focus,
        )

    def _contents(self, node: Node) -> list[Node]:
        """What stands in a test or group, without the function that only wraps it."""
        if callee(node):
            given = (*node.children[:1], *syntax.arguments(node))
            wraps = self.dialect.functions
            return [
                part for each in given for part in (parts(each) if each.type in wraps else [each])
            ]
        return [*decorators(node), *parts(node)]

    def _marks(self, node: Node) -> dict[Tokens, int]:
        return {mark: line(at) for mark, at in self.dialect.marks(node)}

    def _among_tests(self, place: _Place) -> bool:
        return "test" in "/".join((self.path, *place.groups))

    def _claim(self, node: Node, place: _Place) -> Claim | None:
        if claim := self.dialect.assertion(node) or self._failing_if(node):
            return claim
        name = callee(node).removeprefix("self.")
        is_statement = node.parent and node.parent.type == "expression_statement"
        if name in self.helpers and is_statement:
            return [name, *syntax.arguments(node)]
        return None

    def _failing_if(self, node: Node) -> Claim | None:
        """`if got != want { t.Errorf(...) }` asserts its condition."""
        if node.type not in ("if_statement", "if_expression"):
            return None
        body = syntax.field(node, "consequence")
        statements = [each for part in parts(body) for each in (part, *parts(part))]
        if not any(re.match(self.dialect.failures, text_of(each)) for each in (body, *statements)):
            return None
        start = [value for _, value in _bound_by(syntax.field(node, "initializer") or node)]
        return ["unless", *start, *filter(None, [syntax.field(node, "condition")])]

    def _asserts(self, node: Node) -> bool:
        return any(
            self.dialect.assertion(each) or self._failing_if(each) or callee(each) in self.helpers
            for each in syntax.descendants(node)
        )

    def _asserting_functions(self, root: Node) -> set[str]:
        self.helpers = set()
        functions = (
            each for each in syntax.descendants(root) if each.type in self.dialect.functions
        )
        return {
            name for each in functions if (name := _function_name(each)) and self._asserts(each)
        }

    def _skip(self, node: Node, place: _Place) -> Tokens | None:
        raised = text_of(node).removeprefix("raise ") if node.type == "raise_statement" else ""
        if re.fullmatch(self.dialect.skips, callee(node) or raised):
            return ("if",) * place.conditions + ("skip",)
        is_return = node.type in ("return_statement", "return_expression") and not place.in_function
        is_statement = node.type in ("expression_statement", "raise_statement")
        leaves = (is_return and place.case.is_test) or (
            is_statement and re.fullmatch(_EXITS, text_of(node))
        )
        if leaves and self._has_assertion_after(node):
            return ("if",) * place.conditions + ("return",)
        return None

    def _has_assertion_after(self, node: Node | None) -> bool:
        while node and node.type not in self.dialect.functions:
            following = node.next_named_sibling
            while following:
                if self._asserts(following):
                    return True
                following = following.next_named_sibling
            node = node.parent
        return False

    def _add(self, node: Node, claim: Claim, place: _Place) -> None:
        words = tuple(
            word
            for part in claim
            for word in (part.split() if isinstance(part, str) else tokens(part))
        )
        said = traced = _written_out(words, place, only_constants=True)
        for _ in range(3):
            traced = _written_out(traced, place) if len(traced) < _LONGEST_TRACE else traced
        statement = (
            node.parent if node.parent and node.parent.type == "expression_statement" else node
        )
        if not _repeats(statement):
            place.case.facts.append(Fact(line(node), said, traced, place.conditions))


def _repeats(statement: Node) -> bool:
    """The same assertion twice in a row says no more than once."""
    earlier = statement.prev_named_sibling
    is_alike = earlier and earlier.end_point.row - earlier.start_point.row < 3
    return bool(is_alike) and tokens(earlier) == tokens(statement)


def _written_out(words: Tokens, place: _Place, only_constants: bool = False) -> Tokens:
    written: list[str] = []
    for before, word, after in zip(("", *words), words, (*words[1:], ""), strict=False):
        name = f"self.{word}" if written[-2:] == ["self", "."] else word * (before != ".")
        is_variable = is_name(word) and after != "="
        value = tokens(place.values.get(name)) if is_variable else ()
        if not only_constants and is_constant(value) and re.fullmatch(SETTINGS, word):
            value = ()
        # A long sample that many tests share grows all the time. A long expected value counts.
        is_expected = "==" in (before, after) or re.search(
            r"^to[A-Z]|(?i:expect|want)", before + word
        )
        if sum(map(len, value)) > _LONGEST_INPUT and is_constant(value) and not is_expected:
            value = ()
        if value and (is_constant(value) or not only_constants):
            written[len(written) - 2 * (name != word) :] = value
        else:
            written.append(word)
    return tuple(written)


def _bound_by(node: Node) -> list[tuple[str, Node]]:
    if node.type not in _BINDINGS:
        return []
    names, values = (syntax.field(node, name) for name in _BINDINGS[node.type])
    if not (names and values):
        return []
    targets = parts(names) if names.type.endswith("_list") else [names]
    sources = (
        parts(values)
        if values.type == "expression_list" and len(parts(values)) == len(targets)
        else [values] * len(targets)
    )
    return [
        (text_of(target), source)
        for target, source in zip(targets, sources, strict=True)
        if target.type == "identifier" or re.fullmatch(r"self\.\w+", text_of(target))
        if callee(source) != "require"
        if source.type not in ("arrow_function", "function_expression", "func_literal")
    ]


def _function_name(node: Node) -> str:
    is_assigned = node.parent and node.parent.type == "variable_declarator"
    return text_of(syntax.field(node.parent if node.parent and is_assigned else node, "name"))


def _is_condition(node: Node) -> bool:
    if node.type == "try_statement":
        handlers = [each for each in parts(node) if each.type in ("except_clause", "catch_clause")]
        return any(
            not re.search(r"\b(?:raise|throw|fail|done)\b", text_of(each)) for each in handlers
        )
    if node.type == "with_statement":
        return bool(
            re.match(
                r"with [\w.]*(?:suppress|raises)\((?:Assertion|Base)?E(?:rror|xception)",
                text_of(node),
            )
        )
    if node.type in ("while_statement", "for_statement", "binary_expression"):
        return bool(re.match(_NEVER, text_of(node)[:80]))
    return node.type in ("if_statement", "if_expression") and "__name__" not in text_of(node)[:20]


def _rows(table: Node, place: _Place) -> list[Fact]:
    """Through a variable and what wraps it, as in `enumerate(CASES)` or `cases.iter()`."""
    named = (
        place.values.get(text_of(each))
        for each in syntax.descendants(table)
        if each.type == "identifier"
    )
    for source in (table, *filter(None, named)):
        if source.type == "template_string":
            lines = enumerate(text_of(source).strip("`").splitlines(), line(source))
            rows = (
                (at, [(f'"{cell}',) for cell in re.findall(r"[^\s|]+", text)]) for at, text in lines
            )
            return [_row(at, cells) for at, cells in rows if cells]
        for node in syntax.descendants(source):
            if node.type in _COLLECTIONS or node.type == "token_tree":
                return [_row(line(row), _cells(row)) for row in parts(node)]
    return []


def _row(at: int, cells: list[Tokens]) -> Fact:
    words = tuple(word for cell in cells for word in cell)
    return Fact(at, words, words, cells=tuple(cells))


def _cells(row: Node) -> list[Tokens]:
    """Without the row's name, which is for its reader."""
    while row.type == "literal_element" and parts(row):
        row = parts(row)[0]
    has_cells = row.type in (*_COLLECTIONS, "object", "tuple_expression")
    nodes = syntax.arguments(row) if callee(row).endswith("param") else parts(row) * has_cells
    cells = [tokens(node) for node in nodes or [row]]
    labels = (
        cell for cell in cells if cell[1:2] in ((":",), ("=",)) and re.fullmatch(_LABELS, cell[0])
    )
    label = next(labels, None)
    return [cell for cell in cells if cell is not label] or cells
