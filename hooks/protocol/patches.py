"""The patch format of Codex's `apply_patch`, which is both a tool and a shell command."""

from __future__ import annotations

from .actions import Action, DeleteFile, EditFile, MoveFile, WriteFile

_FILE_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:")


def patch_actions(patch: str) -> list[Action]:
    sections: list[tuple[str, list[str]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.strip().startswith(_FILE_HEADERS):
            sections.append((line.strip(), []))
        elif sections:
            sections[-1][1].append(line)
    return [action for header, body in sections for action in _file_actions(header, body)]


def _file_actions(header: str, body: list[str]) -> list[Action]:
    verb, path = (part.strip() for part in header.split(":", 1))
    if verb == "*** Delete File":
        return [DeleteFile(path)]
    if verb == "*** Add File":
        return [WriteFile(path, _side(body, "+"))]
    hunks: list[list[str]] = [[]]
    moves: list[Action] = []
    for line in body:
        if line.startswith("*** End Patch"):
            break
        if line.startswith("*** Move to:"):
            moves.append(MoveFile(path, line.split(":", 1)[1].strip()))
        elif line.startswith("@@"):
            hunks.append([])
        else:
            hunks[-1].append(line or " ")
    changes = [(_side(hunk, " -"), _side(hunk, " +")) for hunk in hunks if hunk]
    return [EditFile(path, changes), *moves]


def _side(lines: list[str], marks: str) -> str:
    return "".join(f"{line[1:]}\n" for line in lines if line and line[0] in marks)
