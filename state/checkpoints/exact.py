"""A file's exact bytes and permissions, which a git tree does not always hold.

Git may convert a file on its way in: line endings, or a filter that strips a notebook's output.
Checkpoints hold that form, so that they compare with commits. The bytes are kept beside them.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .. import git
from ..files import append_line, content_of, read_lines
from ..project import common_git_folder
from .differences import EXECUTABLE, LINK, SUBMODULE, Entry, entries, read_blobs
from .originals import blob_id
from .store import LARGEST_FILE, Checkpoints, c_quoted, nul_joined, nul_split

_FILE = "exact.jsonl"
_USUAL_PERMISSIONS = (0o644, 0o664, 0o755, 0o775)


def may_convert(checkout: str, names: Iterable[str]) -> bool:
    """Whether any setting is there that could make git convert one of the checkout's files."""
    settings = git.git(checkout, "config", "--get-regexp", r"^core\.(autocrlf|attributesfile)$")
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = (f"{common_git_folder(checkout)}/info/attributes", f"{home}/git/attributes")
    return (
        any(not line.endswith(" false") for line in (settings or "").splitlines())
        or any(map(os.path.exists, files))
        or any(name.endswith(".gitattributes") for name in names)
    )


def remember(
    checkpoints: Checkpoints, checkout: str, tree: str, names: list[str], converts: bool
) -> None:
    """Of files that were just read into the tree."""
    permissions: dict[str, int] = {}
    for name in names:
        with suppress(OSError):
            found = os.lstat(f"{checkout}/{name}")
            mode = stat.S_IMODE(found.st_mode)
            is_kept = stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_FILE  # Else in LFS.
            if is_kept and (converts or mode not in _USUAL_PERMISSIONS):
                permissions[name] = mode
    if not permissions:
        return
    blobs = {name: each.blob for name, each in entries(checkpoints, tree, permissions).items()}
    # What a filter encrypts must not be kept in the clear.
    secret = _filtered(checkout, blobs, "crypt", "sops") if converts else set()
    kept = [name for name in blobs if name not in secret]
    exact = blobs
    if converts:
        listing = os.fsencode("".join(f"{c_quoted(name)}\n" for name in kept))
        hashing = ("hash-object", "-w", "--no-filters", "--stdin-paths")
        ids = checkpoints.git(*hashing, checkout=checkout, stdin=listing, borrow=False, write=True)
        exact = dict(zip(kept, ids.decode().split(), strict=True))
    rows = [[name, blobs[name], exact[name], permissions[name]] for name in kept]
    append_line(checkpoints.private_file(_FILE), {"files": rows})


def remember_committed(checkpoints: Checkpoints, tree: str) -> None:
    """At the start, of the files that git did not need to read. Their size tells them."""
    root = checkpoints.project.root
    if not may_convert(root, nul_split(checkpoints.git("ls-tree", "-rz", "--name-only", tree))):
        return
    converted: list[str] = []
    for row in nul_split(checkpoints.git("ls-tree", "-rzl", tree)):
        head, _, name = row.partition("\t")
        with suppress(OSError):
            size = os.lstat(f"{root}/{name}").st_size
            if size <= LARGEST_FILE and not head.endswith((f" {size}", "-")):
                converted.append(name)
    stored_elsewhere = _filtered(root, converted, "lfs")
    names = [name for name in converted if name not in stored_elsewhere]
    remember(checkpoints, root, tree, names, converts=True)


def in_lfs(checkout: str, names: list[str]) -> set[str]:
    """The files of which git stores only a pointer. The attribute alone does not make it so."""
    asked = ("config", "--get-regexp", r"^filter\.lfs\.(clean|process)$")
    return _filtered(checkout, names, "lfs") if names and git.git(checkout, *asked) else set()


class Contents:
    """What to write into a checkout for some files of a checkpoint. `start` is the session's."""

    def __init__(
        self, checkpoints: Checkpoints, checkout: str, files: dict[str, Entry], start: str
    ) -> None:
        self._checkpoints, self._checkout, self._files = checkpoints, checkout, files
        self._known: dict[str, tuple[str, int]] = {}
        for path in checkpoints.files_named(_FILE):
            for line in filter(None, read_lines(path)):
                for name, blob, exact, permissions in line["files"]:
                    if name in files and files[name].blob == blob:
                        self._known.setdefault(name, (exact, permissions))
        self._to_convert: set[str] = set()
        unknown = [name for name in files if name not in self._known]
        unknown = [name for name in unknown if files[name].mode not in (LINK, SUBMODULE)]
        if unknown and may_convert(checkout, git.unignored_files(checkout)):
            at_start = entries(checkpoints, start, unknown)
            new = (name for name in unknown if at_start.get(name) != files[name])
            self._to_convert = {*new, *_filtered(checkout, unknown, "")}

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        blobs = {name: self._known.get(name, [each.blob])[0] for name, each in self._files.items()}
        for batch in self._batches(blobs):
            contents = read_blobs(self._checkpoints, (blobs[name] for name in batch))
            for name in batch:
                is_plain = name not in self._to_convert and blobs[name] in contents
                yield name, contents[blobs[name]] if is_plain else self._converted(name)

    def permissions(self, name: str, default: int) -> int:
        """Those of the file that is there, else those that it had. Git says if it is a program."""
        mode = self._known[name][1] if name in self._known else default
        with suppress(OSError):
            present = os.lstat(f"{self._checkout}/{name}").st_mode
            mode = stat.S_IMODE(present) if stat.S_ISREG(present) else mode
        if self._files[name].mode != EXECUTABLE:
            return mode & ~0o111
        return mode if mode & 0o100 else mode | (mode & 0o444) >> 2

    def _converted(self, name: str) -> bytes:
        """As git would check it out, but in the style of the file that it replaces."""
        checkpoints, blob = self._checkpoints, self._files[name].blob
        present = content_of(f"{self._checkout}/{name}") or b""
        if b"\n" in present:
            stored = checkpoints.word("hash-object", "--", name, checkout=self._checkout)
            if stored == blob_id(present, len(stored)):
                return checkpoints.git("cat-file", "blob", blob)
        asked = ("cat-file", "--filters", f"--path={name}", blob)
        content = checkpoints.git(*asked, checkout=self._checkout)
        # Git can take CRLF out without putting it back.
        had_crlf = 0 < present.count(b"\n") == present.count(b"\r\n")
        is_lf_text = b"\r" not in content and b"\0" not in content
        return content.replace(b"\n", b"\r\n") if had_crlf and is_lf_text else content

    def _batches(self, blobs: dict[str, str]) -> Iterator[list[str]]:
        """Few git processes, and not much in memory at once."""
        asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        sizes = self._checkpoints.git("cat-file", "--batch-check=%(objectsize)", stdin=asked)
        batch: list[str] = []
        total = 0
        for name, size in zip(blobs, sizes.splitlines(), strict=True):
            batch.append(name)
            total += int(size) if size.isdigit() else 0
            if total > LARGEST_FILE:
                yield batch
                batch, total = [], 0
        yield batch


def _filtered(checkout: str, names: Iterable[str], *kinds: str) -> set[str]:
    """The files that go through a filter with one of these in its name."""
    asked = git.run_git(checkout, "check-attr", "-z", "--stdin", "filter", stdin=nul_joined(names))
    fields = nul_split(asked.stdout)
    return {
        name
        for name, value in zip(fields[::3], fields[2::3], strict=True)
        if value not in ("unspecified", "unset") and any(kind in value for kind in kinds)
    }
