"""`sandbox` of /bin/true, and work inside a sandbox"""

from collections.abc import Callable
from functools import partial

from bench import WALL, Bench, Sample, Target
from harness import TOP, program, tool

BUBBLEWRAP = ["--unshare-all", "--die-with-parent", "--new-session", "--ro-bind", "/usr", "/usr",
              "--symlink", "usr/bin", "/bin", "--symlink", "usr/lib", "/lib",
              "--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev",
              "--tmpfs", "/tmp"]
# To crun, without any of the code for images, disks and ids. That may cost a plain start a tenth.
RECORDED_RATIO = 0.45
NUMPY = """
import numpy
values = numpy.random.default_rng(1).random((600, 600))
for _ in range(40):
    numpy.sort(numpy.fft.fft2(values).real, axis=None)
"""
COMPILE = """for file in $0/base/*.c; do
    gcc -O2 -D_GNU_SOURCE -DPKGLIBEXECDIR='""' -I$0 -c $file -o /dev/null; done"""
HOST_ENVIRONMENT = {"PATH": "/usr/bin", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def run(bench: Bench) -> None:
    def sandbox(*args: object) -> Callable[[], Sample]:
        return partial(bench.timed, *bench.runcage.argv("sandbox", *args))

    def beside_the_host(title: str, targets: list[Target], *command: object) -> None:
        bench.compare(title, {"runcage": sandbox("--mount", f"{TOP}:{TOP}", "--", *command),
                              "host": partial(bench.timed, *command, env=HOST_ENVIRONMENT)},
                      targets, rounds=30)

    bundle = bench.bundle()
    bundle.save()
    crun = bench.runcage.using(tool("crun"))
    bench.compare(
        "runcage with all limits on; crun with no hardening; bubblewrap with no limits",
        {"runcage": sandbox("--", "true"),
         "runcage --json": sandbox("--json", "--", "true"),
         "crun": lambda: bench.timed(*crun.argv("run", "--bundle", bundle.path, bench.unique("c"))),
         "bubblewrap": partial(bench.timed, program("bwrap"), *BUBBLEWRAP, "true")},
        [Target(WALL, "crun", round(1.1 * RECORDED_RATIO, 3)), Target(WALL, "bubblewrap", 2)])

    beside_the_host("The filter's cost: four million reads and writes of one byte", [],
                    "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=2000000")
    near_the_host = [Target(WALL, "host", 1.03)]
    beside_the_host("Compiling runcage's base/", near_the_host, "sh", "-ec", COMPILE, TOP)
    beside_the_host("A numpy job", near_the_host, "python3", "-c", NUMPY)
