"""Warm pools and sessions, for Python with numpy and pandas"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from bench import WALL, Bench, Sample, Target
from bench.pools import ANSWER, CODE, CORES, ONE_THREAD, PRELOAD, Pools, cold_run, on_all_cores
from harness import tool

CROWD = "for n in range(40_000): open(str(n), 'w').write('x')"
RATE = "a second"
# For each line of input: how many milliseconds the code takes in a fork of a warm Python.
FORKING_PYTHON = f"""
import os, sys, time
{PRELOAD}
for _ in sys.stdin:
    if os.fork() == 0:
        started = time.perf_counter()
        repr(eval({CODE!r}))
        print((time.perf_counter() - started) * 1000, flush=True)
        os._exit(0)
    os.wait()
"""


def floor(bench: Bench) -> Callable[[], Sample]:
    """Two commands that do nothing, and the code in memory that is copied as it is written."""
    python = bench.cleanup.enter_context(subprocess.Popen(
        [sys.executable, "-c", FORKING_PYTHON], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        bufsize=0, env={**os.environ, **ONE_THREAD}))

    def sample() -> Sample:
        assert python.stdin and python.stdout
        commands = bench.timed("/bin/true")[WALL] + bench.timed("/bin/true")[WALL]
        python.stdin.write(b"\n")
        return {WALL: commands + float(python.stdout.readline())}
    return sample


def first_calls(bench: Bench, pools: Pools, small: str, cold: Callable[[], Sample]) -> None:
    def from_empty(pool: str) -> Sample:
        pools.empty(pool)
        return pools.timed_claim(pool, CODE)

    # Copies share memory with those that are still open, as they are after a burst.
    in_use, unused = pools.create(1), pools.create(1)
    lasting = pools.claim(in_use)
    pools.wait_until_full()
    bench.compare(
        "`pool claim` and a first `session eval`, beside a cold `crun run` of the same code",
        {"full pool": partial(pools.timed_claim, small, CODE),
         "empty pool": partial(from_empty, in_use),
         "empty, no copy open": partial(from_empty, unused),
         "floor": floor(bench),
         "crun": cold},
        [Target(WALL, "crun", 0.01, subject="full pool"),
         Target(WALL, "crun", 0.1, subject="empty pool")], rounds=30)
    pools.close(lasting)
    pools.delete(in_use)
    pools.delete(unused)


def sustained(bench: Bench, pools: Pools, small: str, run_cold: Callable[[], str]) -> None:
    def use_member() -> str:
        id = pools.claim(small)
        answer = pools.value(id, f"print({CODE})")
        pools.close(id)
        return answer

    def claim_and_close() -> None:
        pools.close(pools.claim(small))

    def rate(work: Callable[[], str | None], count: int) -> Sample:
        """Until the pool is as full as it was, so that the members it began with do not count."""
        started = time.monotonic()
        answers = on_all_cores(lambda _: work(), range(count))
        pools.wait_until_full()
        assert all(answer is None or answer.strip() == ANSWER for answer in answers), answers
        return {RATE: count / (time.monotonic() - started)}

    bench.compare(
        "Claim and close from a pool of 5, refills included, beside cold runs; on all cores",
        {"runcage": partial(rate, claim_and_close, 40 * CORES),
         "with an eval": partial(rate, use_member, 40 * CORES),
         "crun": partial(rate, run_cold, 4 * CORES)},
        [Target(RATE, "crun", at_least=10)], rounds=5)


def later_calls(bench: Bench, pools: Pools, small: str) -> None:
    crun = bench.runcage.using(tool("crun"))
    idle = crun.start(bench.bundle().args("sleep", "infinity"))
    evaluate = partial(pools.runcage.argv, "session", "eval", pools.claim(small))
    pools.wait_until_full()
    bench.compare(
        "A later `session eval` of 1 + 1, beside `crun exec` of /bin/true",
        {"runcage": partial(bench.timed, *evaluate("1 + 1")),
         "runcage --json": partial(bench.timed, *evaluate("--json", "1 + 1")),
         "runcage, pandas": partial(bench.timed, *evaluate(CODE)),
         "crun": partial(bench.timed, *crun.argv("exec", idle.id, "/bin/true"))},
        [Target(WALL, "crun", 0.25)], rounds=100)
    crowded = pools.claim(small)
    pools.value(crowded, CROWD)
    pools.wait_until_full()
    bench.compare(
        "`session eval --json` beside 40,000 files, and beside none",
        {"40,000": partial(bench.timed, *pools.runcage.argv("session", "eval", crowded,
                                                            "--json", "1 + 1")),
         "none": partial(bench.timed, *evaluate("--json", "1 + 1"))},
        [Target(WALL, "none", 1.25, subject="40,000")], rounds=100)


def run(bench: Bench) -> None:
    pools, crun = Pools(bench, tool("criu")), bench.runcage.using(tool("crun"))
    small, run_cold = pools.create(5), cold_run(bench)

    first_calls(bench, pools, small, lambda: bench.timed(*crun.argv(*run_cold, bench.unique("c"))))
    sustained(bench, pools, small, lambda: str(crun(*run_cold, bench.unique("c")).stdout))
    later_calls(bench, pools, small)
    large = pools.create(50)
    bench.compare("A claim from a pool of 50, and from a pool of 5",
                  {"50": partial(pools.timed_claim, large), "5": partial(pools.timed_claim, small)},
                  [Target(WALL, "5", 1.2, subject="50")], rounds=30)
