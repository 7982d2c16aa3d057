"""What the tests of limits share."""

import contextlib
import ctypes
import os
from pathlib import Path

from .host import is_cgroup2, require
from .process import execute

CLONE_NEWNS = 0x20000
MIB = 1 << 20
# Prints how many of 20 processes it could start.
COUNT_FORKS = ("{ set -- $(exec 2>/dev/null; for i in $(seq 20); do sleep 1000 >/dev/null &"
               " echo $i; done); echo $#; }")
ALLOCATE = "dd if=/dev/zero of=/dev/null bs=48M count=1 2>/dev/null"


def hierarchies():
    top = Path("/sys/fs/cgroup")
    return [top] if is_cgroup2() else [path for path in top.iterdir() if path.is_mount()]


def on_this_host(v1, v2, both=()):
    return {**(v2 if is_cgroup2() else v1), **dict(both)}


def values(container, names):
    """The contents of these files of the container's cgroup, as numbers where they are."""
    texts = {name: (container.cgroup(name.split(".")[0]) / name).read_text().strip()
             for name in names}
    return {name: int(text) if text.lstrip("-").isdigit() else text for name, text in texts.items()}


def disk():
    """The numbers of a whole disk."""
    found = sorted(Path("/sys/block").glob("*/dev"))
    require(found, "the host has no block device")
    return dict(zip(("major", "minor"), map(int, found[-1].read_text().split(":"))))


def call_libc(name, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args) < 0:
        raise OSError(ctypes.get_errno(), name)


@contextlib.contextmanager
def only_cgroup2():
    """Makes a v1 host look like one with v2, in a mount namespace that this thread leaves again.

    The controllers stay with v1, so no limit can be set there.
    """
    if is_cgroup2():
        yield
        return
    folder = os.getcwd()
    with open("/proc/thread-self/ns/mnt") as usual:
        call_libc("unshare", CLONE_NEWNS)
        try:
            execute("mount", "--make-rprivate", "/")
            execute("umount", "--recursive", "/sys/fs/cgroup")
            execute("mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")
            execute("mount", "--make-rshared", "/")
            yield
        finally:
            call_libc("setns", usual.fileno(), CLONE_NEWNS)
            os.chdir(folder)
