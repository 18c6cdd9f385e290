"""A folder or a data file that pyproject.toml does not list is missing from the wheel."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_source_file_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    packages = set()
    for top in ("hooks", "orchestrator", "state"):
        for path in (ROOT / top).rglob("[!.]*.*"):
            package = ".".join(("agentguard", *path.parent.relative_to(ROOT).parts))
            if path.suffix == ".py":
                packages.add(package)
            elif path.suffix != ".pyc":
                assert any(map(path.match, settings["package-data"].get(package, []))), path
    assert {"agentguard", *packages} == set(settings["packages"])
