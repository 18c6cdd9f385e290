"""Which files hold secrets, and whether a search would show a line of one."""

from __future__ import annotations

import os

from ...state.project import checkout_root
from ..paths import matches, own_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..effects import SearchFolder
    from .context import Context

_SAMPLE_MARKS = {"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "schema", "md"}
_KEY_NAMES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_KEY_ENDINGS = (".p12", ".pfx", ".jks", ".keystore", ".ppk", ".p8")
_PUBLIC_IN_SSH = ("config", "known_hosts", "authorized_keys", "allowed_signers")
_CREDENTIALS = (
    *(
        "/.netrc",
        "/_netrc",
        "/.pgpass",
        "/.git-credentials",
        "/.pypirc",
        "/.vault-token",
        "/.s3cfg",
    ),
    *("/.aws/credentials", "/.kube/config", "/.docker/config.json", "/.config/gh/hosts.yml"),
    *(
        "/.cargo/credentials.toml",
        "/.terraform.d/credentials.tfrc.json",
        "/.claude/.credentials.json",
    ),
    *("/.codex/auth.json", "/.gemini/oauth_creds.json", "/application_default_credentials.json"),
    *("/gcloud/credentials.db", "/gcloud/access_tokens.db", "/.azure/accesstokens.json"),
    *("/.azure/msal_token_cache.json", "/service-account.json", "/service_account.json"),
    *("/serviceaccountkey.json", "/service-account-key.json"),
)
_CREDENTIAL_FOLDERS = (
    "/.aws/sso/cache/",
    "/.aws/cli/cache/",
    "/.gnupg/private-keys",
    "/gcloud/legacy_credentials/",
)
_LONGEST_READ = 256 * 1024


def is_secret(path: str, context: Context) -> bool:
    """By its own name, or by that of the file that it links to."""
    for each in dict.fromkeys((path, os.path.realpath(path) if os.path.islink(path) else path)):
        added = context.policy.items("secrets", "files")
        named = (
            _is_built_in(each)
            or _holds_a_key(each)
            or (added and matches(each, context.root_of(each), added))
        )
        if named and not context.allows("secrets", each) and not os.path.isdir(each):
            return True
    return False


def secrets_in(folder: str, context: Context) -> list[str]:
    """Links are left out: a folder is searched, copied and deleted without following them."""

    def find() -> list[str]:
        files = own_files(os.path.realpath(folder))
        return [path for path in files if not os.path.islink(path) and is_secret(path, context)]

    return context.once(("secrets", folder), find)


def shown_by(search: SearchFolder, context: Context) -> str | None:
    """A secret file of which the search would print a line."""
    is_folder = os.path.isdir(search.path)
    found = (
        secrets_in(search.path, context)
        if is_folder
        else [search.path] * is_secret(search.path, context)
    )
    top = os.path.realpath(search.path) if is_folder else os.path.dirname(search.path)
    for path in found:
        if search.included and not matches(path, top, search.included):
            continue
        if matches(path, top, search.excluded):
            continue
        lines = _start_of(path).decode(errors="replace").splitlines()
        if search.matcher.selected(lines) and not (
            is_folder and _is_passed_over(path, top, search, context)
        ):
            return path
    return None


def values_in(path: str) -> list[str]:
    lines = _start_of(path).decode(errors="replace").splitlines()
    values = (line.partition("=")[2].strip("\"' ") for line in lines)
    return [value for value in values if len(value) >= 6]


def _is_passed_over(path: str, top: str, search: SearchFolder, context: Context) -> bool:
    from ...state.git import git

    if search.globs_override:
        return False
    if not search.hidden and f"{os.sep}." in path[len(top) :]:
        return True
    if search.ignored or not (checkout := checkout_root(path)):
        return False
    question = ("check-ignore", "-q") if search.untracked else ("ls-files", "--error-unmatch")
    answer = context.once((question, path), lambda: git(checkout, *question, "--", path, timeout=4))
    return (answer is not None) == search.untracked


def _is_built_in(path: str) -> bool:
    path = path.lower().replace(os.sep, "/")
    folder, _, name = path.rpartition("/")
    if name == ".env" or name.startswith(".env.") or name.endswith(".env"):
        marks = name.replace("-", ".").replace("_", ".").split(".")
        return not _SAMPLE_MARKS.intersection(marks) and not name.endswith(
            (".d.ts", "process.env", "meta.env")
        )
    if name.endswith(".pub"):
        return False
    if folder.endswith("/.ssh"):
        return not name.startswith(_PUBLIC_IN_SSH)
    if name.startswith(_KEY_NAMES):
        return name.rpartition(".")[2] not in _SAMPLE_MARKS
    return (
        name.endswith(_KEY_ENDINGS)
        or path.endswith(_CREDENTIALS)
        or any(each in path for each in _CREDENTIAL_FOLDERS)
    )


def _holds_a_key(path: str) -> bool:
    """For names that are secret or public by what is in them."""
    name = os.path.basename(path).lower()
    if name == ".npmrc":
        return any(b"_auth" in line and b"${" not in line for line in _start_of(path).splitlines())
    if name.endswith("credentials.json"):
        return any(key in _start_of(path) for key in (b'"private_key"', b'"client_secret"'))
    if not name.endswith((".pem", ".key")):
        return False
    content = _start_of(path)
    if b"-----BEGIN" in content:
        return b"PRIVATE KEY" in content
    return ("key" in name or "priv" in name) and "pub" not in name


def _start_of(path: str) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb") as file:
            return file.read(_LONGEST_READ)
    except OSError:
        return b""
