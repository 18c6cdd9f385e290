import pytest


def edited(box, name):
    box.write(name, "text\n")
    assert (
        box.hook("PostToolUse-Write", tool_input={"file_path": str(box.root / name), "content": ""})
        == {}
    )
    calls = box.root / "../calls"
    return calls.read_text().replace(f"{box.root}/", "").strip() if calls.exists() else None


@pytest.fixture(autouse=True)
def formatters(box):
    """Each notes how it was called, and fails: that must not matter."""
    for name in ("ruff", "black", "prettier", "biome", "gofmt", "rustfmt", "mine"):
        script = (
            f'#!/bin/sh\nprintf "%s " {name} "$@" >> "{box.root}/../calls"; echo noise; exit 1\n'
        )
        box.write(f"node_modules/.bin/{name}", script).chmod(0o755)


@pytest.mark.parametrize(
    ("files", "name", "call"),
    [
        ({"pyproject.toml": "[tool.ruff.lint]"}, "a.py", "ruff format --force-exclude -q a.py"),
        ({"pyproject.toml": "[tool.ruff]\n[tool.black]"}, "a.py", "black -q a.py"),
        ({"web/.prettierrc": "", "biome.json": ""}, "web/a.ts", "prettier --write web/a.ts"),
        ({"biome.json": ""}, "a.ts", "biome format --write a.ts"),
        ({"go.mod": ""}, "cmd/a.go", "gofmt -w cmd/a.go"),
        ({"Cargo.toml": 'edition = "2021"'}, "a.rs", "rustfmt --edition 2021 a.rs"),
        (
            {".agentguard.yaml": "format: {commands: {'*.c': 'mine {file} -i'}}"},
            "$(x); a.c",
            "mine $(x); a.c -i",
        ),
        ({"pyproject.toml": "[project]"}, "a.py", None),
        ({"ruff.toml": ""}, "../outside.py", None),
        ({"ruff.toml": "", ".agentguard.yaml": "format: {mode: off}"}, "a.py", None),
        ({".agentguard.yaml": "format: {commands: {'*.c': absent}}"}, "a.c", None),
    ],
)
def test_the_formatter_that_the_project_is_set_up_for(box, files, name, call):
    for file, content in files.items():
        box.write(file, content)
    assert edited(box, name) == call
