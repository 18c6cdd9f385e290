"""Taking a checkpoint: a git tree of a checkout's files, made in an index of our own."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from .. import git
from ..config.policy import session_policy
from ..config.secret_files import SecretFiles
from ..files import content_of
from ..masking import known_secrets
from ..project import STATE_FOLDER, Project, git_folder, is_checkout
from . import exact, merging
from .differences import changed, entries
from .store import LARGEST_FILE, Checkpoints, nul_joined, nul_split

# With more files than this, copying their objects takes longer than a start should.
_MANY_FILES = 2000
# Checks write these. Untracked, they count as ignored: they are nobody's work, and never merge.
_CACHES = ("__pycache__/", ".coverage", ".eslintcache", "*.tsbuildinfo", ".DS_Store")


@dataclass
class Checkpoint:
    """`tree` is what the record keeps. The lists name the files that it had to leave out."""

    tree: str = ""
    secret: list[str] = field(default_factory=list)
    with_secret_values: list[str] = field(default_factory=list)
    too_large: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # Submodules, and others nested in it.

    @property
    def left_out(self) -> set[str]:
        unread = (*self.with_secret_values, *self.too_large, *self.unreadable)
        return {*self.secret, *unread, *self.repositories}


def can_take(checkout: str) -> bool:
    return is_checkout(checkout) and git.has_git(checkout)


def take(checkpoints: Checkpoints, checkout: str | None = None) -> Checkpoint:
    """Of the caller's checkout, unless another is given. Any number can be taken at once."""
    checkout = checkout or checkpoints.project.checkout
    checkpoints.secure()
    with checkpoints.scratch() as scratch:
        return _Taking(checkpoints, checkout, os.path.join(scratch, "index")).take()


def of_commit(checkpoints: Checkpoints, commit: str, like: Checkpoint | None = None) -> str:
    """A commit's files as a checkpoint: without secret files, and safe from `git gc`.

    `like` is a checkpoint of the same files, more or less, which saves a search for secret ones.
    """
    tree = merging.tree_of(checkpoints, commit)
    if like:
        names = [*like.secret, *(each.path for each in changed(checkpoints, like.tree, tree))]
    else:
        names = nul_split(checkpoints.git("ls-tree", "-rz", "--name-only", tree))
    secret = secret_among(checkpoints, names)
    tree = merging.edited(checkpoints, tree, dict.fromkeys(entries(checkpoints, tree, secret)))
    checkpoints.own(tree, is_large=len(names) > _MANY_FILES)
    return tree


def secret_among(checkpoints: Checkpoints, committed: list[str]) -> list[str]:
    project = checkpoints.project
    policy = session_policy(project, checkpoints.session_id)
    return SecretFiles(policy, project.root, is_tracked=lambda _: True).among(committed)


