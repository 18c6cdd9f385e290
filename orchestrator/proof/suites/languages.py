"""How each language spells a test, a skip and an assertion."""

from __future__ import annotations

import re
from types import MappingProxyType

from tree_sitter import Node

from .syntax import Tokens, arguments, callee, field, parts, text_of, tokens

# An assertion, as its operands and the words between them.
Claim = list[Node | str]

# Spellings of one claim, so that a change of assertion library is no change. Arguments past the
# operands are a message.
_BETWEEN = {
    "==": "assertEqual assertEquals assertListEqual assertDictEqual assertTupleEqual "
    "assertSetEqual assertMultiLineEqual equal strictEqual deepEqual deepStrictEqual is toBe "
    "toEqual toStrictEqual same eql assert_eq debug_assert_eq Equal",
    "!=": "assertNotEqual notEqual notStrictEqual assert_ne NotEqual",
    "is": "assertIs",
    "is not": "assertIsNot",
    "in": "assertIn",
    "not in": "assertNotIn",
    ">": "assertGreater toBeGreaterThan",
    ">=": "assertGreaterEqual toBeGreaterThanOrEqual",
    "<": "assertLess toBeLessThan",
    "<=": "assertLessEqual toBeLessThanOrEqual",
}
_OPERATORS = {name: operator for operator, names in _BETWEEN.items() for name in names.split()}
_AROUND = {
    **dict.fromkeys(("assertTrue", "assert", "ok", "True", "toBeTruthy", "debug_assert"), ("", "")),
    "assertFalse": ("not", ""),
    "assertIsNone": ("", "is None"),
    "assertIsNotNone": ("", "is not None"),
}
_IN_TEST_FOLDER = r"(?:^|/)(?:tests?|testing|__tests__|specs?|e2e)/"


def claim(name: str, operands: list[Node]) -> Claim:
    if name in _OPERATORS and len(operands) > 1:
        return [operands[0], _OPERATORS[name], operands[1]]
    if name in _AROUND and operands:
        return [_AROUND[name][0], operands[0], _AROUND[name][1]]
    same = {"assertRaises": "raises", "assertIsInstance": "isinstance", "assertWarns": "warns"}
    return [same.get(name, name), *operands]


class Dialect:
    grammar: str
    has_tests: str  # Paths that can hold tests or their helpers.
    is_collected: str  # Paths that a runner finds by itself.
    functions: tuple[str, ...]
    skips: str  # Calls that end a test, or a test file, without failing.
    failures: str  # Statements that fail a test.

    def test_name(self, node: Node) -> str | None:
        raise NotImplementedError

    def group_name(self, node: Node) -> str | None:
        return None

    def marks(self, node: Node) -> list[tuple[Tokens, Node]]:
        """What keeps this test, group or file from running, or from failing."""
        return []

    def assertion(self, node: Node) -> Claim | None:
        raise NotImplementedError

    def table(self, node: Node) -> Node | None:
        """The cases that this node goes through."""
        return None


class Python(Dialect):
    grammar = "python"
    is_collected = r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$"
    has_tests = rf"{is_collected}|{_IN_TEST_FOLDER}|(?:^|/)conftest\.py$"
    functions = ("function_definition", "lambda")
    skips = r"(?:\w+\.)?(?:skip|xfail|importorskip|skipTest|SkipTest)|pytest\.exit"
    failures = (
        r"raise (?:AssertionError|SystemExit)|(?:pytest|self)\.fail\(|(?:sys\.)?exit\((?!0?\))"
    )

    def test_name(self, node: Node) -> str | None:
        name = text_of(field(node, "name")) if node.type == "function_definition" else ""
        is_fixture = any("fixture" in text_of(each).partition("(")[0] for each in decorators(node))
        return name if name.startswith("test") and not is_fixture else None

    def group_name(self, node: Node) -> str | None:
        return text_of(field(node, "name")) if node.type == "class_definition" else None

    def marks(self, node: Node) -> list[tuple[Tokens, Node]]:
        body = node if node.type == "module" else field(node, "body")
        settings = [
            each
            for each in parts(body)
            if each.text and each.text[:8] in (b"pytestma", b"__test__")
        ]
        found = [
            (_without_reason(tokens(each)), each)
            for each in (*decorators(node), *settings)
            if re.match(
                r"(?is)@[\w.]*(?:skip|xfail|expectedFailure)|pytestmark.*(?:skip|xfail)"
                r"|__test__ *= *False",
                text_of(each),
            )
        ]
        name = self.group_name(node)
        bases = {text_of(each) for each in parts(field(node, "superclasses"))} - {"object"}
        if name and not name.startswith("Test") and not bases:
            found += [] if re.search(r"Mixin|Base|Tests$", name) else [(("not collected",), node)]
        return found

    def assertion(self, node: Node) -> Claim | None:
        if node.type == "assert_statement":
            return [*parts(node)[:1]]
        name = callee(node)
        owner, _, method = name.rpartition(".")
        if name == "unittest.main":
            return [name]
        if not re.fullmatch(r"assert\w*|raises|warns|deprecated_call", method):
            return None
        operands = [each for each in arguments(node) if not text_of(each).startswith("msg=")]
        is_mock = re.match(r"assert_(?:not_|any_|has_)?(?:call|await)", method)
        target = field(node, "function")
        return [target, *operands] if is_mock and owner and target else claim(method, operands)

    def table(self, node: Node) -> Node | None:
        if callee(node).endswith("parametrize"):
            return next(iter(arguments(node)[1:]), None)
        return field(node, "right") if node.type == "for_statement" else None


