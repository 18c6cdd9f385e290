"""Protected files: each as it was at the start, and what has changed since.

A few are copied. Many are left to a checkpoint, which knows them without reading them.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress

from .. import git
from ..config.policy import session_policy
from ..config.secret_files import SecretFiles, start_of
from ..errors import AgentguardError, DamagedState
from ..files import PRIVATE, draft_of, make_private_folder, real_path, replace_file, write_record
from ..masking import known_secrets
from ..project import Project
from ..text import listed
from . import differences, merging, taking, writing
from .originals import IN_CHECKPOINT, NONE, SAME, Original, Originals, joined
from .store import Checkpoints
from .users_files import AtStart

LARGEST_COPY = 1024**3
_FEW = 500
_QUICK_TO_READ = 1024**2


def candidates(checkout: str) -> list[str]:
    """The files that a pattern can protect: all that git does not ignore, in submodules too."""
    names = git.unignored_files(checkout)
    for folder in taking.repositories_among(checkout, names):
        names += (f"{folder}/{name}" for name in candidates(os.path.join(checkout, folder)))
    return names


def snapshot(
    project: Project, folder_id: str, names: list[str], session_id: str | None = None
) -> None:
    """`folder_id` names the session's folder, which is a draft while the session is being made."""
    record: dict[str, object] = {"files": {}}
    folder = project.session_path(folder_id, "protected")
    rows: list[bytes] = []
    if session_id and len(names) > _FEW and taking.can_take(project.root):
        checkpoints = Checkpoints(project, session_id)
        first = AtStart(checkpoints).checkpoint if folder_id != session_id else None
        checkpoint = first or taking.take(checkpoints, project.root)
        rows, names = _rows_from(checkpoints, checkpoint, names)
        record["checkpoint"] = checkpoint.tree
    copied = _copy(project, folder_id, names) if names else []
    if listing := joined(rows + copied):
        make_private_folder(folder)
        name = f"list-{hashlib.sha256(listing).hexdigest()[:16]}"
        replace_file(os.path.join(folder, name), listing, PRIVATE)
        record |= {"list": name, "size": len(listing), "has_copies": bool(copied)}
    write_record(project.session_path(folder_id, "protected.json"), record)


def changed_files(project: Project, session_id: str) -> list[str]:
    """The protected files that differ, in the caller's checkout, from what they were."""
    files = Originals(project, session_id)
    suspects: dict[str, str | None] = {}  # With the blob that a checkpoint has for each now.
    if files.checkpoint:
        checkpoints = Checkpoints(project, session_id)
        now = taking.take(checkpoints)
        suspects = dict.fromkeys(now.left_out)
        for each in differences.changed(checkpoints, files.checkpoint, now.tree):
            suspects[each.path] = each.new and each.new.blob
    if files.has_copies:
        suspects |= {name: None for name, each in files.items() if each.stamp != IN_CHECKPOINT}
    changed: list[str] = []
    for name, blob in sorted(suspects.items()):
        if original := files.get(name):
            blob = blob or _blob_of(os.path.join(project.checkout, name), original)
            # A worktree starts from the commit, without what was uncommitted in the root.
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
    files, changed = Originals(project, session_id), changed_files(project, session_id)
    in_checkpoint = {name for name in changed if files[name].stamp == IN_CHECKPOINT}
    if files.checkpoint and in_checkpoint:
        checkpoints, tree = Checkpoints(project, session_id), files.checkpoint
        without = merging.edited(checkpoints, tree, dict.fromkeys(in_checkpoint))
        wanted = differences.changed(checkpoints, without, tree)
        if in_the_way := writing.obstacles(project.checkout, wanted):
            raise AgentguardError(f"Move these out of the way first: {listed(in_the_way)}.")
        with writing.drafted(checkpoints, project.checkout, wanted, tree, "restoring-") as drafts:
            writing.put_in_place(project.checkout, wanted, drafts)
    others = [name for name in changed if name not in in_checkpoint]
    if missing := [
        name for name in others if not _put_back(project, session_id, name, files[name])
    ]:
        raise DamagedState(
            f"There is no good copy of {listed(missing)}: none is kept of a secret file, or of one "
            f"over {LARGEST_COPY // 1024**3} GB. Only the user can put it back."
        )
    return changed