def repositories_among(checkout: str, names: Collection[str]) -> list[str]:
    """The submodules that are checked out, and the repositories that git lists as `NAME/`."""
    found = {name[:-1] for name in names if name[-1] == "/"}
    if os.path.isfile(os.path.join(checkout, ".gitmodules")) and git.has_git(checkout):
        asked = ("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        rows = (git.git(checkout, *asked, no=(1, 3, 128)) or "").split("\0")[:-1]
        named = {row.partition("\n")[2] for row in rows}.intersection(names)
        found.update(name for name in named if is_checkout(os.path.join(checkout, name)))
    return sorted(found)


def fingerprint(checkpoint: Checkpoint, checkout: str) -> str:
    """Changes with any file that git does not ignore, be it one that checkpoints leave out."""
    paths = [os.path.join(checkout, name) for name in sorted(checkpoint.left_out)]
    digest = hashlib.sha256(checkpoint.tree.encode())
    for path in paths:  # It grows by what is uncommitted in each repository.
        if is_checkout(path):
            digest.update(repr(git.head_commit(path)).encode())
            paths += (os.path.join(path, name) for _, name in git.uncommitted(path) or [])
            continue
        with suppress(OSError):
            found = os.lstat(path)
            digest.update(repr((path, found.st_size, found.st_mtime_ns, found.st_mode)).encode())
    return digest.hexdigest()


class _Taking:
    """An index knows a file by its size and times, so only those that changed are read.

    The first is a copy of the user's. That of the project's root is then kept for the next time.
    """

    def __init__(self, checkpoints: Checkpoints, checkout: str, index: str) -> None:
        self.checkpoints, self.checkout, self.index = checkpoints, checkout, index
        self.is_root = checkout == checkpoints.project.root
        self.kept_index = checkpoints.nearest("index") if self.is_root else None
        self.policy = session_policy(checkpoints.project, checkpoints.session_id)
        self.result = Checkpoint()

    def take(self) -> Checkpoint:
        with suppress(FileNotFoundError):
            # With its time, by which git knows the entries that it cannot trust.
            source = self.kept_index or os.path.join(git_folder(self.checkout), "index")
            shutil.copy2(source, self.index)
        secret_files = SecretFiles(self.policy, self.checkout)
        with ThreadPoolExecutor() as pool:
            looking = pool.submit(lambda: (self._known(), self._stale()))
            wanted = self._listed()
            if not self.kept_index:
                self.result.secret = secret_files.among(wanted)
            known, stale = looking.result()
        changed = wanted.intersection(stale) | (wanted - known)
        if self.kept_index:  # It lists no secret file.
            self.result.secret = secret_files.among(changed)
        self.result.secret.sort()
        wanted.difference_update(self.result.secret)
        fresh, gone = self._sort_out(changed & wanted)
        fresh = self._without_secret_values(fresh)
        self._update("--force-remove", names=[*(known - wanted), *gone])
        self._update("--add", "--remove", "--replace", names=fresh)
        self.result.tree = self._git("write-tree", "--missing-ok").decode().strip()
        if fresh:
            converts = exact.may_convert(self.checkout, wanted)
            exact.remember(self.checkpoints, self.checkout, self.result.tree, fresh, converts)
        if not self.kept_index:
            self.checkpoints.own(self.result.tree, is_large=len(wanted) > _MANY_FILES)
        if self.is_root and os.path.exists(self.index):
            os.chmod(self.index, 0o600)
            os.replace(self.index, os.path.join(self.checkpoints.folder, "index"))
        return self.result

    def _git(self, *arguments: str, stdin: bytes = b"", no: Container[int] = ()) -> bytes:
        return self.checkpoints.git(
            *arguments,
            checkout=self.checkout,
            index=self.index,
            stdin=stdin,
            no=no,
            borrow=not self.kept_index,
            write=True,
        )

    def _update(self, *options: str, names: list[str]) -> None:
        if names:
            self._git("update-index", "-z", *options, "--stdin", stdin=nul_joined(names))

    def _known(self) -> set[str]:
        """What our index lists. Files that the user told git not to look at are looked at again."""
        rows = nul_split(self._git("ls-files", "-z", "-v"))
        marked = [row for row in rows if row[0] not in "HM"]
        self._update("--no-assume-unchanged", names=[row[2:] for row in marked if row[0] in "hs"])
        skipped = [row[2:] for row in marked if row[0] in "Ss"]
        if (
            skipped
            and git.git(self.checkout, "config", "--bool", "core.sparseCheckout") == "true\n"
        ):
            skipped = [name for name in skipped if os.path.lexists(self._path(name))]
        self._update("--no-skip-worktree", names=skipped)
        return {row[2:] for row in rows}

    def _stale(self) -> list[str]:
        return nul_split(self._git("diff-files", "-z", "--name-only", "--ignore-submodules=dirty"))

    def _listed(self) -> set[str]:
        """What git tracks or does not ignore."""
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        excluded = (f"--exclude={pattern}" for pattern in (f"/{STATE_FOLDER}", *_CACHES))
        names = set(nul_split(self.checkpoints.git(*listing, *excluded, checkout=self.checkout)))
        self.result.repositories = repositories_among(self.checkout, names)
        names.difference_update(f"{name}/" for name in self.result.repositories)
        return names

    def _sort_out(self, names: set[str]) -> tuple[list[str], list[str]]:
        """Those to read, and those that are gone. One that is neither stays as it last was."""
        fresh: list[str] = []
        gone: list[str] = []
        links: dict[str, bool] = {"": False}
        for name in sorted(names):
            path = self._path(name)
            try:
                found = None if self._is_behind_link(name, links) else os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                found = None
            except OSError:
                self.result.unreadable.append(name)
                continue
            if found is None or not stat.S_ISREG(found.st_mode):
                is_entry = found and (stat.S_ISLNK(found.st_mode) or _is_submodule(path))
                (fresh if is_entry else gone).append(name)
            elif found.st_size > LARGEST_FILE:
                self.result.too_large.append(name)
            elif not os.access(path, os.R_OK):
                self.result.unreadable.append(name)
            else:
                fresh.append(name)
        return fresh, gone

    def _without_secret_values(self, names: list[str]) -> list[str]:
        """A copy of a secret is a secret. A value that the file or the project had is not."""
        if not names:
            return names
        project = Project(self.checkpoints.project.root, self.checkout)
        secrets = known_secrets(project, self.policy)

        is_committed = cache(self._is_committed)

        def values_in(content: bytes | None) -> set[str]:
            return secrets.values_in((content or b"").decode(errors="replace"))

        for name in names if secrets else ():
            path = self._path(name)
            if not os.path.islink(path) and (values := values_in(content_of(path))):
                values -= values_in(self._git("cat-file", "blob", f":0:{name}", no=(128,)))
                if not all(map(is_committed, values)):
                    self.result.with_secret_values.append(name)
        return sorted(set(names).difference(self.result.with_secret_values))

    def _is_committed(self, value: str) -> bool:
        """In a file of the user's HEAD that is no secret one."""
        asked = ("grep", "--no-color", "-lzF", "-f", "-", "HEAD")
        found = nul_split(self.checkpoints.git(*asked, stdin=os.fsencode(value), no=(1, 128)))
        names = [each.removeprefix("HEAD:") for each in found]
        return len(names) > len(secret_among(self.checkpoints, names))

    def _is_behind_link(self, name: str, links: dict[str, bool]) -> bool:
        """A link took the place of a tracked folder. What it leads to is not in the checkout."""
        folder = name.rpartition("/")[0]
        if folder not in links:
            links[folder] = self._is_behind_link(folder, links) or os.path.islink(
                self._path(folder)
            )
        return links[folder]

    def _path(self, name: str) -> str:
        return f"{self.checkout}/{name}"


def _is_submodule(path: str) -> bool:
    return is_checkout(path) and git.head_commit(path) is not None
