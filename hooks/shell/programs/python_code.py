"""Inline Python is parsed, never run. Values are followed as far as they are plain text."""

from __future__ import annotations

import ast
import os
import re
import warnings

from ...effects.paths import UNKNOWN
from .inline import follow_call, kind_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from .inline import Value

_JOINS = (
    "Path",
    "PurePath",
    "join",
    "joinpath",
    "str",
    "abspath",
    "realpath",
    "resolve",
    "absolute",
)
_PATH_METHODS = ("open", "read_text", "read_bytes", "write_text", "write_bytes", "unlink")
_LONGEST = 100_000
# In longer code than that, only the statements with one of these are followed.
_TOUCHES_FILES = r"import |open\(|Path|os\.|shutil|subprocess|dotenv|_text\(|_bytes\(|unlink"


def follow_code(call: Call, code: str) -> str | None:
    """What it prints of the environment."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        reader, lines = _Reader(call), code.split("\n")
        for statement in tree.body:
            source = "".join(lines[statement.lineno - 1 : statement.end_lineno])
            if len(code) < _LONGEST or re.search(_TOUCHES_FILES, source):
                reader.visit(statement)
        if "environ" in code or "getenv" in code:
            from .printing import printed_by_python

            return printed_by_python(tree, call.scope)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass  # Python would not run it either.
    return None


class _Reader(ast.NodeVisitor):
    def __init__(self, call: Call) -> None:
        self.call = call
        self.names: dict[str, Value] = {}
        self.imported: dict[str, str] = {}

    def visit_Import(self, node: ast.Import) -> None:
        self.imported |= {each.asname: each.name for each in node.names if each.asname}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.imported |= {
            each.asname or each.name: f"{node.module}.{each.name}" for each in node.names
        }

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.names[target.id] = self.value(node.value)

    def visit_For(self, node: ast.For) -> None:
        items = self.value(node.iter)
        self.visit(node.iter)
        for item in (
            items[:20] if isinstance(items, list) and not self.call.world.is_busy else [None]
        ):
            self.call.world.spend()
            if isinstance(node.target, ast.Name):
                self.names[node.target.id] = item
            for statement in node.body:
                self.visit(statement)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        loop = node.generators[0]
        self.visit_For(ast.For(loop.target, loop.iter, [ast.Expr(node.elt)], []))

    visit_GeneratorExp = visit_ListComp

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        name = self.dotted(node.func)
        named = {each.arg: each.value for each in node.keywords}
        keywords = ("file", "path", "dotenv_path", "args", "mode")
        values = [
            self.value(each) for each in (*node.args, *(named[k] for k in keywords if k in named))
        ]
        if name.endswith(("dotenv_values", "load_dotenv")):
            self.call.read(str([*values, ".env"][0]), "source", certain=bool(values))
        elif kind := kind_of(name):
            owner = self.value(node.func.value) if isinstance(node.func, ast.Attribute) else None
            is_method = isinstance(owner, str) and name.rpartition(".")[2] in _PATH_METHODS
            outer = self.call.scope
            self.call.enter(str(self.value(named["cwd"]) or UNKNOWN) if "cwd" in named else None)
            follow_call(self.call, kind, [owner, *values] if is_method else values)
            self.call.scope = outer if "cwd" in named else self.call.scope

    def dotted(self, node: ast.expr) -> str:
        match node:
            case ast.Attribute():
                return f"{self.dotted(node.value)}.{node.attr}"
            case ast.Call(ast.Name("__import__"), [ast.Constant(str(module))]):
                return module
        return self.imported.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(str(text)):
                return text.encode(errors="replace").decode()
            case ast.Name():
                return self.names.get(node.id)
            case ast.List() | ast.Tuple():
                return [self.text(each) for each in node.elts]
            case ast.Attribute(attr="executable"):
                return "python"
            case ast.Subscript(ast.Attribute(attr="environ"), ast.Constant(str(name))):
                return self.call.scope.value(name)
            case ast.JoinedStr():
                return "".join(self.text(each) for each in node.values)[:_LONGEST]
            case ast.FormattedValue():
                return self.value(node.value)
            case ast.BinOp(left, ast.Div(), right):
                return os.path.join(self.text(left), self.text(right))[:_LONGEST]
            case ast.BinOp(left, ast.Add(), right):
                return (self.text(left) + self.text(right))[:_LONGEST]
            case ast.Call():
                return self.returned(node)
        return None

    def returned(self, node: ast.Call) -> Value:
        name = self.dotted(node.func).rpartition(".")[2]
        owner = self.value(node.func.value) if isinstance(node.func, ast.Attribute) else None
        parts = [*([owner] if isinstance(owner, str) else []), *map(self.text, node.args)]
        if name in ("home", "cwd", "getcwd"):
            return self.call.scope.value("HOME" if name == "home" else "PWD")
        if name == "expanduser" and parts:
            return os.path.expanduser(parts[0].replace("\0", ""))
        if name == "split" and len(parts) == 1:
            return parts[0].split()
        return os.path.join(*parts)[:_LONGEST] if name in _JOINS and parts else None

    def text(self, node: ast.expr) -> str:
        value = self.value(node)
        return value if isinstance(value, str) else UNKNOWN
