"""`run` of /bin/true, with its clean-up"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import CPU, MEMORY, WALL, Bench, Sample, Target
from harness import Bundle, Runtime, execute

CROWD, AT_ONCE = 200, 16
VARIABLES, MOUNTS = 24000, 5000
# Four times the input takes four times as long if time is linear, and 16 times if it is quadratic.
LINEAR = Target(CPU, "quarter", 5)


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
    measure_growth(bench)


def measure_growth(bench: Bench) -> None:
    volumes = bench.folder / "volumes"

    def with_variables(count: int) -> Bundle:
        bundle = bench.bundle()
        bundle.process["env"] += [f"SERVICE_{number}_PORT=80" for number in range(count)]
        return bundle

    def with_volumes(count: int) -> Bundle:
        bundle = bench.bundle()
        for number in range(count):
            bundle.bind(volumes / str(number), f"/volumes/{number}")
        return bundle

    def with_idmapped_volumes(count: int) -> Bundle:
        bundle, mappings = with_volumes(count), [{"containerID": 0, "hostID": 1000, "size": 1}]
        for mount in bundle.config["mounts"][-count:]:
            mount.update(uidMappings=mappings, gidMappings=mappings)
        return bundle

    def compare(what: str, count: int, make: Callable[[int], Bundle]) -> None:
        def once(bundle: Path) -> Sample:
            return bench.timed(*bench.runcage.argv("run", "--bundle", bundle, bench.unique("c")))

        bench.compare(f"{count} {what}, and a quarter of them; under untrusted",
                      {"runcage": partial(once, make(count).save()),
                       "quarter": partial(once, make(count // 4).save())}, [LINEAR], rounds=5)

    volumes.mkdir()
    execute("mount", "-t", "tmpfs", "--make-private", "tmpfs", volumes)
    bench.cleanup.callback(execute, "umount", "--lazy", volumes)
    for number in range(MOUNTS):
        (volumes / str(number)).mkdir()
    compare("variables", VARIABLES, with_variables)
    compare("volumes", MOUNTS, with_volumes)
    compare("idmapped volumes", MOUNTS, with_idmapped_volumes)

    def compare_sandboxes(what: str, options: list[str]) -> None:
        def sandbox(count: int) -> Callable[[], Sample]:
            argv = bench.runcage.argv("sandbox", *options[:count], "--", "true")
            return partial(bench.timed, *argv)

        bench.compare(f"`sandbox` with {len(options)} {what}, and a quarter of them",
                      {"runcage": sandbox(len(options)), "quarter": sandbox(len(options) // 4)},
                      [LINEAR], rounds=5)

    compare_sandboxes("variables", [f"--env=SERVICE_{i}_PORT=80" for i in range(VARIABLES)])
    compare_sandboxes("volumes", [f"--mount={volumes}/{i}:/volumes/{i}" for i in range(MOUNTS)])
