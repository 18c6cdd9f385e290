"""Path patterns mean what they mean to git."""

import random
import subprocess

import pytest

from agentguard.state.config.patterns import Patterns
from agentguard.state.config.secret_files import SecretFiles
from agentguard.state.config.settings import Policy

FOLDERS = ["", "a/", "a/b/", "a/b/a/", "conf/", "conf/deep/", "x y/"]
NAMES = [f"{folder}{name}" for folder in FOLDERS for name in ("c", "ok.ini", "b.ini", "[c]", "!c")]
PARTS = [
    *("a", "b", "c", "conf", "x y", "*", "**", "***", "?", "*.ini", "ok.*", "*o*.*i", "a**", "c "),
    *(
        "[a-c]",
        "[!a]",
        "[^a-b]*",
        "[c-a]",
        "[[:alpha:]]",
        "[[:no:]]",
        "[]c]",
        "[c",
        r"\[c]",
        r"\!c",
    ),
]


def test_patterns_agree_with_git_check_ignore(tmp_path):
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin:/usr/local/bin"}
    subprocess.run(["git", "init", "-q", tmp_path], env=env, check=True)
    chance = random.Random(1)
    lists = [["conf/*.ini", "!conf/ok.ini"], ["conf/", "!conf/ok.ini"], ["/*", "!/a"], ["#c", "c"]]
    for _ in range(400):
        paths = ("/".join(chance.choices(PARTS, k=chance.randint(1, 3))) for _ in range(3))
        # Git 2.39 lets `a**/` cross folders, against its own manual.
        paths = (path.replace("a**/", "a*/") for path in paths)
        lists.append(
            [chance.choice(["", "", "/", "!", "!/"]) + p + chance.choice(["", "/"]) for p in paths]
        )
    for number, patterns in enumerate(lists):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / ".gitignore").write_text("\n".join(patterns))
    asked = "\0".join(f"{number}/{name}" for number in range(len(lists)) for name in NAMES)
    command = ["git", "-C", tmp_path, "check-ignore", "-z", "--stdin"]
    answer = subprocess.run(command, input=asked, env=env, capture_output=True, text=True)
    ignored = set(answer.stdout.split("\0"))
    assert len(ignored) > 500
    for number, patterns in enumerate(lists):
        expected = [name for name in NAMES if f"{number}/{name}" in ignored]
        assert Patterns(patterns, "/a/conf").among(NAMES) == expected, patterns


@pytest.mark.parametrize(
    ("pattern", "matched", "spared"),
    [
        ("./x", "/home/u/app/x", "/home/u/app/sub/x"),
        ("~/.cache/app", "/home/u/.cache/app/a/b", "/home/u/.cache/other"),
        ("~/app/*.ini", "/home/u/app/a.ini", "/home/u/app/sub/a.ini"),
        ("/home/u/app/conf", "/home/u/app/conf/a", "/home/u/app/sub/conf/a"),
        ("/srv/*.ini", "/srv/a.ini", "/srv/sub/a.ini"),
        ("*.tfvars", "/elsewhere/a.tfvars", "/elsewhere/a.tf"),
        ("app", "/home/u/app/app/x", "/home/u/app/x"),
    ],
)
def test_paths_beyond_what_git_knows(monkeypatch, pattern, matched, spared):
    monkeypatch.setenv("HOME", "/home/u")
    assert Patterns([pattern], "/home/u/app").among([matched, spared]) == [matched]


def test_secret_files_are_known_from_a_policy_and_a_root(tmp_path):
    secrets = {"files": ["conf/*.ini", "!conf/ok.ini"], "allow": [".env.*", "!.env.prod"]}
    files = SecretFiles(Policy({"secrets": secrets}), str(tmp_path))
    (tmp_path / "local.env").write_text("A=b")
    secret = [".env", "api/.env.prod", "conf/a.ini", "local.env", "keys/id_rsa", ".aws/credentials"]
    plain = [".env.test", ".env.example", "conf/ok.ini", "conf/deep/b.ini", "id_rsa.pub", "a.py"]
    assert files.among([*secret, *plain]) == secret
