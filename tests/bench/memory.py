"""The memory that the host has lost: all but free pages, and clean page cache that is unmapped.

So it counts page tables, the kernel's own objects, files in memory and every helper process.
"""

import mmap
import os
import re
import time
from pathlib import Path

from harness import is_cgroup2

from .figures import Sample

HOST = "host MiB"
# Leaves out what the kernel charges to no cgroup, but other work on the host does not disturb it.
CHARGED = "box's cgroup MiB"
MIB = 1 << 20
SETTLES_WITHIN_SECONDS = 5


def numbers(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^([^\s:]+):? +(\d+)", text, re.M)}


def lost_mib(meminfo: str, zoneinfo: str) -> float:
    kib = numbers(meminfo)
    idle_cache = (kib["Active(file)"] + kib["Inactive(file)"]
                  - kib["Mapped"] - kib["Dirty"] - kib["Writeback"])
    # Each processor keeps free pages of its own, which MemFree leaves out.
    kept_pages = sum(map(int, re.findall(r"^ +count: +(\d+)", zoneinfo, re.M)))
    return ((kib["MemTotal"] - kib["MemFree"] - max(idle_cache, 0)) / 1024
            - kept_pages * mmap.PAGESIZE / MIB)


def charged_mib() -> float:
    if is_cgroup2():
        box, usage, prefix = Path("/sys/fs/cgroup"), "memory.current", ""
        busy = "file_mapped", "file_dirty", "file_writeback"
    else:
        box, usage, prefix = Path("/sys/fs/cgroup/memory"), "memory.usage_in_bytes", "total_"
        busy = "mapped_file", "dirty", "writeback"
    stat = numbers((box / "memory.stat").read_text())
    idle_cache = (stat[f"{prefix}active_file"] + stat[f"{prefix}inactive_file"]
                  - sum(stat[prefix + name] for name in busy))
    return (int((box / usage).read_text()) - max(idle_cache, 0)) / MIB


def read() -> Sample:
    return {HOST: lost_mib(Path("/proc/meminfo").read_text(), Path("/proc/zoneinfo").read_text()),
            CHARGED: charged_mib()}


def settled() -> Sample:
    """The kernel frees namespaces and cgroups some time after their end, and counts lazily."""
    os.sync()
    deadline = time.monotonic() + SETTLES_WITHIN_SECONDS
    now = read()
    while True:
        time.sleep(1)
        before, now = now, read()
        if abs(now[HOST] - before[HOST]) < 2 or time.monotonic() >= deadline:
            return now


def growth(since: Sample, shared_by: int = 1) -> Sample:
    return {figure: (mib - since[figure]) / shared_by for figure, mib in settled().items()}
