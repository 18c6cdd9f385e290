"""Which of the values in a secret file or the environment are secrets, and which only settings."""

from __future__ import annotations

import json
import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    Pairs = Iterator[tuple[str, str]]  # A key, and a value.

# A shorter value would turn up in all sorts of text by chance.
SHORTEST = 6
_SECRET_ENDINGS = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE")
_SECRET_WORDS = {
    *("PASS", "PWD", "PW", "PAT", "PIN", "AUTH", "CREDENTIAL", "CREDENTIALS"),
    *("SALT", "PEPPER", "COOKIE", "KEYS", "SECRETS"),
}
# A key that ends in one of these describes a secret or a service, and holds none.
_SETTINGS = """
    NAME USER USERNAME HOST HOSTNAME SERVER PORT DB DATABASE SCHEMA TABLE BUCKET QUEUE REGION ZONE
    URL URI ENDPOINT DOMAIN ORIGIN ORIGINS HOSTS EMAIL FROM FILE PATH DIR FOLDER SOCK SOCKET HELPER
    ENV MODE LEVEL TYPE METHOD PROVIDER DRIVER BACKEND ALGORITHM MODEL VERSION TAG IMAGE BRANCH
    PREFIX HEADER SCOPE SCOPES ISSUER AUDIENCE TTL EXPIRY EXPIRES TIMEOUT LENGTH LIMIT ENABLED
    CONTEXT CLUSTER NAMESPACE PROJECT ARN ADDR ADDRESS
"""
_PLACEHOLDERS = """
    password passwd secret changeme change-me change_me example placeholder default postgres
    postgresql mariadb mongodb rabbitmq minioadmin localhost development testing
    true false none null enabled disabled required optional
"""
_SETTING_WORDS, _PLACEHOLDER_WORDS = set(_SETTINGS.split()), set(_PLACEHOLDERS.split())
_ADDRESS_PARTS = str.maketrans("/?&=@:;", "       ")
_NAME_PARTS = str.maketrans("-_.:/,@", "       ")


def is_credential_name(name: str) -> bool:
    words = _words(name)
    if not words or words[-1] in _SETTING_WORDS or name.startswith("GIT_CONFIG_KEY_"):
        return False
    if _is_public(words) or name == "PWD":
        return False
    return any(word.endswith(_SECRET_ENDINGS) or word in _SECRET_WORDS for word in words)


def secrets_in_environment(variables: Mapping[str, str]) -> Pairs:
    for name, value in variables.items():
        if "://" in value:
            yield from _passwords_in(name, value)
        elif len(value) >= SHORTEST and is_credential_name(name) and not _is_path(value):
            yield from _lines_of(name, value)


def secrets_in_file(name: str, content: str) -> Pairs:
    """A value that has no key of its own, as a line of a private key, gets the file's name."""
    if content.lstrip().startswith("-----BEGIN"):
        return _lines_of(name, content)
    if name.endswith("netrc"):
        return ((name, each) for each in re.findall(r"\bpassword\s+(\S+)", content))
    if name == ".pgpass":
        return ((name, line.split(":", 4)[-1]) for line in content.splitlines() if ":" in line)
    settings = list(_settings_in(content))
    if not settings or (len(content.split()) == 1 and not settings[0][1].strip("=")):
        lines = (line.strip() for line in content.splitlines())
        bare = [(name, line) for line in lines if line and " " not in line and line[0] != "#"]
        return (pair for _, line in bare for pair in _secrets_of(name, line, is_named=True))
    return _secrets_among(settings)


def is_placeholder(value: str) -> bool:
    return value.lower() in _PLACEHOLDER_WORDS or value.startswith(("${", "$(", "<"))


def _settings_in(content: str) -> Pairs:
    try:
        return _leaves("", json.loads(content))
    except (ValueError, RecursionError):
        return _assignments_in(content)


