"""From a path to its tasks, or to one message that says what is wrong."""

from __future__ import annotations

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from ...state.errors import AgentguardError
from ...state.sessions.tasks import TaskList
from ...state.text import count, one_line
from .formats import TASK_MASTER, read_any
from .model import MOST_BYTES, Reading, Refusal
from .validation import task_list_of

_MOST_WARNINGS = 20
_SAVE_AS_UTF8 = "Save it as UTF-8."


@dataclass
class TaskFile:
    task_list: TaskList
    format_name: str
    digest: str  # SHA-256 of the file's bytes.
    remarks: list[str]


def read_task_file(path: Path, tag: str | None = None) -> TaskFile:
    name, reading = one_line(str(path), 1000), Reading(tag)
    try:
        data = _bytes_of(path)
        format_name, draft = read_any(_text_of(data), reading)
        if tag is not None and format_name != TASK_MASTER:
            raise Refusal(f"--tag is for {TASK_MASTER}, and this is read as {format_name}.")
        task_list = task_list_of(draft, reading)
    except Refusal as refusal:
        place = f"{name}:{refusal.line}" if refusal.line else name
        raise AgentguardError(f"{place}: {refusal.cause}") from None
    remarks = [*reading.notes, *_warnings(name, reading)]
    return TaskFile(task_list, format_name, hashlib.sha256(data).hexdigest(), remarks)


def _bytes_of(path: Path) -> bytes:
    try:
        # A pipe would hang, and could not be read again by `session reload`.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise Refusal(f"this is {'a folder, ' if path.is_dir() else ''}not a regular file.")
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Refusal(f"cannot read it: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise Refusal("the file is larger than the limit of 10 MiB. Split it.")
    return data


def _text_of(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"this is not UTF-8 text (byte 0x{error.object[error.start]:02x})."
        raise Refusal(f"{cause} {_SAVE_AS_UTF8}", line) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Refusal(f"this is not UTF-8 text (a NUL byte, as in UTF-16). {_SAVE_AS_UTF8}", line)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _warnings(name: str, reading: Reading) -> list[str]:
    """Each message once, so that a key repeated in every task cannot bury a mistyped check."""
    lines: dict[str, list[int]] = {}
    for line, message in sorted(set(reading.warnings)):
        lines.setdefault(message, []).append(line)
    warnings = [
        f"Warning: {name}:{first}: {message}"
        + (f" (And on {count(len(others), 'more line')}.)" if others else "")
        for message, (first, *others) in lines.items()
    ]
    if hidden := warnings[_MOST_WARNINGS:]:
        return [*warnings[:_MOST_WARNINGS], f"And {count(len(hidden), 'more warning')}."]
    return warnings
