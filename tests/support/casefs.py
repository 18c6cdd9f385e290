"""A folder that ignores letter case and keeps it, as on a Mac. It needs fusepy and libfuse 2."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def mounted(folder):
    """Mounts over `folder`, which keeps what it holds. Skips the test without FUSE."""
    folder = Path(folder)
    stored = folder.with_name(f"{folder.name}.stored")
    folder.mkdir(exist_ok=True)
    folder.rename(stored)
    folder.mkdir()
    server = subprocess.Popen([sys.executable, __file__, stored, folder], stderr=subprocess.PIPE)
    try:
        while not os.path.ismount(folder):
            if server.poll() is not None:
                pytest.skip(f"FUSE cannot be had: {server.stderr.read().decode()[-200:]}")
            time.sleep(0.02)
        yield folder
    finally:
        if os.path.ismount(folder):
            unmount = ["fusermount", "-uz"] if shutil.which("fusermount") else ["umount", "-l"]
            subprocess.run([*unmount, folder], check=True)
        server.kill()
        server.communicate()
        folder.rmdir()
        stored.rename(folder)


def serve(stored, folder):
    import fuse

    def find(path):
        """Where it is stored. The name is taken as given if nothing has it in any case."""
        if os.path.lexists(stored + path):
            return stored + path
        above, name = os.path.split(path)
        above = find(above)
        same = [each for each in os.listdir(above) if each.lower() == name.lower()]
        return os.path.join(above, *same or [name])

    def status(path, handle=None):
        found = os.fstat(handle) if path is None else os.lstat(find(path))
        plain = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")
        times = {f"st_{kind}time": getattr(found, f"st_{kind}time_ns") for kind in "amc"}
        return {key: getattr(found, key) for key in plain} | times

    def rename(old, new):
        source, target = find(old), find(new)
        respelled = os.path.join(os.path.dirname(target), os.path.basename(new))
        os.rename(source, respelled if source == target else target)

    def on_path(call):
        return lambda path, *rest: call(find(path), *rest)

    calls = {
        "getattr": status,
        "rename": rename,
        "readdir": on_path(lambda path, _: os.listdir(path)),
        "create": on_path(lambda path, mode: os.open(path, os.O_CREAT | os.O_RDWR, mode)),
        "truncate": on_path(lambda path, size, _=None: os.truncate(path, size)),
        "utimens": on_path(lambda path, times: os.utime(path, ns=times)),
        "symlink": on_path(lambda path, target: os.symlink(target, path)),
        "read": lambda _, size, at, handle: os.pread(handle, size, at),
        "write": lambda _, data, at, handle: os.pwrite(handle, data, at),
        "release": lambda _, handle: os.close(handle),
    }
    for name in ("open", "mkdir", "rmdir", "unlink", "readlink", "chmod"):
        calls[name] = on_path(getattr(os, name))
    operations = fuse.Operations()
    vars(operations).update(calls, use_ns=True)
    # The kernel would remember each spelling as a file of its own.
    uncached = dict.fromkeys(("entry_timeout", "negative_timeout", "attr_timeout"), 0)
    fuse.FUSE(operations, folder, foreground=True, nothreads=True, use_ino=True, **uncached)


if __name__ == "__main__":
    serve(*sys.argv[1:])
