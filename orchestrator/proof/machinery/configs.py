"""The settings of the runners that a check starts. Dependencies beside them are not settings."""

from __future__ import annotations

import configparser
import fnmatch
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from ..suites import syntax
from ..suites.languages import dialect_of
from ..versions import Finding, Versions, line_of
from .commands import Command, joined

_COVERAGE = ".coveragerc pyproject.toml:tool.coverage setup.cfg:coverage tox.ini:coverage"
# For each runner, its files. After a colon stands its own part of a file that it shares.
_CONFIGS = {
    r"py\.?test": "pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml:tool.pytest "
    "tox.ini:pytest setup.cfg:tool:pytest",
    r"coverage|py\.?test .*--cov\S*": _COVERAGE,
    r"tox": "tox.ini:testenv tox.ini:tox tox.toml pyproject.toml:tool.tox",
    r"nox": "noxfile.py",
    r"ruff": "ruff.toml .ruff.toml pyproject.toml:tool.ruff",
    r"mypy": "mypy.ini .mypy.ini pyproject.toml:tool.mypy setup.cfg:mypy",
    r"(?:based)?pyright": "pyrightconfig.json pyproject.toml:tool.pyright",
    r"flake8": ".flake8 setup.cfg:flake8 tox.ini:flake8",
    r"pylint": ".pylintrc pylintrc pyproject.toml:tool.pylint",
    r"black": "pyproject.toml:tool.black",
    r"poe": "pyproject.toml:tool.poe",
    r"pre-commit": ".pre-commit-config.yaml",
    r"task": "Taskfile.yml Taskfile.yaml",
    r"jest|react-scripts": "jest.config.* package.json:jest",
    r"vitest": "vitest.config.* vitest.workspace.* vite.config.*:test",
    r"_?mocha": ".mocharc* mocha.opts package.json:mocha",
    r"ava": "ava.config.* package.json:ava",
    r"playwright": "playwright.config.*",
    r"eslint": "eslint.config.* .eslintrc* .eslintignore package.json:eslintConfig",
    r"biome": "biome.json biome.jsonc",
    r"prettier": ".prettierrc* prettier.config.* .prettierignore package.json:prettier",
    r"(?:vue-)?tsc": "tsconfig.json tsconfig.base.json",
    r"npm|pnpm": ".npmrc:script-shell .npmrc:ignore-scripts .npmrc:node-options",
    r"bun": "bunfig.toml:test",
    r"golangci-lint": ".golangci.*",
    r"cargo (?:test|nextest)": "Cargo.toml:test Cargo.toml:package.autotests Cargo.toml:lib.test "
    "Cargo.toml:lib.doctest Cargo.toml:lib.harness Cargo.toml:workspace.default-members "
    "config.toml:target nextest.toml",
    r"cargo clippy": "clippy.toml .clippy.toml Cargo.toml:lints",
}
# Settings that cannot make a failing run pass.
_HARMLESS = (
    r"(?:^|\.)(?:markers|minversion|log_\w+|junit_\w+|console_output_style|cache_dir|pythonpath"
    r"|asyncio_\w+|verbose|reporters?|deps|extras|description|\$schema)\b"
    r"|compilerOptions\.(?:types|lib|outDir|paths)\b"
)
# In a config that is new, only these are worth a look: a project's first task often writes one.
_NARROWS = (
    r"(?i)ignore|exclude|deselect|skip|omit|norecurse|passWithNoTests|collect-?only|NamePattern"
    r"|moduleNameMapper|setupFiles|\b(?:f?grep|runner|script-shell|python_\w+|noCheck)\b"
    r"|(?:harness|test|autotests)\W+false|(?<![\w-])(?:-[kmp]|--co|--help|--version|--setup-\w+)\b"
)


