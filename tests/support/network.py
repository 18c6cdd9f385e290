"""A network namespace with only loopback, so that a host under test can reach nothing else."""

import os
import socket
import subprocess
import sys

# Runs inside the namespace: keeps it open, and hands out a listening socket at each request.
_KEEPER = """
import socket, subprocess, sys
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
channel = socket.socket(fileno=int(sys.argv[1]))
while channel.recv(1):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.send_fds(channel, [b"."], [listener.fileno()])
"""
_SYSTEM_PATH = {"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"}


def _as_root():
    return os.geteuid() == 0


def _unshare():
    return ["unshare", "--net"] if _as_root() else ["unshare", "--map-root-user", "--net"]


def can_isolate():
    try:
        probe = [*_unshare(), "ip", "link", "set", "lo", "up"]
        return subprocess.run(probe, env=_SYSTEM_PATH, capture_output=True).returncode == 0
    except (OSError, AttributeError):
        return False


class Loopback:
    """A command that starts with `enter` runs in the namespace."""

    def __init__(self):
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen(
                [*_unshare(), sys.executable, "-c", _KEEPER, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=_SYSTEM_PATH,
            )
        user = [] if _as_root() else ["--user", "--preserve-credentials"]
        self.enter = ["nsenter", "--target", str(self._keeper.pid), *user, "--net"]

    def new_listener(self):
        self._channel.send(b".")
        return socket.socket(fileno=socket.recv_fds(self._channel, 1, 1)[1][0])

    def close(self):
        self._channel.close()
        self._keeper.wait()
