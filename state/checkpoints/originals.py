"""The list of a session's protected files, as they were at the start.

A hook reads it on tool calls, and it can be very long. So it is kept sorted, and is searched where
it lies. Each row is `MODE BLOB COMMITTED STAMP<tab>NAME<nul>`.
"""

from __future__ import annotations

import os

from ..errors import DamagedState
from ..files import read_record
from ..project import Project, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from mmap import mmap

IN_CHECKPOINT = "checkpoint"
NONE, SAME = "-", "="


class Original:
    """`blob` is the git blob id of the file at the start, and `committed` its id in HEAD.

    `stamp` is IN_CHECKPOINT, or tells a large file that is unchanged without reading it.
    """

    def __init__(self, blob: str, committed: str | None, mode: int, stamp: str = NONE) -> None:
        self.blob, self.committed, self.mode, self.stamp = blob, committed, mode, stamp

    def row(self, name: str) -> bytes:
        fields = f"{self.mode:o} {self.blob} {self.committed or NONE} {self.stamp}"
        return os.fsencode(f"{fields}\t{name}")


class Originals:
    """A path is a name from the root, or absolute: in the root or in the caller's worktree."""

    def __init__(self, project: Project, session_id: str) -> None:
        self._checkouts = dict.fromkeys((project.checkout, project.root))
        path = project.session_path(session_id, "protected.json")
        try:
            record = read_record(path)
            self.checkpoint: str | None = record.get("checkpoint")
            self.has_copies: bool = record.get("has_copies", True)
            if "list" in record:
                listing = project.session_path(session_id, "protected", record["list"])
                self._rows: bytes | mmap = _mapped(listing, record["size"])
            else:  # As format 1 has it.
                files = record["files"].items()
                self._rows = joined([Original(**fields).row(name) for name, fields in files])
        except (DamagedState, KeyError, TypeError, AttributeError, ValueError, OSError) as error:
            raise DamagedState(
                f"{path} is damaged, so the protected files cannot be checked. The user can copy "
                "them again with `agentguard session reload`."
            ) from error

    def __bool__(self) -> bool:
        return len(self._rows) > 0

    def __contains__(self, path: str) -> bool:
        return self.get(path) is not None

    def __getitem__(self, path: str) -> Original:
        if original := self.get(path):
            return original
        raise KeyError(path)

    def get(self, path: str) -> Original | None:
        name = self._name_of(path)
        found = next(self._from(name), None) if name else None
        return found[1] if found and found[0] == name else None

    def within(self, folder: str) -> Iterator[str]:
        """The protected files under an absolute path, one at a time, as absolute paths."""
        for checkout in self._checkouts:
            if is_within(folder, checkout) or is_within(checkout, folder):
                prefix = f"{folder}/"[len(checkout) + 1 :] if is_within(folder, checkout) else ""
                for name, _ in self._from(prefix):
                    if not name.startswith(prefix):
                        break
                    yield os.path.join(checkout, name)

    def items(self) -> Iterator[tuple[str, Original]]:
        return self._from("")

    def _name_of(self, path: str) -> str | None:
        if not os.path.isabs(path):
            return path
        checkout = next((each for each in self._checkouts if is_within(path, each)), None)
        return checkout and path[len(checkout) + 1 :]

    def _from(self, name: str) -> Iterator[tuple[str, Original]]:
        """The rows from the first that does not sort before the name."""
        rows, wanted = self._rows, os.fsencode(name)
        low, high = 0, len(rows)
        while low < high:
            start = rows.rfind(b"\0", 0, (low + high) // 2) + 1
            end = rows.find(b"\0", start)
            if rows[start:end].partition(b"\t")[2] < wanted:
                low = end + 1
            else:
                high = start
        while low < len(rows):
            end = rows.find(b"\0", low)
            fields, _, found = os.fsdecode(rows[low:end]).partition("\t")
            mode, blob, committed, stamp = fields.split()
            committed = {NONE: None, SAME: blob}.get(committed, committed)
            yield found, Original(blob, committed, int(mode, 8), stamp)
            low = end + 1


def joined(rows: list[bytes]) -> bytes:
    rows.sort(key=lambda row: row.partition(b"\t")[2])
    return b"\0".join([*rows, b""])


def blob_id(content: bytes, length: int = 40) -> str:
    """`length` is that of the repository's ids."""
    import hashlib

    digest = hashlib.new("sha1" if length == 40 else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest()


def _mapped(path: str, size: int) -> mmap:
    from mmap import ACCESS_READ, mmap

    with open(path, "rb") as file:
        rows = mmap(file.fileno(), 0, access=ACCESS_READ)
    if len(rows) != size or rows[-1:] != b"\0":
        raise ValueError("it was cut short")
    return rows
