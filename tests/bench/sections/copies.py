"""The memory of a pool's members and of forks, and the time to fork and to wake"""

import os
from functools import partial

from bench import WALL, Bench, Sample, Target, memory
from bench.figures import Results
from bench.memory import HOST
from bench.pools import PRELOAD, Pools, on_all_cores, runs
from harness import tool, wait_until

GROUPBY = ("frame = pandas.DataFrame({'key': numpy.arange(1000) % 10, 'n': numpy.arange(1000)})\n"
           "int(frame.groupby('key').n.sum()[3])")
GROUP_SUM = str(sum(range(3, 1000, 10)))
# Random, so that no two pages are alike and none is empty.
BALLAST = "ballast = numpy.random.default_rng(1).random((512 << 20) // 8)"
PROBE = "float(ballast[::4099].sum())"
FORKS = 16


def member_memory(bench: Bench, pools: Pools) -> None:
    """All that the pool costs, divided by its size. Fewer than 8 rounds also make it smaller."""
    size = 25 * bench.rounds(8)
    results: Results = {"idle": [], "after a groupby": []}
    for _ in range(bench.rounds(3)):
        before = memory.settled()
        pool = pools.create(size)
        results["idle"].append(memory.growth(before, size))
        claimed = on_all_cores(pools.claim, [pool] * size)
        # Or the members that replace them would count too.
        pools.delete(pool)
        assert set(on_all_cores(lambda id: pools.value(id, GROUPBY), claimed)) == {GROUP_SUM}
        results["after a groupby"].append(memory.growth(before, size))
        on_all_cores(pools.close, claimed)
    bench.report(f"What the host loses for each member of a pool of {size}", results,
                 [Target(HOST, at_most=5, subject="idle"),
                  Target(HOST, at_most=12, subject="after a groupby")], baseline="idle")


def open_session(pools: Pools, *cells: str) -> str:
    id = pools.bench.unique("session")
    pools.runcage("session", "open", id, "--memory", "1G", "--preload", PRELOAD)
    for cell in cells:
        pools.value(id, cell)
    return id


def fork_memory(bench: Bench, pools: Pools) -> None:
    samples = []
    for _ in range(bench.rounds(3)):
        original = open_session(pools, BALLAST)
        expected = pools.value(original, PROBE)
        forks = [bench.unique("fork") for _ in range(FORKS)]
        before = memory.settled()
        timed = bench.timed(*pools.runcage.argv("session", "fork", original, *forks),
                            detaches=True, timeout=600)
        # First, so that memory which comes only when it is read is counted too.
        assert {pools.value(id, f"ballast.sum(); {PROBE}") for id in forks} == {expected}
        samples.append({**memory.growth(before), WALL: timed[WALL]})
        on_all_cores(pools.close, [original, *forks])
    bench.report(f"{FORKS} forks of a session with 512 MiB, once each has read all of it",
                 {"runcage": samples}, [Target(HOST, at_most=640)])


def fork_time(bench: Bench, pools: Pools) -> None:
    last_forks: dict[str, str] = {}

    def fork(original: str, keeps: bool = True) -> Sample:
        id = bench.unique("fork")
        sample = bench.timed(*pools.runcage.argv("session", "fork", original, id), detaches=True)
        if original in last_forks:
            pools.close(last_forks.pop(original))
        if keeps:
            last_forks[original] = id
        else:
            pools.close(id)
        return {WALL: sample[WALL]}

    large, alone, empty = (open_session(pools, cell) for cell in (BALLAST, BALLAST, "1"))
    bench.compare("A fork of a session that is unchanged since its last fork",
                  {"512 MiB": partial(fork, large),
                   "512 MiB, last fork closed": partial(fork, alone, keeps=False),
                   "empty": partial(fork, empty)},
                  [Target(WALL, "empty", 2, subject="512 MiB")], rounds=15)
    on_all_cores(pools.close, [large, alone, empty, *last_forks.values()])


def wake_time(bench: Bench, pools: Pools) -> None:
    def wake(id: str) -> Sample:
        pools.runcage("pause", "--hibernate", id)
        sample = bench.timed(*pools.runcage.argv("session", "eval", id, "1"), detaches=True)
        wait_until(lambda: not runs("runcage-pager"))
        os.sync()
        return {WALL: sample[WALL]}

    large, empty = open_session(pools, BALLAST), open_session(pools)
    expected = pools.value(large, PROBE)
    bench.compare("The first `session eval` of 1 in a hibernated session",
                  {"512 MiB": partial(wake, large), "empty": partial(wake, empty)},
                  [Target(WALL, "empty", 2, subject="512 MiB")], rounds=10)
    assert pools.value(large, PROBE) == expected


def run(bench: Bench) -> None:
    pools = Pools(bench, tool("criu"))
    for measure in member_memory, fork_memory, fork_time, wake_time:
        measure(bench, pools)
