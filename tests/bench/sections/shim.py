"""runcage's containerd shim beside the stock shim with crun"""

from functools import partial
from typing import Any

from bench import WALL, Bench, Sample, Target
from harness import SCRIPTS, execute, tool
from harness.engines import image_archive
from harness.process import process_status
from harness.shim import shim_containerd

RESIDENT = "resident MiB"
STOCK = "stock shim, crun"


def idle_shim(ctr: Any, task: str) -> Sample:
    status = process_status(process_status(ctr.pid(task))["PPid"])
    return {RESIDENT: int(status["VmRSS"].split()[0]) / 1024,
            "private MiB": int(status["RssAnon"].split()[0]) / 1024,
            "threads": int(status["Threads"])}


def run(bench: Bench) -> None:
    execute(SCRIPTS / "busybox-rootfs", bench.folder / "image")
    image = image_archive(bench.folder / "image", bench.folder / "image.tar")
    # In memory: on a disk, the syncs of containerd's database drown the differences.
    ours = shim_containerd(bench.runcage.root.parent / "containerd", "2", image)
    bench.cleanup.callback(ours.close)
    shims = {"runcage": ours, STOCK: ours.under(tool("crun"))}

    def wall(ctr: Any, *args: str) -> Sample:
        """The other figures would be those of ctr alone."""
        return {WALL: bench.timed(*ctr.argv(*args), **ctr.options())[WALL]}

    def run_true(ctr: Any) -> Sample:
        return wall(ctr, *ctr.run_args(bench.unique("c"), ["--rm"], ["/bin/true"]))

    def exec_true(ctr: Any, task: str) -> Sample:
        return wall(ctr, "tasks", "exec", "--exec-id=e", task, "/bin/true")

    bench.compare("`ctr run --rm` of /bin/true under containerd 2; runcage under untrusted",
                  {name: partial(run_true, ctr) for name, ctr in shims.items()},
                  [Target(WALL, STOCK, 0.7)], rounds=60)

    tasks = {name: ctr.start("--null-io") for name, ctr in shims.items()}
    bench.compare("The shim of one idle container",
                  {name: partial(idle_shim, ctr, tasks[name]) for name, ctr in shims.items()},
                  [Target(RESIDENT, STOCK, 0.25)], rounds=5)
    bench.compare("`ctr task exec` of /bin/true",
                  {name: partial(exec_true, ctr, tasks[name]) for name, ctr in shims.items()},
                  [Target(WALL, STOCK, 1)], rounds=60)
