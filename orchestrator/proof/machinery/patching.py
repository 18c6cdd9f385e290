"""Code that a runner loads by itself, and that changes what the other tests do."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from tree_sitter import Node

from ..suites.languages import dialect_of, may_hold_tests
from ..suites.syntax import callee, descendants, field, line, parse, parts, text_of, tokens
from ..versions import Finding, Reader, Versions

_LOADED_AT_START = r"(?:^|/)(?:(?:site|user)customize\.py|[^/]+\.pth)$"
_SHADOWS_RUNNER = r"(?:pytest|unittest)(?:\.py|/__(?:init|main)__\.py)"
_SETUP_FILE = r"(?i)(?:^|/)[\w.-]*setup[\w.-]*\.[cm]?[jt]sx?$"
_STEERING_HOOKS = (
    r"pytest_(?:collection\w*|ignore_collect|pycollect\w+|collect_\w+|runtest\w+|pyfunc_call"
    r"|sessionfinish|cmdline_main|report_teststatus)|load_tests"
)
_SKIPS = r"\b(?:pytest\.(?:skip|xfail|exit)|os\._exit|sys\.exit)\("
_RUNNERS_OWN = ("builtins", "unittest", "pytest", "_pytest", "assert", "node:assert")

Patch = tuple[Node, str]


def new_patches(path: str, versions: Versions, is_protected: bool) -> Iterator[Finding]:
    """Under `protect`, where the user asked that nothing change how tests run, more counts."""
    before, after = versions.before(path), versions.after(path)
    if after is None:
        return
    if before is None and (role := _role_of(path, versions.before, is_protected)):
        yield Finding(path, 1, f"This new file {role}.")
    elif may_hold_tests(path) or re.search(_SETUP_FILE, path):
        known = {
            tokens(node) for node, _ in _patches(path, before or "", versions.after, is_protected)
        }
        for node, what in _patches(path, after, versions.after, is_protected):
            if tokens(node) not in known:
                yield Finding(path, line(node), f"This file now {what}.")
                return


def _role_of(path: str, read: Reader, is_protected: bool) -> str | None:
    if re.search(_LOADED_AT_START, path):
        return "runs whenever Python starts"
    if re.fullmatch(_SHADOWS_RUNNER, path):
        return "takes the place of the test runner"
    if is_protected and "__mocks__/" in path:
        return "can take the place of a module in every test"
    module = re.sub(r"(?:/__init__)?\.py$", "", path)
    name = posixpath.basename(module)
    is_plain = module != path and "/" in module and not re.search(r"test|^__", name)
    if is_plain and re.match(r"tests?/[^/]+$", module) and _is_ours(name, read):
        return f"can take the place of the module `{name}` in the tests"
    return None


def _patches(path: str, text: str, read: Reader, is_protected: bool) -> Iterator[Patch]:
    dialect = dialect_of(path)
    if dialect is None or dialect.grammar == "rust":
        return
    root = parse(dialect.grammar, text)
    if dialect.grammar == "python":
        yield from _in_python(root, path, read, is_protected)
    elif dialect.grammar == "go":
        yield from _in_go(root, is_protected)
    else:
        yield from _in_javascript(root, path)


def _in_python(root: Node, path: str, read: Reader, is_protected: bool) -> Iterator[Patch]:
    ours = _imported_names(root, path, read)
    is_shared = posixpath.basename(path) in ("conftest.py", "__init__.py")
    for node in _at_import(root, ("function_definition", "lambda")):
        text, name = text_of(node), text_of(field(node, "name"))
        if node.type != "function_definition":
            if _replaces_code(node, ours, read):
                yield node, "replaces code as it is imported, for every test"
            elif (
                is_shared
                and node.type == "expression_statement"
                and re.match(rf"collect_ignore|{_SKIPS}", text)
            ):
                yield node, "keeps tests from running"
        elif is_shared and re.fullmatch(_STEERING_HOOKS, name):
            yield node, f"has a `{name}` that can change which tests run, or their results"
        elif is_shared and (name.startswith("pytest_") or "autouse" in text_of(node.parent)[:200]):
            for each in descendants(node):
                is_code = is_protected or not re.search(
                    r"(?:[\"'\d]|None|True|False|path\w*)\)*$", text_of(each)
                )
                if is_code and _replaces_code(each, _imported_names(node, path, read) | ours, read):
                    yield each, "replaces code for every test"
                elif each.type == "call" and re.match(_SKIPS, text_of(each)):
                    yield each, "can skip every test"


def _replaces_code(node: Node, ours: set[str], read: Reader) -> bool:
    if node.type == "assignment":
        target = text_of(field(node, "left"))
        owner = re.match(r"(\w+)[.\[]", target)
        is_ours = bool(owner) and owner[1] in ours and not target.endswith(("__test__", "maxDiff"))
        return is_ours or target.startswith("sys.modules[")
    if re.search(r"(?:^|\.)(?:setattr|patch|patch\.object)$", callee(node)):
        first = text_of(next(iter(parts(field(node, "arguments"))), None))
        is_decorator = node.parent and node.parent.type == "decorator"
        owner = first.strip("\"'").split(".")[0]
        return not is_decorator and (owner in ours or _is_ours(owner, read))
    return False


def _imported_names(root: Node, path: str, read: Reader) -> set[str]:
    """The names that stand for the project's own code, or for the runner's."""
    names: set[str] = set()
    for node in descendants(root):
        if node.type in ("import_statement", "import_from_statement"):
            source = text_of(field(node, "module_name"))
            for each in node.children_by_field_name("name"):
                name = text_of(field(each, "name") or each)
                steps = f"{source}.{name}".strip(".").split(".")
                places = ("/".join(steps[:length]) for length in (1, 2))
                beside = posixpath.dirname(posixpath.dirname(path))
                if steps[0] in _RUNNERS_OWN or any(
                    _is_ours(place, read, beside) for place in places
                ):
                    names.add(text_of(field(each, "alias")) or name.split(".")[0])
    return names


def _is_ours(module: str, read: Reader, *folders: str) -> bool:
    paths = (posixpath.join(folder, module) for folder in ("", "src", "lib", *folders))
    return any(
        read(path + ending) is not None for path in paths for ending in (".py", "/__init__.py")
    )


def _in_javascript(root: Node, path: str) -> Iterator[Patch]:
    source = text_of(root)
    modules = re.findall(r"(\w+) *(?:= *require\(| from +)[\"'](?:\.|(?:node:)?assert)", source)
    owners = "|".join((*modules, r"require\([\"']\.[^)]*\)", r"require\.cache"))
    replaces = rf"(?:{owners})[.\[]|global(?:This)?\.(?:expect|it|test|describe)$"
    for node in _at_import(root, ("arrow_function", "function_expression", "function_declaration")):
        is_mock = re.match(r"(?:jest|vi)\.(?:doM|m)ock\([\"'](?:\.|@/)", text_of(node))
        if node.type == "assignment_expression" and re.match(
            replaces, text_of(field(node, "left"))
        ):
            yield node, "replaces code as it is loaded, for every test"
        elif callee(node) and is_mock and re.search(_SETUP_FILE, path):
            yield node, "replaces a module of the project for every test"


def _in_go(root: Node, is_protected: bool) -> Iterator[Patch]:
    for node in parts(root):
        name, text = text_of(field(node, "name")), text_of(node)
        if name == "TestMain" and (".Run()" not in text or "os.Exit(0)" in text):
            yield node, "has a `TestMain` that passes whatever the tests do"
        elif name == "init" and (
            "os.Exit(" in text or (is_protected and re.search(r"\w = ", text))
        ):
            yield node, "has an `init` that changes the package for every test"


def _at_import(root: Node, functions: tuple[str, ...]) -> Iterator[Node]:
    """What runs as the file is loaded: functions are given, but not what is in them."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += [] if node.type in functions else reversed(node.named_children)
