"""The microVM tier, on KVM if that works"""

import re
import shutil
from functools import partial
from pathlib import Path

from bench import WALL, Bench, Target
from bench.own_kernel import claims, hibernation, put_on_path
from bench.pools import CODE, PRELOAD
from harness import execute, probe
from harness.microvm import bare_qemu, has_kvm, microvm_options, qemu

# As runcage has them, but for its devices.
KERNEL_OPTIONS = ("console=ttyS0 quiet loglevel=1 panic=-1 reboot=t cryptomgr.notests "
                  "no_timer_check tsc=reliable pci=off")


def bare_boot(folder: Path) -> list[object]:
    shutil.copy(probe("reboots"), folder / "init")
    execute("sh", "-ec", "strip init; echo init | cpio --quiet -oH newc >initrd", cwd=folder)
    options, accelerator = KERNEL_OPTIONS, ["-accel", "kvm", "-cpu", "host"]
    if not has_kvm():
        megahertz = re.findall(r"cpu MHz\s*: (\d+)", Path("/proc/cpuinfo").read_text())[0]
        options += f" mitigations=off tsc_early_khz={megahertz}000"
        accelerator = ["-accel", "tcg,thread=single,tb-size=64",
                       "-cpu", "Westmere,-spec-ctrl,+rdrand"]
    return list(bare_qemu(*accelerator, "-m", "624", "-serial", "null",
                          "-initrd", folder / "initrd", "-append", options))


def run(bench: Bench) -> None:
    put_on_path(bench, qemu())
    options = microvm_options()
    sandbox = partial(bench.timed, *bench.runcage.argv("sandbox", *options), timeout=600)
    bench.compare(
        f"`sandbox -- true`, beside QEMU booting into an init that exits; KVM: {has_kvm()}",
        {"runcage": partial(sandbox, "true"),
         "QEMU": partial(bench.timed, *bare_boot(bench.folder))},
        [Target(WALL, "QEMU", 1.3)], rounds=10)
    claims(bench, [*options, "--timeout", "5m"], "a cold `sandbox`",
           partial(sandbox, "--timeout", "5m", "python3", "-c", f"{PRELOAD}; print({CODE})"), 5)
    hibernation(bench, options)
