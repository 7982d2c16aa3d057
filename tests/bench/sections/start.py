"""`run` of /bin/true, with its clean-up"""

from collections.abc import Callable
from functools import partial

from bench import CPU, MEMORY, WALL, Bench, Sample, Target
from harness import Bundle, Runtime

CROWD, AT_ONCE = 200, 16


def run(bench: Bench) -> None:
    def once(runtime: Runtime, bundle: Bundle) -> Sample:
        return bench.timed(*runtime.argv("run", "--bundle", bundle.path, bench.unique("c")))

    def crowd(runtime: Runtime, bundle: Bundle) -> Sample:
        ids = "\n".join(bench.unique("c") for _ in range(CROWD))
        return bench.timed("xargs", "-n", 1, "-P", AT_ONCE,
                           *runtime.argv("run", "--bundle", bundle.path), input=ids, timeout=600)

    def contenders(measure: Callable[[Runtime, Bundle], Sample], profile: str,
                   bundle: Bundle) -> dict[str, Callable[[], Sample]]:
        bundle.save()
        return {name: partial(measure, runtime, bundle)
                for name, runtime in bench.runtimes(profile).items()}

    bench.compare("Podman's seccomp profile and limits on memory and tasks; runcage under oci",
                  contenders(once, "oci", bench.engine_bundle()),
                  [Target(WALL, "crun", 0.35), Target(CPU, "crun", 0.75),
                   Target(MEMORY, "crun", 1)])
    bench.compare("No seccomp in the config; runcage under untrusted, the others not hardened",
                  contenders(once, "untrusted", bench.bundle()),
                  [Target(WALL, "crun", 0.75), Target(MEMORY, "crun", 1)])
    bench.compare(f"{CROWD} runs of the first config, {AT_ONCE} at a time",
                  contenders(crowd, "oci", bench.engine_bundle()),
                  [Target(WALL, "crun", 1)], rounds=3)
