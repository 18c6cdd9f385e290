"""Which files are the user's: those from before the start, and edits made while no agent works."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from .. import git
from ..errors import AgentguardError
from ..files import read_record, write_record
from ..project import Project
from . import exact, merging, taking
from .records import Pictures
from .store import Checkpoints, nul_split

_FILE = "start.json"


class AtStart:
    def __init__(self, checkpoints: Checkpoints) -> None:
        paths = checkpoints.files_named(_FILE)
        record = read_record(paths[0]) if paths else {}
        self.uncommitted: set[str] = set(record.get("uncommitted", []))
        self.committed: str | None = record.get("committed")  # A checkpoint of HEAD.
        self.users: str | None = record.get("users")  # The start, less an earlier agent's work.
        self.checkpoint = taking.Checkpoint(**record["checkpoint"]) if record else None
        self._left_out = {
            *record.get("ignored", []),
            *(self.checkpoint.left_out if self.checkpoint else ()),
        }

    def was_left_out(self, path: str) -> bool:
        """Such a file is no task's, though it turns up in a checkpoint when a rule changes."""
        return not self._left_out.isdisjoint([path, *merging.folders_of(path)])


def take_first(
    checkpoints: Checkpoints, head: str | None, last: tuple[Checkpoints, Pictures] | None
) -> tuple[taking.Checkpoint, str]:
    """The checkpoint, and the same without what the `last` session's agent left half done."""
    root = checkpoints.project.root
    asked = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
    with ThreadPoolExecutor() as pool:
        status = pool.submit(git.run_git, root, *asked, "-uall", "--ignored=matching")
        first = taking.take(checkpoints, root)
        rows = nul_split(status.result().stdout)
    ignored = [row[3:].rstrip("/") for row in rows if row[0] == "!"]
    exact.remember_committed(checkpoints, first.tree)
    users = (last and _without_work_under_way(checkpoints, *last)) or first.tree
    record = {
        "users": users,
        "uncommitted": [row[3:] for row in rows if row[0] != "!"],
        "committed": head and taking.of_commit(checkpoints, head, like=first),
        "ignored": ignored,
        "checkpoint": first,
    }
    write_record(checkpoints.private_file(_FILE), record)
    return first, users


def worker_left(project: Project, session_id: str, pictures: Pictures | None) -> None:
    """No agent is at work from now on, so what changes next is the user's doing."""
    if pictures and not pictures.left:
        with suppress(AgentguardError, OSError):
            pictures.left = taking.take(Checkpoints(project, session_id), project.root).tree
            pictures.left_head = git.head_commit(project.root)


def worker_back(project: Project, session_id: str, pictures: Pictures | None) -> None:
    """Keep what the user did meanwhile out of the next task's change."""
    if not pictures or not pictures.left:
        return
    left, pictures.left = pictures.left, None
    with suppress(AgentguardError, OSError):
        checkpoints = Checkpoints(project, session_id)
        now = taking.take(checkpoints, project.root).tree
        pictures.latest = merging.carry(checkpoints, left, now, pictures.latest)
        if (head := git.head_commit(project.root)) != pictures.left_head:
            pictures.head = head


def _without_work_under_way(
    checkpoints: Checkpoints, earlier: Checkpoints, pictures: Pictures
) -> str | None:
    """A night that goes on with a task takes over what was begun, to commit it with the rest."""
    if not pictures.left or pictures.left == pictures.latest:
        return None
    try:
        now = taking.take(earlier, earlier.project.root).tree
        without = merging.replay(earlier, pictures.left, pictures.latest, now).tree
        checkpoints.unpack(earlier.pack(without, less=now))
        checkpoints.own(without)
    except AgentguardError:
        return None
    return without