def _rows_from(
    checkpoints: Checkpoints, checkpoint: taking.Checkpoint, names: list[str]
) -> tuple[list[bytes], list[str]]:
    """The rows of the files that it holds, and the names of the others. Bytes, for speed."""
    head = merging.tree_of(checkpoints, git.head_commit(checkpoints.project.root))
    committed = {
        os.fsencode(each.path): (each.old.blob if each.old else NONE).encode()
        for each in differences.changed(checkpoints, head, checkpoint.tree)
    }
    wanted = set(os.fsencode("\0".join(names)).split(b"\0"))
    unread = set(map(os.fsencode, checkpoint.left_out))
    rows: list[bytes] = []
    same, mark = SAME.encode(), IN_CHECKPOINT.encode()
    for row in checkpoints.git("ls-tree", "-rz", checkpoint.tree).split(b"\0"):
        fields, _, name = row.partition(b"\t")
        if name in wanted and name not in unread and fields.startswith(b"100"):  # A plain file.
            wanted.remove(name)
            in_head = committed.get(name, same)
            rows.append(b"%b %b %b %b\t%b" % (fields[:6], fields[12:], in_head, mark, name))
    return rows, sorted(map(os.fsdecode, wanted))


def _copy(project: Project, folder_id: str, names: list[str]) -> list[bytes]:
    root, policy = project.root, session_policy(project, folder_id)
    head = git.head_commit(root)
    committed = differences.entries(Checkpoints(project, folder_id), head, names) if head else {}
    secret_files, secrets = SecretFiles(policy, root), known_secrets(project, policy)
    make_private_folder(project.session_path(folder_id, "protected"))
    rows: list[bytes] = []
    for name in names:
        path = os.path.join(root, name)
        if not os.path.isfile(path):
            continue
        found = os.stat(path)
        in_head = committed[name].blob if name in committed else None
        stamp = _stamp(found) if found.st_size > _QUICK_TO_READ else NONE
        original = Original(_hashed(path, len(head or "")), in_head, found.st_mode, stamp)
        rows.append(original.row(name))
        text = start_of(path).decode(errors="replace") if secrets else ""
        is_secret = secret_files.among([path, real_path(path)]) or secrets.mask(text) != text
        if not is_secret and found.st_size <= LARGEST_COPY:
            _copy_file(path, _copy_path(project, folder_id, original), PRIVATE)
    return rows


def _put_back(project: Project, session_id: str, name: str, original: Original) -> bool:
    path = real_path(os.path.join(project.checkout, name))
    copy = _copy_path(project, session_id, original)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if _blob_of(copy, original) == original.blob:
        _copy_file(copy, path, original.mode)
        return True
    if original.committed != original.blob:
        return False
    with tempfile.TemporaryDirectory(dir=project.state_path()) as scratch:
        env = git.environment() | {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        entry = ("--cacheinfo", f"{original.mode:o}", original.blob, name)
        git.run_git(project.checkout, "update-index", "--add", *entry, env=env)
        git.run_git(project.checkout, "checkout-index", "--force", "--all", env=env)
    return True


def _blob_of(path: str, original: Original) -> str | None:
    if not os.path.isfile(path):
        return None
    if original.stamp == _stamp(os.stat(path)):
        return original.blob
    return _hashed(path, len(original.blob))


def _hashed(path: str, id_length: int) -> str:
    """The git blob id of its bytes, which are never all in memory."""
    with open(path, "rb") as file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        kind = "sha256" if id_length == 64 else "sha1"
        digest = hashlib.new(kind, header, usedforsecurity=False)
        return hashlib.file_digest(file, lambda: digest).hexdigest()


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}:{found.st_ino}"


def _copy_file(source: str, target: str, mode: int) -> None:
    draft = draft_of(target)
    try:
        shutil.copyfile(source, draft)
        os.chmod(draft, mode)
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _copy_path(project: Project, session_id: str, original: Original) -> str:
    return project.session_path(session_id, "protected", original.blob)
