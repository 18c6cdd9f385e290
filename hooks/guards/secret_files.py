"""Which files hold secrets."""

from __future__ import annotations

import os

from ...state.files import real_path
from ..effects.paths import matches, own_files, start_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .context import Context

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


def is_secret(path: str, context: Context) -> bool:
    """By its own name, or by that of the file that it links to."""
    return _is_secret(path, context) or (
        os.path.islink(path) and _is_secret(real_path(path), context)
    )


def secrets_in(folder: str, context: Context) -> list[str]:
    """Links are left out: a folder is searched, copied and deleted without following them."""

    def find() -> list[str]:
        return [path for path in own_files(real_path(folder)) if _is_secret(path, context)]

    return context.once(("secrets", folder), find)


def values_in(path: str) -> list[str]:
    lines = start_of(path).decode(errors="replace").splitlines()
    values = (line.partition("=")[2].strip("\"' ") for line in lines)
    return [value for value in values if len(value) >= 6]


def _is_secret(path: str, context: Context) -> bool:
    added = context.policy.items("secrets", "files")
    named = _is_built_in(path, context) or (added and matches(path, context.root_of(path), added))
    return bool(named) and not context.allows("secrets", path) and not os.path.isdir(path)


def _is_built_in(path: str, context: Context) -> bool:
    lowered = path.lower().replace(os.sep, "/")
    folder, _, name = lowered.rpartition("/")
    if name == ".env" or name.startswith(_ENV_NAMES):
        return not _is_sample(name)
    if name.endswith(".env"):  # One that is committed is a fixture or a list of defaults.
        is_local = os.path.isfile(path) and not context.repository_of(path).is_tracked(path)
        return is_local and not _is_sample(name)
    if folder.endswith("/.ssh") or name.startswith(_KEY_NAMES):
        return not (name.endswith(".pub") or name.startswith(_PUBLIC_IN_SSH) or _is_sample(name))
    if lowered.endswith(_ENDINGS) or (
        "/." in folder and any(map(lowered.count, _CREDENTIAL_FOLDERS))
    ):
        return True
    return name.endswith((".npmrc", "credentials.json", ".pem", ".key")) and _holds_a_key(
        path, name
    )


def _is_sample(name: str) -> bool:
    marks = name.replace("-", ".").replace("_", ".").split(".")
    return name.endswith(".d.ts") or not _SAMPLE_MARKS.isdisjoint(marks)


def _holds_a_key(path: str, name: str) -> bool:
    """For names that are secret or public by what is in them."""
    content = start_of(path)
    if name.endswith(".npmrc"):
        return any(b"_auth" in line and b"${" not in line for line in content.splitlines())
    if name.endswith(".json"):
        return b'"private_key"' in content or b'"client_secret"' in content
    if b"-----BEGIN" in content:
        return b"PRIVATE KEY" in content
    return ("key" in name or "priv" in name) and "pub" not in name
