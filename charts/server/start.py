"""Makes a privileged container look like a machine that has just booted, and runs a command in it.

runcage then treats the sandboxes on the volume as it does after any reboot.
"""

import hashlib
import os
import stat
import subprocess
import sys
import uuid
from pathlib import Path

SERVER = Path("/server")
INITS = Path("/var/lib/runcage/init")
CGROUPS = Path("/sys/fs/cgroup")
LOOP_DEVICES = 8192
LOOP_MAJOR = 7


def mount(*words: str) -> None:
    subprocess.run(["mount", "--no-mtab", *words], check=True)


def begin_a_boot() -> None:
    """With the node's boot id, what the last container left would count as another's, and stay."""
    mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    # A user namespace may mount a procfs only while there is one with nothing covered.
    mount("--mkdir", "-t", "proc", "proc", "/run/proc")
    Path("/run/boot_id").write_text(f"{uuid.uuid4()}\n")
    mount("--bind", "/run/boot_id", "/proc/sys/kernel/random/boot_id")


def arrange_cgroups() -> None:
    own = ("\n" + Path("/proc/self/cgroup").read_text()).partition("\n0::/")[2].strip()
    if (CGROUPS / "cgroup.controllers").exists():
        # Only a cgroup without processes hands down controllers. Sandboxes go beside the new one.
        (CGROUPS / own / "server").mkdir()
        (CGROUPS / own / "server/cgroup.procs").write_text("0")
    elif own:
        # What v1 has frozen cannot be killed, and would keep the pod from ending. A hybrid node has
        # v2's freezer too. From the node's cgroup namespace, a mount would reset its options.
        if not (CGROUPS / "unified").is_mount():
            subprocess.run(["unshare", "--cgroup", "mount", "--no-mtab", "--mkdir", "-t", "cgroup2",
                            "cgroup2", CGROUPS / "unified"], check=True)
        subprocess.run(["umount", "--no-mtab", CGROUPS / "freezer"], check=True)


def name_loop_devices() -> None:
    """The container's /dev is a copy, which would lack those that the kernel adds from now on."""
    partitions = Path("/sys/module/loop/parameters/max_part")
    shift = int(partitions.read_text()).bit_length() if partitions.exists() else 0
    for number in range(min(LOOP_DEVICES, 1 << 20 - shift)):
        if not os.path.lexists(path := f"/dev/loop{number}"):
            os.mknod(path, stat.S_IFBLK | 0o600, os.makedev(LOOP_MAJOR, number << shift))


def keep_the_init() -> None:
    """A sandbox wakes only with the very init that it had, which the next image may lack."""
    program = (SERVER / "runcage-init").read_bytes()
    kept = INITS / f"runcage-init-{hashlib.sha256(program).hexdigest()[:16]}"
    if not kept.exists():
        INITS.mkdir(exist_ok=True)
        with (INITS / "draft").open("wb") as draft:
            draft.write(program)
            draft.flush()
            os.fchmod(draft.fileno(), 0o755)
            os.fsync(draft.fileno())
        (INITS / "draft").replace(kept)
    (SERVER / "bin/runcage-init").symlink_to(kept)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("runcage: this has to be the first process of a container")
    begin_a_boot()
    arrange_cgroups()
    name_loop_devices()
    keep_the_init()
    # The sandboxes' monitors are orphans, which have to be reaped also while the server stops.
    os.execvp("catatonit", ["catatonit", "--", *sys.argv[1:]])


if __name__ == "__main__":
    main()