def _assignments_in(content: str) -> Pairs:
    """The lines of a dotenv, INI, TOML or YAML file. A regex would take longer to compile."""
    lines = iter(content.splitlines())
    for line in lines:
        # One that is commented out is still a secret.
        line = line.lstrip(" \t-#").removeprefix("export ")
        key, _, value = min(line.partition("="), line.partition(": "), key=lambda cut: len(cut[0]))
        key, value = key.strip().rpartition(":")[2], value.strip()  # .npmrc has the registry first.
        if not key or not value or " " in key:
            continue
        if value[0] not in "\"'`":
            yield key, value.partition(" #")[0].strip()
            continue
        quoted = _quoted(value, lines if "-----BEGIN" in value else iter(()))
        yield key, quoted
        if value[0] == '"' and "\\" in quoted:
            yield key, quoted.replace("\\n", "\n").replace('\\"', '"').replace("\\\\", "\\")


def _quoted(opening: str, further_lines: Iterator[str]) -> str:
    """What stands between the quote that `opening` starts with and the one that closes it."""
    quote, line, taken = opening[0], opening[1:], []
    while line is not None:
        end = line.replace("\\\\", "..").replace(f"\\{quote}", "..").find(quote)
        taken.append(line if end < 0 else line[:end])
        line = next(further_lines, None) if end < 0 else None
    return "\n".join(taken)


def _leaves(key: str, value: object) -> Pairs:
    if isinstance(value, str) and key:
        yield key, value
    elif isinstance(value, dict):
        for inner, each in value.items():
            yield from _leaves(inner, each)
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(key, each)


def _secrets_among(settings: Iterable[tuple[str, str]]) -> Pairs:
    found: list[tuple[str, str]] = []
    ordinary: set[str] = set()
    for key, value in settings:
        secrets = list(_secrets_of(key, value, is_credential_name(key)))
        found += secrets
        if not secrets and value.isalpha():
            ordinary.add(value)
    # A local password that only repeats the user's or the project's name is in every path.
    return (pair for pair in found if pair[1] not in ordinary)


def _secrets_of(key: str, value: str, is_named: bool) -> Pairs:
    if "://" in value or "password=" in value.lower():
        yield from _passwords_in(key, value)
        # Webhooks and DSNs carry their token in the address.
        parts = value.translate(_ADDRESS_PARTS).split()
        yield from ((key, part) for part in parts if len(part) >= 20 and _looks_random(part))
    elif not _is_path(value) and (is_named or _may_be_a_token(key, value)):
        yield from _lines_of(key, value)


def _may_be_a_token(key: str, value: str) -> bool:
    words = _words(key)
    is_setting = _is_public(words) or "".join(words[-1:]) in ("ID", *_SETTING_WORDS)
    return "PRIVATE KEY" in value or (not is_setting and len(value) >= 12 and _looks_random(value))


def _looks_random(value: str) -> bool:
    """Unlike `eu-west-1`, `localhost:6379` or `python3.12-slim`."""
    if value.isalpha():
        return len(value) >= 20 and sum(map(str.isupper, value)) >= 5 and not value.isupper()
    return " " not in value and any(map(_is_jumbled, value.translate(_NAME_PARTS).split()))


def _is_jumbled(word: str) -> bool:
    digits = [each.isdigit() for each in word[:64]]
    changes = sum(digits[at] != digits[at - 1] for at in range(1, len(digits)))
    return len(word) >= 8 and (changes >= 2 or (changes == 1 and sum(digits) >= 5))


def _passwords_in(key: str, address: str) -> Pairs:
    authority = address.partition("://")[2].rpartition("@")[0]
    user, _, password = authority.partition(":")
    found = [password] if password and "/" not in user and password != user else []
    if not password and "/" not in user and len(user) >= 12 and _looks_random(user):
        found.append(user)  # A token in the user's place.
    if "=" in address:
        found += re.findall(r"(?i)(?:password|pwd|secret|token|key)=([^&;\s]+)", address)
    for each in found:
        yield key, each
        if "%" in each:
            from urllib.parse import unquote

            yield key, unquote(each)


def _lines_of(key: str, value: str) -> Pairs:
    """Each line stands alone, since tools put numbers or names before the lines that they show."""
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:
        lines = [line for line in lines if len(line) >= 12 and not line.startswith("-----")]
    return ((key, line) for line in lines if line)


def _is_public(words: list[str]) -> bool:
    return "PUBLIC" in words or "PUBLISHABLE" in words


def _is_path(value: str) -> bool:
    return value.startswith(("./", "../", "~/")) or (value[:1] == "/" and os.path.exists(value))


def _words(name: str) -> list[str]:
    return name.upper().replace("-", "_").replace(".", "_").replace("_", " ").split()
