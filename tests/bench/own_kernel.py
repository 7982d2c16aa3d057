"""What is measured alike in the tiers with a kernel of their own."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

from harness.runtime import Container

from .figures import WALL, Sample, Target
from .footprint import pss_mib
from .pools import CODE, PRELOAD, Pools
from .session import Bench

PSS = "PSS MiB"
OTHERS = "processes beside the init"


def put_on_path(bench: Bench, program: Path) -> None:
    bench.cleanup.enter_context(
        mock.patch.dict(os.environ, PATH=f"{program.parent}:{os.environ['PATH']}"))


def claims(bench: Bench, options: list[str], peer: str, cold: Callable[[], Sample],
           rounds: int) -> None:
    pools = Pools(bench, None, options)
    pool = pools.create(1)
    bench.compare(f"`pool claim` and a first `session eval`, beside {peer} of the same code",
                  {"runcage": partial(pools.timed_claim, pool, CODE), "cold": cold},
                  [Target(WALL, "cold", 1 / 30)], rounds=rounds)
    pools.delete(pool)


def hibernation(bench: Bench, options: list[str]) -> None:
    session = Container(bench.runcage, bench.unique("session"))
    bench.runcage("session", "open", session.id, *options, "--timeout", "5m", "--preload", PRELOAD,
                  timeout=600)
    processes = session.cgroup("memory") / "cgroup.procs"

    def footprint() -> Sample:
        pids = list(map(int, processes.read_text().split()))
        return {PSS: pss_mib(pids), OTHERS: len(pids) - 1}

    results: dict[str, list[Sample]] = {"awake": [], "hibernated": []}
    for _ in range(bench.rounds(5)):
        awake = footprint()
        pause = bench.timed(*bench.runcage.argv("pause", session.id))
        results["hibernated"].append({**footprint(), WALL: pause[WALL]})
        resume = bench.timed(*bench.runcage.argv("resume", session.id))
        results["awake"].append({**awake, WALL: resume[WALL]})
    bench.report("A session with pandas, and the time to get it into each state", results,
                 [Target(PSS, at_most=2, subject="hibernated"),
                  Target(OTHERS, at_most=0, subject="hibernated")], baseline="awake")
    bench.runcage("session", "close", session.id)
