"""What the tests of limits share."""

from pathlib import Path

from .host import is_cgroup2, require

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
