"""Taking a checkpoint: a git tree of a checkout's files, made in an index of our own."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from .. import git
from ..config.policy import session_policy
from ..config.secret_files import SecretFiles
from ..generated import ALWAYS_IGNORED
from ..masking import Secrets, known_secrets
from ..project import STATE_FOLDER, Project, git_folder, is_checkout
from . import exact, merging
from .differences import LINK, SUBMODULE, changed, entries, index_info
from .store import LARGEST_FILE, Checkpoints, nul_joined, nul_split

# With more files than this, copying their objects takes longer than a start should.
_MANY_FILES = 2000


@dataclass
class Checkpoint:
    """`tree` is what the record keeps. The lists name the files that it had to leave out."""

    tree: str = ""
    secret: list[str] = field(default_factory=list)
    with_secret_values: list[str] = field(default_factory=list)
    too_large: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # Submodules, and others nested in it.
    has_links: bool = False  # Symbolic ones, or to a repository's commit. These are in `tree`.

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


def is_public(checkpoints: Checkpoints, value: str, trees: list[str]) -> bool:
    """Whether a secret's value stands in a file of these trees that is no secret one."""
    asked = ("grep", "--no-color", "--all-match", "-lzF", "-f", "-", *trees)
    found = nul_split(checkpoints.git(*asked, stdin=os.fsencode(value), no=(1, 128)))
    names = [each.partition(":")[2] for each in found]
    return len(names) > len(secret_among(checkpoints, names))


