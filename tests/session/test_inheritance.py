"""What a copy's Python does with the objects that it starts with, and with numpy's generator."""

import pytest

PRELOAD = """
import gc, weakref
from gc import collect
class Knot:
    def __init__(self):
        self.itself = self
knot, held = Knot(), [[] for _ in range(200_000)]
watch = weakref.ref(knot)

def private_kib():
    return sum(int(line.split()[1]) for line in open('/proc/self/smaps_rollup')
               if line.startswith('Private_Dirty'))

def await_full_collection():
    before, kept = gc.get_stats()[-1]['collections'], []
    while gc.get_stats()[-1]['collections'] == before:
        kept += [[] for _ in range(1000)]
"""
# Thresholds at which a full collection comes after a few objects, once there has been one.
OFTEN = "gc.set_threshold(10, 1, 1)"


@pytest.fixture
def pool(make_pool):
    return make_pool(1, "--preload", PRELOAD)


def test_a_collection_of_pythons_own_leaves_shared_pages_alone(pool):
    copy = pool.claim()
    grown = "before = private_kib(); {}; private_kib() - before"
    copy.value("await_full_collection()")
    # The lists alone take 12 MiB, which a collection that is asked for does visit.
    assert int(copy.value(grown.format("collect()"))) > 10 << 10


def test_a_copy_collects_what_it_inherited_when_asked(pool):
    assert pool.claim().value("del knot; collect(); watch()") is None
    for question in ("gc.get_referrers(held[0]) == [held]", "gc.get_freeze_count() < 1000",
                     "any(each is knot for each in gc.get_objects())"):
        assert pool.claim().value(question) == "True"


def test_a_copy_collects_what_it_inherited_in_the_end(pool):
    copy = pool.claim()
    copy.value(f"del knot; {OFTEN}")
    copy.value("for _ in range(4): await_full_collection()")
    copy = copy.fork()
    copy.value("for _ in range(4): await_full_collection()")
    assert copy.value("await_full_collection(); watch()") is None


def test_what_the_workload_has_frozen_stays_so(make_pool):
    copy = make_pool(1, "--preload", f"{PRELOAD}\ngc.freeze()").claim()
    assert copy.value("del knot; collect(); watch() is None") == "False"
    assert copy.value("gc.unfreeze(); collect(); watch()") is None


def test_the_garbage_of_a_preload_is_not_in_the_dump(make_pool):
    def image_bytes(preload):
        pool = make_pool(1, "--preload", preload)
        return sum(file.stat().st_size for file in (pool.folder / "image").iterdir())
    # Small enough to come from malloc's heap, and below one that stays.
    litter = "knot = [b'x' * (n + 4000) for n in range(3000)]; knot.append(knot); last = knot[-2]"
    assert image_bytes(f"{litter}; del knot") < image_bytes("pass") + (2 << 20)


@pytest.mark.parametrize("algorithm", ["MT19937", "PCG64"])
def test_numpy_is_reseeded_whatever_its_state(make_pool, algorithm):
    # The first of two normal draws leaves the second waiting.
    pool = make_pool(1, "--preload", "from numpy import random\n"
                     f"random.set_bit_generator(random.{algorithm}(1)); random.normal()")
    draws = [eval(pool.claim().value("float(random.normal()), float(random.random())"))
             for _ in range(2)]
    assert all(one != other for one, other in zip(*draws))
