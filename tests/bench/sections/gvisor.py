"""`run` in the gVisor tier"""

import os

from bench import WALL, Bench, Sample, Target
from harness import tool


def run(bench: Bench) -> None:
    runsc = tool("runsc")
    env = {"PATH": f"{runsc.parent}:{os.environ['PATH']}"}
    tier = bench.runcage.under({"isolation": "gvisor"})
    bundle = bench.bundle()
    bundle.resources.update(memory={"limit": 512 << 20}, cpu={"quota": 100000, "period": 100000})
    bundle.save()

    def timed(*argv: object) -> Sample:
        return bench.timed(*argv, "run", "--bundle", bundle.path, bench.unique("c"), env=env)

    bench.compare(
        "/bin/true with 512 MiB, one CPU and no network",
        {"runcage": lambda: timed(*tier.argv()),
         "runsc": lambda: timed(runsc, "--root", f"{tier.root}-runsc", "--network=none")},
        [Target(WALL, "runsc", 1.15)], rounds=30)
