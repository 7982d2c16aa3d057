"""The gVisor tier"""

from functools import partial

from bench import WALL, Bench, Sample, Target
from bench.own_kernel import claims, hibernation, put_on_path
from bench.pools import cold_run
from harness import tool


def run(bench: Bench) -> None:
    put_on_path(bench, tool("runsc"))
    tier = bench.runcage.under({"isolation": "gvisor"})
    runsc = tool("runsc"), "--root", f"{tier.root}-runsc", "--network=none"
    bundle = bench.bundle()
    bundle.resources.update(memory={"limit": 512 << 20}, cpu={"quota": 100000, "period": 100000})
    run_true = "run", "--bundle", bundle.save()

    def timed(*argv: object) -> Sample:
        return bench.timed(*argv, bench.unique("c"))

    bench.compare(
        "`run` of /bin/true with 512 MiB, one CPU and no network",
        {"runcage": partial(timed, *tier.argv(*run_true)),
         "runsc": partial(timed, *runsc, *run_true)},
        [Target(WALL, "runsc", 1.15)], rounds=30)
    options = ["--isolation", "gvisor"]
    claims(bench, options, "a cold `runsc run`", partial(timed, *runsc, *cold_run(bench)), 20)
    hibernation(bench, options)