def is_placeholder(path: str) -> bool:
    """Claude Code's sandbox puts empty, read-only files in a checkout while a command runs."""
    with suppress(OSError):
        found = os.lstat(path)
        return stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222
    return False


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
        self.skipped: set[str] = set()  # What our index does not look for on the disk.

    def take(self) -> Checkpoint:
        with suppress(FileNotFoundError):
            # With its time, by which git knows the entries that it cannot trust.
            source = self.kept_index or os.path.join(git_folder(self.checkout), "index")
            shutil.copy2(source, self.index)
        secret_files = SecretFiles(self.policy, self.checkout)
        with ThreadPoolExecutor() as pool:
            looking = pool.submit(lambda: (self._known(), self._stale()))
            tags = self._listed()
            known, stale = looking.result()
        wanted = set(tags)
        new = wanted - known
        wanted -= {name for name in new if tags[name] == "?" and is_placeholder(self._path(name))}
        hidden = self._outside_sparse_checkout([name for name in tags if tags[name] == "S"])
        changed = wanted & {*stale, *new, *(self.skipped - hidden)}
        # The kept index lists no secret file.
        self.result.secret = sorted(secret_files.among(changed if self.kept_index else wanted))
        wanted.difference_update(self.result.secret)
        self._hide(newly_hidden := (hidden & wanted) - self.skipped)
        fresh, gone = self._sort_out((changed & wanted) - hidden)
        self._update("--force-remove", names=[*(known - wanted), *gone])
        fresh = self._without_secret_values(fresh, wanted)
        self._update("--add", "--remove", "--replace", names=fresh)
        self.result.tree = self._git("write-tree", "--missing-ok").decode().strip()
        if fresh:
            converts = exact.may_convert(self.checkout, wanted)
            exact.remember(self.checkpoints, self.checkout, self.result.tree, fresh, converts)
        if newly_hidden or not self.kept_index:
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
        listing = nul_split(self._git("ls-files", "-z", "-v", "--stage"))
        self.result.has_links = any(row[2:8] in (LINK, SUBMODULE) for row in listing)
        tags = {row.partition("\t")[2]: row[0] for row in listing}
        self._update("--no-assume-unchanged", names=[name for name in tags if tags[name] in "hs"])
        skipped = [name for name in tags if tags[name] in "Ss"]
        self.skipped = self._outside_sparse_checkout(skipped)
        self._update("--no-skip-worktree", names=list(set(skipped) - self.skipped))
        return set(tags)

    def _outside_sparse_checkout(self, skipped: list[str]) -> set[str]:
        asked = ("config", "--bool", "core.sparseCheckout")
        if not skipped or git.git(self.checkout, *asked) != "true\n":
            return set()
        return {name for name in skipped if not os.path.lexists(self._path(name))}

    def _hide(self, names: set[str]) -> None:
        """Files that left a sparse checkout are not deleted. They are as the user's index says."""
        if names:
            rows = nul_split(git.run_git(self.checkout, "ls-files", "-z", "--stage").stdout)
            listing = nul_joined(row for row in rows if row.partition("\t")[2] in names)
            self._git("update-index", "-z", "--index-info", stdin=listing)
            self._update("--skip-worktree", names=list(names))

    def _stale(self) -> list[str]:
        return nul_split(self._git("diff-files", "-z", "--name-only", "--ignore-submodules=dirty"))

    def _listed(self) -> dict[str, str]:
        """What git tracks or does not ignore, each with its tag from `git ls-files -t`."""
        listing = ("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
        excluded = (f"--exclude={pattern}" for pattern in (f"/{STATE_FOLDER}", *ALWAYS_IGNORED))
        rows = nul_split(self.checkpoints.git(*listing, *excluded, checkout=self.checkout))
        tags = {row[2:]: row[0] for row in rows}
        self.result.repositories = repositories_among(self.checkout, tags)
        for name in self.result.repositories:
            tags.pop(f"{name}/", None)
        if os.path.lexists(self._path(".GIT")):  # The folder ignores letter case.
            spelled = _spelled_as_on_disk(self.checkout, [n for n in tags if tags[n] != "?"])
            return {spelled.get(name, name): tag for name, tag in tags.items()}
        return tags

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
                self.result.has_links |= bool(is_entry)
            elif found.st_size > LARGEST_FILE:
                self.result.too_large.append(name)
            elif not os.access(path, os.R_OK):
                self.result.unreadable.append(name)
            else:
                fresh.append(name)
        in_lfs = exact.in_lfs(self.checkout, self.result.too_large)
        self.result.too_large = [name for name in self.result.too_large if name not in in_lfs]
        return [*fresh, *in_lfs], gone

    def _without_secret_values(self, fresh: list[str], wanted: set[str]) -> list[str]:
        """A copy of a secret is a secret. A value that the project had at the start is not."""
        start = self.checkpoints.trees_at_start()
        staged: set[str] = set()
        # Once the session has started, a copied index holds what the agent staged or committed.
        is_agents_index = bool(start) and not self.kept_index
        if is_agents_index:
            asked = ("diff-index", "--cached", "-z", "--name-only", "--diff-filter=d", start[0])
            staged = wanted.intersection(nul_split(self._git(*asked, "--", no=(128,))))
        project = Project(self.checkpoints.project.root, self.checkout)
        if not (fresh or staged) or not (secrets := known_secrets(project, self.policy)):
            return fresh
        was_public = cache(lambda value: is_public(self.checkpoints, value, start or ["HEAD"]))

        def values_at(revision: str) -> set[str]:
            content = self._git("cat-file", "blob", revision, no=(128,))
            return secrets.values_in(content.decode(errors="replace"))

        for name in sorted({*fresh, *staged}):
            values = _values_in_file(secrets, self._path(name))
            if values and not is_agents_index:
                values -= values_at(f":0:{name}")
            if not all(map(was_public, values)):
                self.result.with_secret_values.append(name)
        for name in staged.intersection(self.result.with_secret_values):
            # It stays as it was last committed without the value.
            commits = self._git("rev-list", "HEAD", "--", name, no=(128,)).decode().split()
            clean = (at for at in commits if all(map(was_public, values_at(f"{at}:{name}"))))
            entry = entries(self.checkpoints, at, [name]) if (at := next(clean, None)) else {}
            listing = index_info({name: entry.get(name)}, len(start[0]))
            self._git("update-index", "-z", "--index-info", stdin=listing)
        return sorted(set(fresh).difference(self.result.with_secret_values))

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


def _values_in_file(secrets: Secrets, path: str) -> set[str]:
    """In overlapping parts, since a file in Git LFS may be of any size."""
    values: set[str] = set()
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(PermissionError), open(path, "rb") as file:
            text = b""
            while part := file.read(2**23):
                text = text[-(2**16) :] + part
                values |= secrets.values_in(text.decode(errors="replace"))
    return values


def _spelled_as_on_disk(checkout: str, tracked: Iterable[str]) -> dict[str, str]:
    """Git's index keeps a name's old letter case when only the file is renamed.

    A name that the index has in two spellings stays, since the disk can show only one.
    """
    names = {each for name in tracked for each in (name, *merging.folders_of(name))}
    spellings = Counter(name.lower() for name in names)

    @cache
    def inside(folder: str) -> dict[str, str]:
        with suppress(OSError):
            return {name.lower(): name for name in os.listdir(f"{checkout}/{folder}")}
        return {}

    spelled = {"": ""}
    for name in sorted(names):
        folder, slash, last = name.rpartition("/")
        last = inside(folder).get(last.lower(), last) if spellings[name.lower()] == 1 else last
        spelled[name] = f"{spelled[folder]}{slash}{last}"
    return spelled


def _is_submodule(path: str) -> bool:
    return is_checkout(path) and git.head_commit(path) is not None