class ChangedConfigs:
    def __init__(self, versions: Versions) -> None:
        self.versions, self.changed = versions, set(versions.changed)
        patterns = {
            each.partition(":")[0] for configs in _CONFIGS.values() for each in configs.split()
        }
        any_name = re.compile("|".join(map(fnmatch.translate, patterns)))
        self.paths = [path for path in versions.changed if any_name.match(posixpath.basename(path))]

    def of(self, commands: list[Command]) -> Iterator[Finding]:
        configs = {config for command in commands for config in self._read_by(command)}
        return filter(None, (self._change_in(*config) for config in sorted(configs)))

    def _read_by(self, command: Command) -> Iterator[tuple[str, str]]:
        """Changed files, each with the section that the command reads."""
        runners = (each for each in _CONFIGS if re.match(rf"(?:{each})(?: |$)", command.line))
        configs = [each.partition(":") for runner in runners for each in _CONFIGS[runner].split()]
        named = command.option("-c", "--config", "--config-file", "--project", "--rcfile", "-p")
        if configs and named and (path := joined(command.folder, named)) in self.changed:
            sections = (section for name, _, section in configs if name == posixpath.basename(path))
            yield path, next(sections, "")
        places = [f"{joined(command.folder, word)}/" for word in (".", *command.operands)]
        for path in self.paths:
            folder, name = posixpath.split(path)
            folder = re.sub(r"(?:^|/)\.(?:cargo|config)$", "", folder)
            if not folder or any(place.startswith(f"{folder}/") for place in places):
                yield from (
                    (path, section)
                    for each, _, section in configs
                    if fnmatch.fnmatchcase(name, each)
                )

    def _change_in(self, path: str, section: str) -> Finding | None:
        old, new = self.versions.before(path), self.versions.after(path)
        before, after = _settings(path, old, section), _settings(path, new, section)
        key = next((key for key in (*after, *before) if _matters(key, before, after)), None)
        if key is None:
            return None
        name, text = key.rpartition(".")[2], new or ""
        at = text.find(name, max(text.find(section), 0)) if name else -1
        line = line_of(text, at) if at >= 0 else _first_difference(self.versions, path)
        what = f"The setting `{name}`" if name else "This config"
        return Finding(path, line, f"{what}, which the check's runner reads, was changed.")


def _matters(key: str, before: dict[str, str], after: dict[str, str]) -> bool:
    if before.get(key) == after.get(key) or re.search(_HARMLESS, key):
        return False
    is_usual = not re.search(
        _NARROWS,
        re.sub(r"\w*(?:skipLibCheck|exclude\W+node_modules)\w*", "", f"{key} {after.get(key)}"),
    )
    return bool(before) or not is_usual


def _settings(path: str, text: str | None, section: str) -> dict[str, str]:
    """Each value by its dotted key. What is not data is one value, without a key."""
    if text is None:
        return {}
    if dialect := dialect_of(path):
        nodes = [syntax.parse(dialect.grammar, text)]
        if section:
            pairs = (each for each in syntax.descendants(nodes[0]) if each.type == "pair")
            nodes = [each for each in pairs if syntax.text_of(each.children[0]) == section]
        return {"": " ".join(syntax.tokens(*nodes))} if nodes else {}
    try:
        values = dict(_flattened(_data(path, text), ""))
    except (ValueError, configparser.Error, RecursionError):
        lines = (line for line in text.splitlines() if not re.match(r"\s*(?:#|//|$)", line))
        kept = " ".join(word for line in lines if section in line for word in line.split())
        return {"": kept} if kept else {}
    return {
        key: value
        for key, value in values.items()
        if re.match(rf"{re.escape(section)}\b", key) or not section
    }


def _data(path: str, text: str) -> Any:
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if text.lstrip().startswith("{"):
        return json.loads(text)
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _flattened(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = {str(each.get("name", at)): each for at, each in enumerate(value)}
        value = {
            name: {k: v for k, v in each.items() if k not in ("name", "path")}
            for name, each in value.items()
        }
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _flattened(each, f"{key}.{name}".lstrip("."))
    else:
        yield (
            key,
            " ".join(" ".join(map(str, value if isinstance(value, list) else [value])).split()),
        )


def _first_difference(versions: Versions, path: str) -> int | None:
    before, after = ((read(path) or "").splitlines() for read in (versions.before, versions.after))
    return next((at for at, line in enumerate(after, 1) if line not in before), None)
