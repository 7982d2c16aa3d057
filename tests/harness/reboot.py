"""A host with a store of its own, whose reboot can be imitated in a moment."""

import contextlib
import os
import signal
import uuid
from pathlib import Path

import pytest

from .leftovers import cgroups, mounts, pids
from .process import execute, is_alive, wait_until

BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Host:
    """Everything that is added to the box from now on counts as this boot's."""

    store = Path("/var/lib/runcage")

    def __init__(self, folder):
        self.folder, self.mounted = folder, []
        for name in "store", "proc":
            (folder / name).mkdir()
        self.mount("--bind", folder / "store", self.store)
        # A user namespace can mount a /proc only while there is one that nothing covers.
        self.mount("-t", "proc", "proc", folder / "proc")
        execute("mount", "--make-private", folder / "proc")
        (folder / "boot_id").write_text(Path(BOOT_ID).read_text())
        self.mount("--bind", folder / "boot_id", BOOT_ID)
        self.pids, self.cgroups = pids(), cgroups()

    def mount(self, *words):
        execute("mount", *words)
        self.mounted.append(words[-1])

    def keep_in_memory(self, state_root):
        """As /run is."""
        state_root.mkdir(exist_ok=True)
        self.mount("-t", "tmpfs", "-o", f"mode=700,uid={state_root.parent.stat().st_uid}", "state",
                   state_root)

    def kill_processes(self):
        """None gets to see another's end, and so to clean up after it."""
        doomed = pids() - self.pids
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in doomed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        for cgroup in self.added_cgroups():
            with contextlib.suppress(FileNotFoundError, PermissionError):
                (cgroup / "freezer.state").write_text("THAWED")
        wait_until(lambda: not any(map(is_alive, doomed)), "the processes to end")

    def added_cgroups(self):
        return sorted(Path(line.split(" ", 1)[1]) for line in cgroups() - self.cgroups)

    def power_off(self):
        self.kill_processes()
        for cgroup in reversed(self.added_cgroups()):
            wait_until(lambda: removes(cgroup), f"{cgroup} to be empty")
        for point in sorted(line.split()[1] for line in mounts()):
            if point.startswith(f"{self.store}/homes/"):
                execute("umount", point)

    def stop_monitors(self):
        """A shutdown starts with SIGTERM, which ends them and keepers; guards get time to act."""
        def named(name):
            return [pid for pid in pids() - self.pids if name_of(pid) == name and is_alive(pid)]

        for pid in named("runcage-monitor") + named("runcage-keeper"):
            with contextlib.suppress(ProcessLookupError):  # a guard has ended that keeper
                os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not named("runcage-monitor") + named("runcage-guard"), "the guards")

    def reboot(self, cleanly=True):
        if cleanly:
            self.stop_monitors()
        self.power_off()
        for path in self.mounted:
            if Path(path).name == "state":
                execute("find", path, "-mindepth", 1, "-delete")
        (self.folder / "boot_id").write_text(f"{uuid.uuid4()}\n")

    def stored(self, part):
        """What a part of the store holds, such as "homes"."""
        return sorted(self.store.glob(f"{part}/*"))

    def close(self):
        self.power_off()
        for path in reversed(self.mounted):
            execute("umount", "--lazy", path)


def name_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


def removes(cgroup):
    with contextlib.suppress(OSError):
        cgroup.rmdir()
    return not cgroup.exists()


@pytest.fixture
def host(tmp_path):
    """With the state root of a Runtime(tmp_path) in memory, so that a reboot empties it."""
    host = Host(tmp_path)
    host.keep_in_memory(tmp_path / "state")
    yield host
    host.close()
