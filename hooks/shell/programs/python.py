"""The Python interpreter: modules that it runs, and the obvious calls in inline code."""

from __future__ import annotations

from ..options import Options
from .inline import follow_database_calls, tool_of
from .unknown import unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

_WORTH_PARSING = ("open", "path", "Path", "os", "shutil", "subprocess", "dotenv")


def python(call: Call) -> Output:
    words = call.arguments
    end = next(
        (n for n, word in enumerate(words) if word[:1] == "-" != word[1:2] and word[-1] in "cm"), -1
    )
    options = Options(words[: end + 2] if end >= 0 else words, "-c -m -W -X", in_order=True)
    if module := options.value("-m"):
        rest = words[end + 2 :] if end >= 0 else options.operands
        return call.run([module.removesuffix(".__main__"), *rest])
    code, script = options.value("-c"), "".join(options.operands[:1])
    if code is None:
        code = call.input if script in ("", "-") else call.world.written.get(call.path(script))
    if code and ("environ" in code or "getenv" in code):
        call.show_env_files()
    follow_database_calls(call, code or "")
    if code and any(word in code for word in _WORTH_PARSING):
        from .python_code import follow_code

        call.scope = call.scope.copy()
        return follow_code(call, code)
    if code is None and (tool := tool_of(script)):
        return call.run([tool, *options.operands[1:]])
    return unknown(call) if code is None else None
