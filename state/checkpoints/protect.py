"""Protected files: a copy of each as it was at the start, and what has changed since."""

from __future__ import annotations

import os

from ..errors import AgentguardError, DamagedState
from ..files import content_of, read_record, real_path, replace_file, write_record
from ..project import Project


class Original:
    """`blob` is the git blob id of the file's bytes at the start, `committed` its id in HEAD."""

    def __init__(self, blob: str, committed: str | None, mode: int) -> None:
        self.blob = blob
        self.committed = committed
        self.mode = mode


def originals(project: Project, session_id: str) -> dict[str, Original]:
    """The protected files, by their path from the root of a checkout."""
    path = project.session_path(session_id, "protected.json")
    try:
        return {name: Original(**fields) for name, fields in read_record(path)["files"].items()}
    except (DamagedState, KeyError, TypeError, AttributeError) as error:
        raise DamagedState(
            f"{path} is damaged, so the protected files cannot be checked. The user can copy "
            "them again with `agentguard session reload`."
        ) from error


def snapshot(project: Project, session_id: str, names: list[str]) -> None:
    from ..git import git, head_commit

    head = head_commit(project.root) if names else None
    listing = head and git(project.root, "ls-tree", "-rz", head)
    entries = (entry.split("\t", 1) for entry in (listing or "").split("\0") if entry)
    committed = {name: header.split()[2] for header, name in entries}
    if names:
        os.makedirs(project.session_path(session_id, "protected"), exist_ok=True)
    files: dict[str, Original] = {}
    for name in names:
        path = os.path.join(project.root, name)
        if (content := content_of(path)) is not None:
            files[name] = Original(blob_id(content), committed.get(name), os.stat(path).st_mode)
            with open(_copy_path(project, session_id, files[name]), "wb") as copy:
                copy.write(content)
    write_record(project.session_path(session_id, "protected.json"), {"files": files})


def changed_files(project: Project, session_id: str) -> list[str]:
    """The protected files that differ, in the caller's checkout, from what they were."""
    changed: list[str] = []
    for name, original in originals(project, session_id).items():
        content = content_of(os.path.join(project.checkout, name))
        blob = None if content is None else blob_id(content)
        # A worktree starts from the commit, without the edits that were uncommitted in the root.
        as_committed = project.checkout != project.root and blob == original.committed
        if blob != original.blob and not as_committed:
            changed.append(name)
    return changed


def changed_if_known(project: Project, session_id: str) -> list[str]:
    try:
        return changed_files(project, session_id)
    except (AgentguardError, OSError):
        return []


def restore(project: Project, session_id: str) -> list[str]:
    """Put each changed file back as it was, and return their names."""
    files, changed = originals(project, session_id), changed_files(project, session_id)
    for name in changed:
        copy = _copy_path(project, session_id, files[name])
        content = content_of(copy)
        if content is None or blob_id(content) != files[name].blob:
            raise DamagedState(f"{copy}, the copy of {name}, is damaged. Restore it from git.")
        path = real_path(os.path.join(project.checkout, name))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        replace_file(path, content, files[name].mode)
    return changed


def blob_id(content: bytes) -> str:
    import hashlib

    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _copy_path(project: Project, session_id: str, original: Original) -> str:
    return project.session_path(session_id, "protected", original.blob)
