"""Inline JavaScript, Ruby, Perl and PHP, read as tokens: enough to tell a call from a string."""

from __future__ import annotations

import os
import re

from ...effects.paths import UNKNOWN
from ..options import Options
from ..words import unescaped
from .inline import follow_call, follow_database_calls, kind_of, tool_of
from .unknown import unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output
    from .inline import Value

_CODE_OPTIONS = {"ruby": "-e", "perl": "-e -E", "php": "-r"}
_TOKEN = r"""(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|(['"`])(?>(?:\\.|(?!\1)[^\\])*)\1?|[\w$.]+|\S"""
_LONGEST_CALL = 60
# Further into a long script, only constants are followed.
_TOKENS_WITH_VARIABLES = 5000


def script(call: Call) -> Output:
    code_options = _CODE_OPTIONS.get(call.program, "-e --eval -p --print")
    arguments = [
        "-e" if word == "-pe" and call.program == "node" else word for word in call.arguments
    ]
    arguments = [re.sub(r"^(-[a-z0]*i)\W.*", r"\1", word) for word in arguments]
    valued = "-d -c" if call.program == "php" else "-r --require --import --env-file --run -M -I"
    options = Options(arguments, f"{code_options} {valued}", in_order=True)
    if name := options.value("--run"):
        return call.run(["npm", "run", name, "--", *options.operands])
    codes, files = options.values(code_options), options.operands
    if call.program in ("perl", "ruby") and options.has("-n -p"):
        from .reading import added_by

        for word in files:
            call.write(word, fragment=added_by(codes)) if options.has("-i") else call.read(word)
    if not codes:
        written = (
            call.input if files[:1] in ([], ["-"]) else call.world.written.get(call.path(files[0]))
        )
        codes = [written] if written else []
    preloads = "dotenv/config" in options.values("-r --require --import")
    call.load_env_files([*options.values("--env-file"), *[".env"] * preloads])
    for code in codes:
        if "process.env" in code:
            call.show_env_files()
        follow_code(call, code)
    if not codes:
        tool = tool_of("".join(files[:1]))
        return call.run([tool, *files[1:]]) if tool else unknown(call)
    if not re.search("(?i)env", code := "\n".join(codes)):
        return None
    from .printing import printed_by_script

    prints_result = call.program == "node" and (
        options.has("-p --print") or "-pe" in call.arguments
    )
    return printed_by_script(code, call.scope, prints_result)


def follow_code(call: Call, code: str) -> None:
    follow_database_calls(call, code)
    called = set(re.findall(r"[\w$.]+(?=\s*\()", code))
    if not any(map(kind_of, called)) and not re.search("exec|dotenv", code):
        return
    call.scope = call.scope.copy()
    tokens = [found[0] for found in re.finditer(_TOKEN, code) if found[0][:2] not in ("//", "/*")]
    names: dict[str, Value] = {"process.env.HOME": call.scope.value("HOME"), "__dirname": "."}
    for index, token in enumerate(tokens[:-1]):
        if tokens[index + 1] == "=" and (
            index < _TOKENS_WITH_VARIABLES or tokens[index - 1] == "const"
        ):
            names[token] = _value(_arguments(tokens, index + 2, ";")[0], names, call)
        elif tokens[index + 1] == "(":
            is_exec = token.endswith("exec") and "child_process" in code
            if kind := "run" if is_exec else kind_of(token):
                call.world.spend()
                values = [_value(each, names, call) for each in _arguments(tokens, index + 2, ")")]
                follow_call(call, kind, values)
            elif token == ".config" and index > 1 and "dotenv" in tokens[index - 2]:
                call.read(".env", "source", certain=False)


def _arguments(tokens: list[str], start: int, end: str) -> list[list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in tokens[start : start + _LONGEST_CALL]:
        if depth == 0 and token in (end, "const", "let", "var"):
            break
        depth += (token in "([{") - (token in ")]}")
        if depth == 0 and token == ",":
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def _value(tokens: list[str], names: dict[str, Value], call: Call) -> Value:
    """A string, a list of them, or several joined with `+` or by `path.join`."""
    parts: list[str] = []
    for token in tokens:
        if token[0] in "'\"`":
            parts.append(re.sub(r"\$\{[^}]*\}", UNKNOWN, unescaped(token[1:-1])))
        elif token.endswith(("homedir", "process.cwd")):
            parts.append(call.scope.value("HOME" if token.endswith("homedir") else "PWD"))
        elif (
            token[0].isalpha() and not token.endswith(("join", "resolve", "require"))
        ) or token in names:
            known = names.get(token)
            parts.append(known if isinstance(known, str) else UNKNOWN)
    if tokens[:1] == ["["] or not parts:
        return parts or None
    is_path = any(token.endswith(("join", "resolve")) for token in tokens)
    return (os.path.join(*parts) if is_path else "".join(parts))[:100_000]
