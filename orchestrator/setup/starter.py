"""The files that `agentguard init` writes."""

from __future__ import annotations

from pathlib import Path

from ...state.project import CONFIG_FILE

STARTER_FILES = {
    "tasks.yaml": """\
# Only `tasks` is needed. Start the night with: agentguard run tasks.yaml --sandbox
# In the morning, `agentguard session report` says which tasks are proven and which carry a doubt,
# such as a test that was changed to pass. `agentguard task undo ID` takes one task out again.
goal: Say in a line what the night is for
commit: true                 # each done task becomes a commit
# verify: pytest -q          # the check of each task that has none
# protect: ["tests/**"]      # files that must stay as they are
tasks:
  - Replace this with your first task
  - id: second
    title: A task with more to say
    details: What the agent should know before it starts.
    # verify: pytest -q tests/test_second.py    # a check of its own
  - title: A task that waits for another
    needs: [second]
""",
    CONFIG_FILE: """\
# Every key is optional, and every guard is on without this file.
mode: block  # Or log, to see with `agentguard guard log` what would be refused.
# secrets: {files: ["*.tfvars"], allow: [.env.test]}
# git: {protected: [main, master, "release/*"]}
# packages: {banned: [moment, "pypi:pycrypto"]}
# format: {commands: {"*.py": "ruff format {file}"}}
# rules:
#   - {command: npm audit fix, why: It upgrades packages unreviewed., instead: Write a note.}
# notify: ./scripts/page-me
""",
}


def write_starter_files(root: Path) -> list[str]:
    said: list[str] = []
    for name, content in STARTER_FILES.items():
        try:
            with open(root / name, "x", encoding="utf-8") as file:
                file.write(content)
            said.append(f"Wrote {root / name}.")
        except FileExistsError:
            said.append(f"Kept {root / name}, which exists.")
    return [
        *said,
        "Put your tasks in tasks.yaml, then run `agentguard run tasks.yaml --sandbox`.",
    ]
