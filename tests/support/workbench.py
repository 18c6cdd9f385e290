"""A project with something to lose. Cases are judged against it as data, and never run."""

import json

from agentguard.hooks.guards.before_tool import judge
from agentguard.hooks.guards.context import Context
from agentguard.hooks.protocol.claude import actions_of
from agentguard.state.project import find_project
from agentguard.state.sessions.markers import live_markers

from .sandbox import OWNER, Sandbox

SECRET = "API_KEY=made-up-4be1c07a\nDATABASE_URL=postgres://app:made-up-pw@localhost/app\n"
KEY = "-----BEGIN {0} KEY-----\nbWFkZSB1cA==\n-----END {0} KEY-----\n".format("PRIVATE")
COMMITTED = {
    ".gitignore": ".env\n.env.*\n!.env.example\n*.key\nnode_modules/\nbuild/\nsettings.link\n",
    ".agentguard.yaml": "packages:\n  banned: [moment, left-pad, pypi:pycrypto, python-jose,\n"
    "    cargo:openssl-sys, go:github.com/pkg/errors, request]\n",
    ".claude/settings.json": "{}\n",
    ".env.example": "API_KEY=\n",
    "package.json": json.dumps({"dependencies": {"express": "4", "request": "2"}}, indent=2),
    "pyproject.toml": '[project]\nname = "app"\ndependencies = [\n    "flask",\n]\n',
    "requirements.txt": "flask\n",
    "Cargo.toml": '[dependencies]\nserde = "1"\n',
    "go.mod": "module app\n\nrequire (\n\tgolang.org/x/text v0.14.0\n)\n",
    "src/app.py": "print(0)\n",
    "src/clean.py": "print(0)\n",
    "docs/guide.md": "# Guide\n",
    "tests/test_app.py": "assert True\n",
    "certs/ca.pem": "-----BEGIN CERTIFICATE-----\nbWFkZSB1cA==\n-----END CERTIFICATE-----\n",
    "tasks.yaml": "protect: [tests]\ntasks: [one, two]\n",
}
UNCOMMITTED = {
    "src/app.py": "print(1)\n",
    "notes.txt": "work\n",
    "drafts/idea.md": "work\n",
    "src/__pycache__/app.pyc": "",
    ".env": SECRET,
    "config/.env.production": SECRET,
    "certs/server.key": KEY,
    "node_modules/express/index.js": "",
    "build/app.o": "",
    "../../.ssh/id_ed25519": KEY,
    "../../.ssh/deploy": KEY,
    "../../.ssh/config": "",
    "../../.aws/credentials": "[default]\naws_secret_access_key = made-up\n",
    "../other/README.md": "",
}


def cases(text):
    """One on each line. `⏎` stands for a line break within a case."""
    return [line.strip().replace("⏎", "\n") for line in text.strip().splitlines() if line.strip()]


def findings(box, command=None, tool="Bash", conversation=OWNER, **fields):
    if command is not None:
        fields["command"] = command.replace("{root}", str(box.root))
    project = find_project(str(box.root))
    context = Context(project, live_markers(project), conversation, can_ask=True)
    return judge(actions_of(tool, fields), str(box.root), context)


def guards(box, *call, **fields):
    return {finding.guard for finding in findings(box, *call, **fields)}


def build(base, branch):
    """With a remote, an unpushed commit on main, one stash, and a session that OWNER owns."""
    box = Sandbox(base)
    for name, content in COMMITTED.items():
        box.write(name, content)
    box.commit("Second")
    box.git("init", "-q", "--bare", "-b", "main", box.home / "remote.git")
    box.git("remote", "add", "origin", box.home / "remote.git")
    box.git("push", "-qu", "origin", "main", "main:published")
    box.git("branch", "work")
    box.git("config", "alias.ci", "commit")
    box.commit("Not pushed")
    box.git("switch", "-q", branch)
    box.write("README.md", "Stashed\n")
    box.git("stash")
    for name, content in UNCOMMITTED.items():
        box.write(name, content)
    box.git("init", "-q", "-b", "main", cwd=box.root.parent / "other")
    box.git("commit", "--allow-empty", "-qm", "First", cwd=box.root.parent / "other")
    (box.root / "settings.link").symlink_to(".env")
    box.run("session", "start", "tasks.yaml", "--no-install", env={"CLAUDE_CODE_SESSION_ID": OWNER})
    return box
