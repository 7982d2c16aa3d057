"""`exec` of /bin/true in a running container"""

from functools import partial

from bench import WALL, Bench, Target


def run(bench: Bench) -> None:
    bundle = bench.engine_bundle().args("sleep", "infinity")
    contenders = {}
    for name, runtime in bench.runtimes("oci").items():
        container = runtime.start(bundle)
        contenders[name] = partial(bench.timed, *runtime.argv("exec", container.id, "/bin/true"))
    bench.compare("Podman's seccomp profile and limits on memory and tasks; runcage under oci",
                  contenders, [Target(WALL, "crun", 0.5)], rounds=100)
