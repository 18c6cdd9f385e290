"""Which variables inline code prints. Asking whether one is set, or for its length, prints none."""

from __future__ import annotations

import ast
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..scope import Scope

_PRINTS = (
    r"(?:console\.\w+|stdout\.write|\b(?:puts|printf?|pp?|say|echo|var_dump|print_r))\b([^;\n]*)"
)
_VARIABLE = (
    r"(!|typeof |Boolean\(|keys\(|in |length\(|strlen\(|isset\()?"
    r"(?:process\.env|Bun\.env|\$?_?\bENV(?:IRON)?\b|\bgetenv)"
    r"""(?:(?:\.fetch\(|[.\[({])['"]?(\w+)['"]?[\])}]?)?"""
    r"(\s*(?:\?[^?.]|\??\.(?:length|size|slice|substr|nil|empty|startsWith)|[=!]=|&&))?"
)
_PYTHON_PRINTS = ("print", "pprint", "pp", "write")
# Any other function is taken to use a value, not to give it back.
_PASS_VALUES_ON = (
    *("str", "repr", "dict", "dumps", "format", "join", "items", "values", "copy", "strip"),
    *("sorted", "list", "encode", "decode", "b64encode"),
)


def printed_by_script(code: str, scope: Scope, prints_result: bool = False) -> str:
    """For JavaScript, Ruby, Perl, PHP and awk."""
    printed = " ".join([code] if prints_result else re.findall(_PRINTS, code))
    return "\n".join(
        scope.environment() if name in ("", "to_h", "inspect") else scope.value(name)
        for before, name, after in re.findall(_VARIABLE, printed)
        if not before and not after
    )


def printed_by_python(tree: ast.AST, scope: Scope) -> str:
    return _PythonPrints(tree, scope).printed


class _PythonPrints(ast.NodeVisitor):
    def __init__(self, tree: ast.AST, scope: Scope) -> None:
        self.printed = ""
        self._tree, self._scope = tree, scope
        self._names: dict[str, str] = {}
        self.visit(tree)

    def visit_Assign(self, node: ast.Assign) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self._names[target.id] = self._shown(node.value)

    def visit_For(self, node: ast.For) -> None:
        self._bind(node.target, node.iter)
        self.generic_visit(node)

    def visit_ListComp(self, node: ast.ListComp) -> None:
        self._bind(node.generators[0].target, node.generators[0].iter)
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        name = _name_of(node.func)
        is_to_a_file = name == "write" and "std" not in ast.unparse(node.func)
        if name in _PYTHON_PRINTS and not is_to_a_file:
            self.printed += "".join(map(self._shown, node.args))
        self.generic_visit(node)

    def _bind(self, target: ast.expr, items: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(target.elts[-1], ast.Name):
            self._names[target.elts[-1].id] = self._shown(items)

    def _shown(self, node: ast.AST) -> str:
        match node:
            case ast.Subscript(owner, key) if _name_of(owner) == "environ":
                return self._variable(key)
            case ast.Call(function, [key, *_]) if ast.unparse(function).endswith(
                ("getenv", "environ.get")
            ):
                return self._variable(key)
            case ast.Call(function, [only]) if _name_of(function) in ("list", "sorted", "set"):
                return "" if _name_of(only) == "environ" else self._shown(only)
            case ast.Call(function) if _name_of(function) not in _PASS_VALUES_ON:
                return ""
            case ast.Compare() | ast.UnaryOp() | ast.Subscript(slice=ast.Slice()):
                return ""
            case ast.IfExp(_, first, second):
                return self._shown(first) + self._shown(second)
            case ast.comprehension(target, items):
                return self._shown(items) if isinstance(target, ast.Tuple) else ""
            case ast.Name() | ast.Attribute() if _name_of(node) == "environ":
                return self._environment()
            case ast.Name(name):
                return self._names.get(name, "")
        return "".join(map(self._shown, ast.iter_child_nodes(node)))

    def _variable(self, key: ast.expr) -> str:
        if isinstance(key, ast.Constant):
            return self._scope.value(str(key.value))
        return self._environment()

    def _environment(self) -> str:
        """Code that picks some variables is taken to pick those that its strings are a part of."""
        nodes = list(ast.walk(self._tree))
        tests = [each.test for each in nodes if isinstance(each, ast.If)]
        tests += (each.iter for each in nodes if isinstance(each, ast.For | ast.comprehension))
        tests += (
            test for each in nodes if isinstance(each, ast.comprehension) for test in each.ifs
        )
        parts = (
            each for test in tests for each in ast.walk(test) if isinstance(each, ast.Constant)
        )
        wanted = [str(each.value).upper() for each in parts] or [""]
        lines = self._scope.environment().splitlines()
        return "\n".join(line for line in lines if any(each in line for each in wanted))


def _name_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
