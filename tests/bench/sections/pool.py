"""Warm pools and sessions, for Python with numpy and pandas"""

import json
import time
from functools import partial
from pathlib import Path

from bench import CPU, WALL, Bench, Sample, Target
from harness import tool, wait_until

PRELOAD = "import numpy, pandas"
CODE = "pandas.Series(numpy.arange(100)).sum()"
CROWD = "for n in range(40_000): open(str(n), 'w').write('x')"
STREAMING_CLAIMS = 40


class Pools:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.runcage = bench.runcage.with_options("--criu", tool("criu"))

    def create(self, size: int) -> str:
        name = self.bench.unique("pool")
        self.runcage("pool", "create", name, "--size", size, "--preload", PRELOAD, timeout=900)
        self.bench.cleanup.callback(self.runcage, "pool", "delete", name)
        return name

    def are_full(self) -> bool:
        pools = json.loads(self.runcage("pool", "list", "--json").stdout)
        return all(pool["ready"] == pool["size"] for pool in pools)

    def claim(self, pool: str, *code: str) -> Sample:
        """Leaves the pool full again, so that no refill runs during the next sample."""
        id = self.bench.unique("claimed")
        samples = [self.bench.timed(*self.runcage.argv("pool", "claim", pool, id), detaches=True)]
        samples += [self.bench.timed(*self.runcage.argv("session", "eval", id, cell))
                    for cell in code]
        self.runcage("session", "close", id)
        wait_until(self.are_full)
        time.sleep(0.1)
        return {figure: sum(sample[figure] for sample in samples) for figure in (WALL, CPU)}

    def memory_of_members(self, pool: str) -> list[Sample]:
        samples = []
        for record in (self.runcage.root / ".pools" / pool).glob("ready/*/state.json"):
            init = json.loads(record.read_text())["init"]["pid"]
            pids = [init, *Path(f"/proc/{init}/task/{init}/children").read_text().split()]
            rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
            samples.append({"proportional MiB": sum(
                int(line.split()[1]) for line in rollups.splitlines()
                if line.startswith("Pss:")) / 1024})
        return samples

    def sustained_rate(self, pool: str) -> Sample:
        """Until the pool is as full as it was, so that the members it began with do not count."""
        started = time.monotonic()
        for _ in range(STREAMING_CLAIMS):
            id = self.bench.unique("claimed")
            self.runcage("pool", "claim", pool, id)
            self.runcage("session", "close", id)
        wait_until(self.are_full)
        return {"claims a second": STREAMING_CLAIMS / (time.monotonic() - started)}


def run(bench: Bench) -> None:
    pools, crun = Pools(bench), bench.runcage.using(tool("crun"))
    small = pools.create(5)
    cold = bench.bundle().host_programs().args("python3", "-c", f"{PRELOAD}; print({CODE})")
    cold.process["env"] += ["OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"]
    cold.save()
    bench.compare(
        "`pool claim` and a first `session eval`, beside a cold `crun run` of the same code",
        {"runcage": partial(pools.claim, small, CODE),
         "crun": lambda: bench.timed(*crun.argv("run", "--bundle", cold.path, bench.unique("c")))},
        [Target(WALL, "crun", round(1 / 30, 4))], rounds=30)

    idle = crun.start(bench.bundle().args("sleep", "infinity"))
    pools.runcage("pool", "claim", small, "lasting")
    wait_until(pools.are_full)
    evaluate = partial(pools.runcage.argv, "session", "eval", "lasting")
    bench.compare(
        "A later `session eval` of 1 + 1, beside `crun exec` of /bin/true",
        {"runcage": partial(bench.timed, *evaluate("1 + 1")),
         "runcage --json": partial(bench.timed, *evaluate("--json", "1 + 1")),
         "runcage, pandas": partial(bench.timed, *evaluate(CODE)),
         "crun": partial(bench.timed, *crun.argv("exec", idle.id, "/bin/true"))},
        [Target(WALL, "crun", 0.25)], rounds=100)
    pools.runcage("pool", "claim", small, "crowded")
    pools.runcage("session", "eval", "crowded", CROWD)
    wait_until(pools.are_full)
    bench.compare(
        "`session eval --json` beside 40,000 files, and beside none",
        {"40,000": partial(bench.timed, *pools.runcage.argv("session", "eval", "crowded",
                                                            "--json", "1 + 1")),
         "none": partial(bench.timed, *evaluate("--json", "1 + 1"))},
        [Target(WALL, "none", 1.25, subject="40,000")], rounds=100)

    bench.report(f"{STREAMING_CLAIMS} claims and closes from a pool of 5, refills included",
                 {"runcage": [pools.sustained_rate(small)]})

    large = pools.create(50)
    bench.compare("A claim from a pool of 50, and from a pool of 5",
                  {"50": partial(pools.claim, large), "5": partial(pools.claim, small)},
                  [Target(WALL, "5", 1.2, subject="50")], rounds=30)
    bench.report("The memory of an idle member", {"runcage": pools.memory_of_members(large)})
