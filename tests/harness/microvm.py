"""QEMU for the microVM tier, which the tests run on KVM wherever that works."""

import fcntl
import functools
import os
import subprocess
from pathlib import Path

from .host import CACHE, tool

# Under a KVM that works, the kernel needs less than one of these.
KVM_SECONDS = 5


def qemu():
    return tool("microvm", "qemu-system-x86_64")


def installation():
    return qemu().resolve().parents[2]


def bare_qemu(*options):
    """The command that boots the tier's kernel with no help of runcage's."""
    firmware = installation() / "usr/share/qemu"
    kernel, = installation().glob("boot/vmlinuz-*")
    return [qemu(), "-L", firmware, "-bios", "qboot.rom", "-nodefaults", "-no-user-config",
            "-display", "none", "-no-reboot", "-machine", "microvm,pit=on,pic=on",
            "-kernel", kernel, *options]


def try_kvm():
    """Inside another virtual machine, /dev/kvm often exists and yet a guest hangs."""
    command = bare_qemu("-accel", "kvm", "-cpu", "host", "-serial", "stdio", "-append",
                        "console=ttyS0 quiet panic=-1 reboot=t")
    try:
        return b"Unable to mount root" in subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=KVM_SECONDS).stdout
    except subprocess.TimeoutExpired:
        return False


@functools.cache
def has_kvm():
    """Tried once for each boot of the host. RUNCAGE_KVM=0 says no."""
    if os.environ.get("RUNCAGE_KVM") == "0" or not os.path.exists("/dev/kvm"):
        return False
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    with open(CACHE / "microvm.kvm", "a+") as known:
        fcntl.flock(known, fcntl.LOCK_EX)
        known.seek(0)
        if known.readline() == boot:
            return known.readline() == "True"
        works = try_kvm()
        known.truncate(0)
        known.write(f"{boot}{works}")
        return works


def microvm_options():
    return ["--isolation", "microvm", *([] if has_kvm() else ["--microvm-emulate"])]


def microvm_profile():
    return {"isolation": "microvm", "microvmEmulate": not has_kvm()}
