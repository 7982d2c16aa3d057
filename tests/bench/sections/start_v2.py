"""`run` of /bin/true on cgroup v2, with its clean-up"""

from functools import partial

from bench import WALL, Bench, Sample, Target
from harness import Bundle, Runtime, probe, tool
from harness.cgroups import only_cgroup2
from harness.podman_profile import podman_seccomp


def run(bench: Bench) -> None:
    def once(runtime: Runtime, bundle: Bundle) -> Sample:
        return bench.timed(*runtime.argv("run", "--bundle", bundle.path, bench.unique("c")))

    def floor(bundle: Bundle) -> Sample:
        return bench.timed(probe("floor"), bundle.rootfs, f"/sys/fs/cgroup/{bench.unique('c')}")

    def compare(title: str, bundle: Bundle, at_most: float) -> None:
        bundle.save()
        bench.compare(f"{title}; runcage under oci; the floor loads no filter",
                      {"runcage": partial(once, bench.runcage.under("oci"), bundle),
                       "crun": partial(once, bench.runcage.using(tool("crun")), bundle),
                       "floor": partial(floor, bundle)}, [Target(WALL, "crun", at_most)])

    with only_cgroup2():
        filtered = bench.bundle()
        filtered.linux["seccomp"] = podman_seccomp(filtered.process["capabilities"]["bounding"])
        compare("Podman's seccomp profile and no limits", filtered, 0.4)
        compare("No seccomp and no limits", bench.bundle(), 0.55)
