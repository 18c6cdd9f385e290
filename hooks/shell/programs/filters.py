"""What a filter passes on. Most are not followed, but none makes a credential fit to print."""

from __future__ import annotations

import re

from ...effects.world import LONGEST_VALUE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...effects.line_matcher import Matcher
    from ...effects.world import StandIn
    from ..call import Call
    from ..options import Options
    from ..scope import Output

CRONTAB = "/var/spool/cron"  # As a file, it stands for what `crontab -l` prints.
_KEEP_LINES = ("head", "tail", "sort", "uniq", "tac")
_LONGEST_HINT = 12  # So many characters of a credential tell which it is, and no more.
# Scripts that leave the names of settings, and drop their values.
_DROP_VALUES = {
    "sed": r"s(\W).*[=:].*\.(?:\*|\\?\+)\$?\1|s(\W)\.\*?\2",
    "awk": r"^(?!.*\$(?:[02-9]|NF)(?!\)| *[=!]=| *\?)).*(?:\$1|length)",
    "jq": r"\b(?:keys|keys_unsorted|length|has|metadata|Name|ARN|Expiration|expiresOn)\b",
}


def shown(call: Call, options: Options, files: list[str]) -> Output:
    """For `cat`, `head`, `cut` and their kind."""
    if call.program == "cat" and files:
        parts = [call.input or "" if word == "-" else call.scope.content(word) for word in files]
        return parts[0] if len(parts) == 1 else "".join(parts)[:LONGEST_VALUE]
    characters = options.value("-c -b") if call.program in ("cut", "head") else None
    if characters and (span := re.fullmatch(r"(?:(\d{0,3})-)?(\d{0,3})", characters)):
        if span[2] and int(span[2]) <= _LONGEST_HINT:
            return None
        if span[1] and not span[2]:
            return _each_line(call, files, lambda line: line[int(span[1]) - 1 :])
    if call.program == "cut" and options.value("-f") == "1" and options.value("-d") in ("=", ":"):
        return None
    if call.program in ("cat", *_KEEP_LINES) and not files:
        return call.stdin
    if (
        call.program in _KEEP_LINES
        and len(files) == 1
        and call.path(files[0]) in call.world.written
    ):
        return call.world.written[call.path(files[0])]
    return _if_marked(call, files) if files else lambda: _if_marked(call, files)


def scripted(call: Call, family: str, options: Options, script: str, files: list[str]) -> Output:
    """For sed, awk and jq."""
    if re.search(r"ENVIRON|\$ENV\b|^env\b", script):
        from .printing import printed_by_script

        return printed_by_script(re.sub(r"^env\b", "ENV", script), call.scope, family == "jq")
    field = re.fullmatch(r"\{ *print \$([1-9]|NF) *\}", script)

    def output() -> Output:
        text = _if_marked(call, files)
        if call.world.stood_for(text, "processes") and (chosen := re.search("/(.+?)/", script)):
            return _narrowed(call, text, chosen[1]) if family == "awk" else text
        if call.world.stood_for(text, "credential") and re.search(_DROP_VALUES[family], script):
            is_first_word = family == "awk" and not options.has("-F") and "length" not in script
            return text if is_first_word else None
        if text is None and field:
            index = -1 if field[1] == "NF" else int(field[1]) - 1
            return _each_line(call, files, lambda line: "".join(line.split()[index:][:1]))
        return text

    return output() if files else output


def searched(call: Call, options: Options, matcher: Matcher) -> Output:
    """For grep on its input. A line that is only a stand-in may hold anything."""

    def output() -> Output:
        text, pattern = call.input, "|".join(matcher.patterns)
        if not text or options.has("-q --quiet --silent -c --count -l"):
            return None
        if call.world.stood_for(text, "processes"):
            return text if matcher.invert else _narrowed(call, text, pattern.replace("\\|", "|"))
        stops_at_the_name = re.search(r"(?:=|\[\^=\][*+]|^\^?[\w\[\]*+|()\\-]+)$", pattern)
        if options.has("-o --only-matching") and stops_at_the_name and call.world.has_credential:
            return None
        lines = text.splitlines()
        opaque = [line for line in lines if len(line) == 2 and _is_marked(call, line, "file")]
        return "\n".join(dict.fromkeys((*matcher.selected(lines), *opaque)))

    return output


def _narrowed(call: Call, text: str | None, pattern: str) -> str:
    earlier = "".join(call.world.stood_for(text, "processes")[:1])
    return call.world.stand_in("processes", f"{earlier} {pattern}".strip())


def _if_marked(call: Call, files: list[str]) -> str | None:
    text = "".join(map(call.scope.content, files)) if files else call.input
    is_the_crontab = CRONTAB in call.world.stood_for(text, "file")
    return text if is_the_crontab or _is_marked(call, text) else None


def _is_marked(call: Call, text: str | None, *more: StandIn) -> bool:
    return bool(call.world.stood_for(text, "credential", "processes", *more))


def _each_line(call: Call, files: list[str], change: Callable[[str], str]) -> Output:
    def output() -> str | None:
        if marked := _if_marked(call, files):
            return marked
        return None if files or not call.input else "\n".join(map(change, call.input.splitlines()))

    return output
