"""Finds the processes, cgroups and mounts that a test has left behind."""

import contextlib
import os
import time
from pathlib import Path

from .host import IN_VM
from .process import TIMEOUT, is_alive, wait_until

# In the VM, systemd starts and stops units of its own meanwhile. A container is never one of these.
SYSTEMD_UNITS = (".service", ".socket", ".mount", ".slice", "/init.scope")


def cgroups():
    folders = (folder for folder, _, _ in os.walk("/sys/fs/cgroup"))
    return {f"cgroup {folder}" for folder in folders
            if not (IN_VM and folder.endswith(SYSTEMD_UNITS))}


def mounts():
    lines = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    return {f"mount {fields[4]} ({fields[0]})" for fields in map(str.split, lines)}


def belongs_to_vm(pid):
    # A monitor and its children are at the top of the tree, like the kernel's threads.
    if Path(f"/proc/{pid}/comm").read_text().startswith("runcage"):
        return False
    cgroup = Path(f"/proc/{pid}/cgroup").read_text()
    if cgroup == Path("/proc/self/cgroup").read_text():
        return False
    return cgroup.strip().endswith(SYSTEMD_UNITS + ("::/", "/udev"))


def describe(pid):
    """The process's command line, or None if it is not one that a test could have left."""
    try:
        if not is_alive(pid) or (IN_VM and belongs_to_vm(pid)):
            return None
        return f"process {pid} {Path(f'/proc/{pid}/cmdline').read_bytes().split(bytes(1))}"
    except (FileNotFoundError, ProcessLookupError):
        return None


def pids():
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


class Snapshot:
    """What exists now. It sees the whole box, so take it after starting any server."""

    def __init__(self):
        self.pids = pids()
        self.objects = cgroups() | mounts()

    def additions(self):
        processes = filter(None, map(describe, pids() - self.pids))
        return sorted([*processes, *(cgroups() | mounts()) - self.objects])

    def added_processes(self):
        """Maps the name of each to its pid."""
        named = {}
        for pid in filter(describe, pids() - self.pids):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                named[Path(f"/proc/{pid}/comm").read_text().strip()] = pid
        return named

    def monitored_processes(self):
        """The same, once the guard has its name: it starts with that of its monitor."""
        wait_until(lambda: "runcage-guard" in self.added_processes(), "the guard")
        return self.added_processes()

    def wait_for_guards(self):
        """Until those of a killed command have ended. One that has yet to run is `runcage`."""
        wait_until(lambda: {"runcage", "runcage-guard"}.isdisjoint(self.added_processes()),
                   "the guards to end")

    def assert_nothing_added(self):
        """Gives processes that were killed the time to die, and a zygote its ten seconds."""
        deadline = time.monotonic() + TIMEOUT / 3
        while (left := self.additions()) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not left, "left behind:\n" + "\n".join(left)