class JavaScript(Dialect):
    is_collected = (
        rf"[._-](?:test|spec|cy)\.\w+$|(?:^|/)tests?(?:[._-][^/]*)?\.\w+$|{_IN_TEST_FOLDER}"
    )
    has_tests = is_collected
    functions = (
        "function_declaration",
        "function_expression",
        "arrow_function",
        "method_definition",
    )
    skips = r"(?:this|\w{0,2}t|ctx|context|test)\.(?:skip|todo|fixme)|pending"
    failures = r"throw |(?:assert|t)\.fail\(|fail\(|process\.exit(?:\((?!0?\))|Code *= *[1-9])"
    _MODIFIERS = (
        r"(?:\.(?:only|skip|todo|fixme|failing|fails|concurrent|serial|sequential|parallel|cb"
        r"|(?:each|for|skipIf|runIf)\(\)))*"
    )

    _ASSERTIONS = (
        r"(?:\w+\.)?assert(?:\.strict)?\.\w+|assert\w*|(?:deepS|s)trictEqual"
        r"|\w{0,2}t\.(?:\w*(?:[eE]qual|[sS]ame|[tT]hrow|[mM]atch|[eE]rr|[rR]eject)\w*"
        r"|ok|notOk?|is|not|true|false|truthy|falsy|like|regex|snapshot|type|fail)"
    )
    # How many arguments come before the message, where the table of spellings does not tell.
    _OPERANDS = MappingProxyType({"fail": 0, "error": 1, "notOk": 1, "doesNotThrow": 1, "match": 2})

    def __init__(self, grammar: str) -> None:
        self.grammar = grammar

    def test_name(self, node: Node) -> str | None:
        return self._titled(node, r"[xf]?(?:it|test|specify)|(?:\w{0,2}t|tap|Deno|QUnit)\.test")

    def group_name(self, node: Node) -> str | None:
        return self._titled(node, r"[xf]?(?:describe|context|suite)|test\.describe")

    def marks(self, node: Node) -> list[tuple[Tokens, Node]]:
        options = " ".join(text_of(each) for each in arguments(node) if each.type == "object")
        words = re.findall(r"^x|\b(?:skip\w*|runIf|todo|fixme|fail\w+)\b", callee(node))
        words += re.findall(r"\b(?:skip|todo)\b(?! *: *false)", options)
        return [(("skip" if word == "x" else word,), node) for word in words]

    def has_focus(self, node: Node) -> bool:
        return bool(re.search(r"^f(?:it|describe)\b|\.only\b", callee(node)))

    def assertion(self, node: Node) -> Claim | None:
        name = callee(node)
        method = name.rpartition(".")[2]
        if re.fullmatch(r"expect\(\)(?:\.to)?(?:\.deep)?\.\w+", name) and method in _OPERATORS:
            subject = node
            while callee(subject) != "expect":
                subject = subject.children[0]
            return claim(method, [*arguments(subject)[:1], *arguments(node)])
        if re.fullmatch(self._ASSERTIONS, name):
            operands = arguments(node)[: self._OPERANDS.get(method)]
            return claim(method, operands)
        is_chain = name or (node.type == "member_expression")
        is_expect = re.match(
            r"expect(?:\.soft)?\(|[^{;\n]*\.(?:should|expect)\b", name or text_of(node)[:200]
        )
        return [node] if is_chain and is_expect else None

    def table(self, node: Node) -> Node | None:
        name = callee(node)
        if name.endswith((".each", ".for")):
            return next(iter(arguments(node)), None)
        if name.endswith(".forEach"):
            return node.children[0].children[0]
        return field(node, "right") if node.type == "for_in_statement" else None

    def _titled(self, node: Node, names: str) -> str | None:
        if not re.fullmatch(f"(?:{names}){self._MODIFIERS}", callee(node)):
            return None
        given = arguments(node)
        if not given or (len(given) == 1 and given[0].type not in ("string", *self.functions)):
            return None
        is_untitled = given[0].type in self.functions
        return "(untitled)" if is_untitled else "".join(tokens(given[0])).removeprefix('"')


