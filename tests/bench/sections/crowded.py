"""`run` of /bin/true beside 500 running containers"""

from bench import WALL, Bench, Sample, Target

NEIGHBOURS = 500


def run(bench: Bench) -> None:
    runtime, bundle = bench.runcage, bench.bundle().save()

    def measure(host: str) -> list[Sample]:
        def once() -> Sample:
            return bench.timed(*runtime.argv("run", "--bundle", bundle, bench.unique("c")))

        return bench.compare(f"On {host} host", {"runcage": once}, rounds=100)["runcage"]

    empty = measure("an empty")
    sleeper = bench.bundle().args("sleep", "infinity")
    for _ in range(NEIGHBOURS):
        runtime.detach("run", "--detach", "--bundle", sleeper.save())
    bench.report(f"With {NEIGHBOURS} containers alive, under untrusted",
                 {"runcage": measure("a crowded"), "empty": empty}, [Target(WALL, "empty", 1.5)])
