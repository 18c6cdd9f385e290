"""A link that cannot be followed is judged as the path that it is, and crashes no guard."""

import itertools
import os
import subprocess
import sys

import pytest

from support.workbench import guards


def looping(box):
    (box.root / "link").symlink_to("link")
    yield


def endless(box):
    names = ["link", *(f"build/{number}" for number in range(sys.getrecursionlimit() * 2))]
    (box.root / "build").mkdir()
    for name, target in itertools.pairwise(names):
        (box.root / name).symlink_to(box.root / target)
    yield


def unreadable(box):
    """Like the links under /proc of another user's process, those of an ended one are listed."""
    if sys.platform != "linux":
        pytest.skip("needs /proc")
    with subprocess.Popen([sys.executable, "-c", ""], env=box.env) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        (box.root / "link").symlink_to(f"/proc/{child.pid}/cwd")
        yield


@pytest.fixture(params=[looping, endless, unreadable])
def linked(request, box):
    box.write(".env", "API_KEY=made-up-4be1c07a\n")
    yield from request.param(box)


@pytest.mark.parametrize(
    "command",
    [
        "cat link link/../a link/b",
        "grep -r word link/",
        "cd link/ && git status",
        "echo word > link",
        "cp README.md link/",
        "git -C link diff",
    ],
)
@pytest.mark.usefixtures("linked")
def test_the_rest_of_the_call_is_still_judged(box, command):
    assert guards(box, f"({command})") == set()
    assert guards(box, f"({command}); cat .env") == {"secrets"}
