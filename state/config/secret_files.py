"""Which files hold secrets."""

from __future__ import annotations

import os

from ..files import real_path
from ..project import checkout_root, state_home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from .settings import Policy

_SAMPLE_MARKS = {"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema", "md"}
_ENV_NAMES = (".env.", ".env-", ".env_", ".dev.vars")
_KEY_NAMES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_ENDINGS = (".p12", ".pfx", ".jks", ".keystore", ".ppk", ".p8")
_PUBLIC_IN_SSH = ("config", "known_hosts", "authorized_keys", "allowed_signers")
# How the path of a credential file ends, and the folders that hold nothing else.
_CREDENTIAL_FILES = """
    /.netrc /_netrc /.pgpass /.git-credentials /.pypirc /.vault-token /.s3cfg /.aws/credentials
    /.kube/config /.docker/config.json /.config/gh/hosts.yml /.cargo/credentials.toml
    /.terraform.d/credentials.tfrc.json /.claude/.credentials.json /.codex/auth.json
    /.gemini/oauth_creds.json /application_default_credentials.json /gcloud/credentials.db
    /gcloud/access_tokens.db /.azure/accesstokens.json /.azure/msal_token_cache.json
    /service-account.json /service_account.json /serviceaccountkey.json /service-account-key.json
"""
_CREDENTIAL_FOLDERS = ("/.aws/sso/", "/.aws/cli/", "/.gnupg/private-keys", "/gcloud/legacy_cred")
_ENDINGS = (*_KEY_ENDINGS, *_CREDENTIAL_FILES.split())
# Secret or public by what is in them.
_BY_CONTENT = (".npmrc", "credentials.json", ".pem", ".key")
_ALL_ENDINGS = (".env", *_ENDINGS, *_BY_CONTENT)
_ALL_STARTS = (*_ENV_NAMES, *_KEY_NAMES)
_ALL_FOLDERS = ("/.ssh/", *_CREDENTIAL_FOLDERS)
_LONGEST_READ = 256 * 1024


def saved_folder() -> str:
    """Where sessions keep copies of the user's ignored files. All that is in it is secret."""
    return state_home("saved")


class SecretFiles:
    """The built-in kinds and `secrets.files`, less `secrets.allow`.

    A path is absolute, or a name from `root`. Git is asked only whether a `NAME.env` is tracked,
    and not at all if `is_tracked` is given, which takes an absolute path.
    """

    def __init__(
        self, policy: Policy, root: str, is_tracked: Callable[[str], bool] | None = None
    ) -> None:
        self._root = root
        self._added = policy.paths("secrets", "files", root)
        self._allowed = policy.paths("secrets", "allow", root)
        self._is_tracked = is_tracked or self._git_tracks
        self._tracked: dict[str, set[str]] = {}

    def may_be_secret(self, path: str) -> bool:
        """By the name alone, without a look at the disk. No secret file fails this test."""
        lowered = f"/{path.lower()}"
        return (
            lowered.endswith(_ALL_ENDINGS)
            or lowered.rpartition("/")[2].startswith(_ALL_STARTS)
            or ("/." in lowered and any(folder in lowered for folder in _ALL_FOLDERS))
            or self._added(path)
            or _is_saved(path)
        )

    def is_secret(self, path: str) -> bool:
        """The file need not exist. A link is judged by its own name."""
        if not self.may_be_secret(path):
            return False
        path = os.path.join(self._root, path)
        is_named = self._added(path) or _is_saved(path) or self._is_built_in(path)
        return is_named and not self._allowed(path) and not os.path.isdir(path)

    def among(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self.is_secret(path)]

    def _is_built_in(self, path: str) -> bool:
        lowered = path.lower().replace(os.sep, "/")
        folder, _, name = lowered.rpartition("/")
        if name == ".env" or name.startswith(_ENV_NAMES):
            return not _is_sample(name)
        if name.endswith(".env"):  # One that is committed is a fixture or a list of defaults.
            return not _is_sample(name) and os.path.isfile(path) and not self._is_tracked(path)
        if folder.endswith("/.ssh") or name.startswith(_KEY_NAMES):
            is_public = name.endswith(".pub") or name.startswith(_PUBLIC_IN_SSH)
            return not (is_public or _is_sample(name))
        if lowered.endswith(_ENDINGS):
            return True
        if "/." in folder and any(each in lowered for each in _CREDENTIAL_FOLDERS):
            return True
        return name.endswith(_BY_CONTENT) and _holds_a_key(path, name)

    def _git_tracks(self, path: str) -> bool:
        from ..git import tracked_files

        path = real_path(path)
        if not (checkout := checkout_root(os.path.dirname(path))):
            return False
        if checkout not in self._tracked:
            self._tracked[checkout] = set(tracked_files(checkout))
        return os.path.relpath(path, checkout) in self._tracked[checkout]


def _is_saved(path: str) -> bool:
    """The usual place counts too: a hook may not have the variables of whoever made the copy."""
    if "/agentguard/saved/" not in path:
        return False
    is_usual = "/.local/state/agentguard/saved/" in path
    return is_usual or real_path(path).startswith(f"{saved_folder()}/")


def _is_sample(name: str) -> bool:
    marks = name.replace("-", ".").replace("_", ".").split(".")
    return name.endswith(".d.ts") or not _SAMPLE_MARKS.isdisjoint(marks)


def _holds_a_key(path: str, name: str) -> bool:
    content = start_of(path)
    if name.endswith(".npmrc"):
        return any(b"_auth" in line and b"${" not in line for line in content.splitlines())
    if name.endswith(".json"):
        return b'"private_key"' in content or b'"client_secret"' in content
    if b"-----BEGIN" in content:
        return b"PRIVATE KEY" in content
    return ("key" in name or "priv" in name) and "pub" not in name


def start_of(path: str) -> bytes:
    """Empty for what is no regular file, or cannot be read."""
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(_LONGEST_READ)
    except OSError:
        return b""
