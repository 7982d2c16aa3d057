"""Pools of Python with numpy and pandas, for the sections that measure them."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import is_alive, wait_until

from .figures import CPU, WALL, Sample
from .session import Bench

PRELOAD = "import numpy, pandas"
CODE = "pandas.Series(numpy.arange(100)).sum()"
ANSWER = "4950"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
CORES = len(os.sched_getaffinity(0))
FILLS_WITHIN_SECONDS = 900


def cold_run(bench: Bench) -> tuple[object, ...]:
    """A runtime's arguments, but for the id, to import the same and print CODE's value."""
    cold = bench.bundle().host_programs().args("python3", "-c", f"{PRELOAD}; print({CODE})")
    cold.process["env"] += [f"{name}={value}" for name, value in ONE_THREAD.items()]
    return "run", "--bundle", cold.save()


def on_all_cores(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Two callers to a core, so that none is idle while a command waits."""
    with ThreadPoolExecutor(2 * CORES) as callers:
        return list(callers.map(work, items))


def runs(program: str) -> bool:
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text() == f"{program}\n" and is_alive(name.parent.name):
                return True
    return False


class Pools:
    def __init__(self, bench: Bench, criu: Path | None, options: Sequence[str] = ()) -> None:
        self.bench, self.options = bench, options
        self.runcage = bench.runcage.with_options("--criu", criu) if criu else bench.runcage
        self.sizes: dict[str, int] = {}
        bench.cleanup.callback(self.delete_all)

    def create(self, size: int) -> str:
        pool = self.bench.unique("pool")
        self.runcage("pool", "create", pool, "--size", size, "--preload", PRELOAD, *self.options,
                     timeout=FILLS_WITHIN_SECONDS)
        self.sizes[pool] = size
        return pool

    def delete(self, pool: str) -> None:
        self.runcage("pool", "delete", pool, timeout=FILLS_WITHIN_SECONDS)
        del self.sizes[pool]

    def delete_all(self) -> None:
        for pool in list(self.sizes):
            self.delete(pool)

    def members(self, pool: str) -> list[Path]:
        return list((self.runcage.root / ".pools" / pool).glob("ready/*"))

    def wait_until_full(self) -> None:
        """Without asking runcage, which would start a refill of its own."""
        wait_until(lambda: all(len(self.members(pool)) == size for pool, size in self.sizes.items())
                   and not runs("runcage-refill"),
                   "full pools", FILLS_WITHIN_SECONDS)

    def empty(self, pool: str) -> None:
        """Behind the pool's back, so that nothing fills it before the next claim."""
        self.wait_until_full()
        for member in self.members(pool):
            self.runcage("--root", member.parent, "delete", "--force", member.name)
        assert not self.members(pool) and not runs("runcage-refill")

    def claim(self, pool: str) -> str:
        id = self.bench.unique("claimed")
        self.runcage("pool", "claim", pool, id)
        return id

    def value(self, id: str, code: str) -> str:
        return str(self.runcage("session", "eval", id, code).stdout).rstrip("\n")

    def close(self, id: str) -> None:
        self.runcage("session", "close", id)

    def timed_claim(self, pool: str, *code: str) -> Sample:
        """Leaves the pool full again, so that no refill runs during the next sample."""
        id = self.bench.unique("claimed")
        samples = [self.bench.timed(*self.runcage.argv("pool", "claim", pool, id), detaches=True)]
        samples += [self.bench.timed(*self.runcage.argv("session", "eval", id, cell))
                    for cell in code]
        self.close(id)
        self.wait_until_full()
        return {figure: sum(sample[figure] for sample in samples) for figure in (WALL, CPU)}
