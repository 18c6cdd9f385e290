"""The `Verify:` lines under a checklist item."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...state.text import one_line
from .checkboxes import CHECKBOX
from .markdown_tree import Block
from .model import Reading

VERIFY_LABEL = re.compile(r"(\*\*|__|\*|_)?verify(?:\1)? ?:(?:\1)?\s*", re.IGNORECASE)
_CODE = re.compile(r"(`++)(.+?)(?<!`)\1(?!`)")
_JOINER = re.compile(r"[\s,]*+(?:and\s|then\s|&&)?\s*+(?=`)")
_SENTENCE = re.compile(
    r"[A-Z][a-z]*,? |[^\x00-\x7f]|https?://"
    r"|(?:the|that|an?|all|it|no|each|every|tests|check|ensure|confirm|manually|run) "
)


def check_of(task: Block, reading: Reading) -> str | None:
    commands = list(_commands(task, task.start, reading))
    if len(commands) < 2:
        return commands[0] if commands else None
    return " && ".join(
        f"(\n{each}\n)" if re.search("[;|&#\n]", each) else each for each in commands
    )


def _commands(parent: Block, title_line: int, reading: Reading) -> Iterator[str]:
    for block, after in zip(parent.children, [*parent.children[1:], None], strict=False):
        yield from _commands(block, title_line, reading)
        if block.kind not in ("paragraph", "heading"):
            continue
        for index, line in enumerate(map(str.strip, block.text.split("\n")), block.start):
            box = CHECKBOX.match(line)
            text = line[box.end() :].lstrip() if box else line
            if index != title_line and (label := VERIFY_LABEL.match(text)):
                stated = text[label.end() :]
                if label[1] and label[0].count(label[1]) == 1:
                    stated = stated.removesuffix(label[1])
                commands = _inline(stated, index + 1, reading) if stated else _below(after)
                if not commands:
                    cause = "this is no command, so it is not run. Write: Verify: `command`"
                    reading.warn(index + 1, cause)
                yield from commands


def _below(block: Block | None) -> list[str]:
    """The commands in a fence or a list under a bare `Verify:`."""
    if block is None:
        return []
    if block.kind == "fence":
        script = re.sub(r"^\$ ", "", block.text, flags=re.MULTILINE).strip()
        return [f"set -e\n{script}" if "\n" in script else script] if script else []
    spans = [_CODE.match(item.lead) for item in block.children]
    return [span[2].strip() for span in spans if span] if all(spans) else []


def _inline(stated: str, line: int, reading: Reading) -> list[str]:
    text = re.sub(r"^\*\*(.+)\*\*$", r"\1", stated)
    if "`" not in text:
        return [] if _SENTENCE.match(text) else [text]
    # In a sentence, a shell would run whatever is in backticks, so only leading code is taken.
    text, commands, end = re.sub(r"^[Rr]un:? ", "", text), [], 0
    while (joiner := _JOINER.match(text, end)) and (span := _CODE.match(text, joiner.end())):
        commands.append(span[2].strip())
        end = span.end()
    if commands and (rest := text[end:].strip(" .")):
        reading.warn(line, f"only the exit code is checked, not {one_line(rest, 40)!r}.")
    return list(filter(None, commands))
