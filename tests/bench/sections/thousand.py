"""A pool of 1,000 Pythons with numpy and pandas, each of which is claimed and has to answer"""

import time
from functools import partial

from bench import WALL, Bench, Target, memory
from bench.memory import HOST
from bench.pools import Pools, on_all_cores
from harness import tool

ANSWERED = "answered"
FILL = "ms to fill"


def run(bench: Bench) -> None:
    """Fewer than 10 rounds make the pool smaller."""
    pools, size = Pools(bench, tool("criu")), 100 * bench.rounds(10)
    before, started = memory.settled(), time.monotonic()
    large = pools.create(size)
    each = {FILL: (time.monotonic() - started) * 1000 / size, **memory.growth(before, size)}
    bench.report(f"Each member of a pool of {size}", {"runcage": [each]},
                 [Target(HOST, at_most=5)])

    small = pools.create(5)
    bench.compare(f"A claim from a pool of {size}, and from a pool of 5",
                  {str(size): partial(pools.timed_claim, large),
                   "5": partial(pools.timed_claim, small)},
                  [Target(WALL, "5", 1.2, subject=str(size))], rounds=30)

    claimed = on_all_cores(pools.claim, [large] * size)
    pools.delete(large)

    def answers(number: int) -> bool:
        code = f"int(pandas.Series(numpy.arange({number} + 1)).sum())"
        return pools.value(claimed[number], code) == str(number * (number + 1) // 2)

    bench.report(f"{size} claimed sessions, all open at once",
                 {"runcage": [{ANSWERED: sum(on_all_cores(answers, range(size)))}]},
                 [Target(ANSWERED, at_least=size)])
    on_all_cores(pools.close, claimed)