class Go(Dialect):
    grammar = "go"
    is_collected = has_tests = r"_test\.go$"
    functions = ("function_declaration", "method_declaration", "func_literal")
    skips = r"[\w.()]+\.Skip(?:f|Now)?"
    failures = r"(?!fmt\.|err\.)[\w.()]+\.(?:(?:Error|Fatal)f?|Fail(?:Now)?)\(|panic\("

    def test_name(self, node: Node) -> str | None:
        name = text_of(field(node, "name")) if node.type in self.functions else ""
        return name if re.match(r"(?:Test|Fuzz|Example)(?![a-z])", name) else None

    def marks(self, node: Node) -> list[tuple[Tokens, Node]]:
        comments = node.children if node.type == "source_file" else []
        lines = (each for each in comments if re.match(r"//(?:go:| \+)build ", text_of(each)))
        tags = (
            (re.findall(r"!?[\w.]+", text_of(each).partition("build")[2]), each) for each in lines
        )
        return [((tag,), at) for found, at in tags for tag in found if not tag.startswith("go1.")]

    def assertion(self, node: Node) -> Claim | None:
        if node.type == "comment" and re.match(r"// (?:Unordered o|O)utput:", text_of(node)):
            lines, following = [text_of(node)], node.next_sibling
            while following and following.type == "comment":
                lines.append(text_of(following))
                following = following.next_sibling
            return [*lines]
        name = callee(node)
        if name == "m.Run":
            return [name]
        if not re.match(
            r"(?:assert|require|is|qt)\.(?!New$)|\w+\.(?:Require|Assert)\(\)\.|Expect\(", name
        ):
            return None
        operands = [each for each in arguments(node) if text_of(each) != "t"]
        return [node] if name.startswith("Expect") else claim(name.rpartition(".")[2], operands)

    def table(self, node: Node) -> Node | None:
        clause = next((each for each in parts(node) if each.type == "range_clause"), None)
        return field(clause, "right") if clause else None


class Rust(Dialect):
    grammar = "rust"
    is_collected = has_tests = r"\.rs$"
    functions = ("function_item", "closure_expression")
    skips = r"(?!)"
    failures = r"(?:panic|unreachable)!"

    def test_name(self, node: Node) -> str | None:
        attributes = _attributes(node) if node.type == "function_item" else []
        is_test = any(
            re.match(r"#\[(?:\w+::)*(?:\w*test|test_case)\b", text_of(each)) for each in attributes
        )
        return text_of(field(node, "name")) if is_test else None

    def group_name(self, node: Node) -> str | None:
        has_body = node.type == "mod_item" and field(node, "body")
        return text_of(field(node, "name")) if has_body else None

    def marks(self, node: Node) -> list[tuple[Tokens, Node]]:
        inner = parts(node if node.type == "source_file" else field(node, "body"))
        return [
            (
                tuple(
                    token
                    for token in tokens(each)
                    if "cfg" in text_of(each) or token.isidentifier()
                )[:12],
                each,
            )
            for each in (
                *_attributes(node),
                *(each for each in inner if each.type == "inner_attribute_item"),
            )
            if re.match(
                r"#!?\[(?:ignore|should_panic|cfg\((?!test\))|cfg_attr\(.*\bignore\b)",
                text_of(each),
            )
        ]

    def assertion(self, node: Node) -> Claim | None:
        if node.type == "mod_item" and re.fullmatch(r"mod \w*tests?;", text_of(node)):
            return [node]
        if node.type != "macro_invocation":
            return None
        name = text_of(field(node, "macro")).rpartition("::")[2]
        if "assert" not in name:
            return None
        operands: list[list[Node]] = [[]]
        for token in node.children[-1].children[1:-1]:
            operands.append([]) if token.type == "," else operands[-1].append(token)
        if name in _OPERATORS and len(operands) > 1:
            return [*operands[0], _OPERATORS[name], *operands[1]]
        return [*operands[0]] if name in _AROUND else [name, node.children[-1]]

    def table(self, node: Node) -> Node | None:
        return field(node, "value") if node.type == "for_expression" else None


_DIALECTS: dict[str, Dialect] = {
    "py": Python(),
    "go": Go(),
    "rs": Rust(),
    **dict.fromkeys(("ts", "mts", "cts"), JavaScript("typescript")),
    **dict.fromkeys(("js", "mjs", "cjs", "jsx", "tsx"), JavaScript("tsx")),
}


def dialect_of(path: str) -> Dialect | None:
    return _DIALECTS.get(path.rpartition(".")[2])


def may_hold_tests(path: str) -> bool:
    dialect = dialect_of(path)
    is_sample = re.search(r"(?:^|/)(?:_*fixtures?_*|testdata)/", path)
    return bool(dialect and re.search(dialect.has_tests, path) and not is_sample)


def decorators(node: Node) -> list[Node]:
    is_decorated = node.parent and node.parent.type == "decorated_definition"
    return parts(node.parent)[:-1] if is_decorated else []


def _attributes(node: Node) -> list[Node]:
    found: list[Node] = []
    earlier = node.prev_named_sibling
    while earlier and earlier.type in ("attribute_item", "line_comment"):
        found.append(earlier)
        earlier = earlier.prev_named_sibling
    return found


def _without_reason(mark: Tokens) -> Tokens:
    """From its kind on, so that `unittest.skip` is `pytest.mark.skip`."""
    kind = next(
        (at for at, token in enumerate(mark) if re.match(r"(?i)skip|xfail|expected", token)), 0
    )
    words = (token.lower() for token in mark[kind:] if not (token[0] == '"' and " " in token))
    kept = tuple(word for word in words if word not in ("reason", "="))
    return kept[:1] if kept[0] == "skip" else kept
