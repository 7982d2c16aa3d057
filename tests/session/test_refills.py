"""How a pool is filled: side by side, never past its size, and out of the way of claims."""

import contextlib
import fcntl
import json
import os
import signal
from pathlib import Path

import pytest

from faults.injection import Injector
from harness import is_alive, is_cgroup2, wait_until
from harness.runtime import cgroup_of, unique

WORKERS = min(max(len(os.sched_getaffinity(0)), 2), 32)
# A member is reseeded while it is on the warming shelf, and its host name is its id.
WAIT_AT_GATE = """
import os, random, time
def wait():
    open('arrived', 'w').close()
    while not {'all', os.uname().nodename} & set(os.listdir('/opt/gate')):
        time.sleep(0.01)
random.seed = wait"""


class Gate:
    """Holds each member of a pool just before it is finished."""

    def __init__(self, runtime, folder):
        self.runtime, self.folder = runtime, folder
        folder.mkdir()
        self.options = "--mount", f"{folder}:/opt/gate", "--preload", WAIT_AT_GATE

    def open(self, id="all"):
        (self.folder / id).touch()

    def close(self):
        (self.folder / "all").unlink()

    def held(self):
        """The pid of each one's init, by its id."""
        held = {}
        for record in self.runtime.root.glob(".pools/*/warming/*/state.json"):
            with contextlib.suppress(OSError, KeyError):
                pid = json.loads(record.read_text())["init"]["pid"]
                if Path(f"/proc/{pid}/root/workspace/arrived").exists():
                    held[record.parent.name] = pid
        return held

    def wait_for(self, count):
        return wait_until(lambda: len(held := self.held()) == count and held, f"{count} to arrive")


@pytest.fixture
def gate(runtime, tidy, tmp_path):
    gate = Gate(runtime, tmp_path / "gate")
    yield gate
    gate.open()


def wait_for_refills(runtime):
    wait_until(lambda: "runcage-refill" not in runtime.snapshot.added_processes(), "no refill")


def weight_of(pid):
    file = "cpu.weight" if is_cgroup2() else "cpu.shares"
    return int((cgroup_of(pid, "cpu") / file).read_text())


def test_create_restores_side_by_side(runtime, gate):
    create = runtime.spawn("pool", "create", "wide", "--size", 2, *gate.options)
    gate.wait_for(2)
    gate.open()
    assert (create.communicate(timeout=60)[1], create.returncode) == ("", 0)
    assert len(list(runtime.root.glob(".pools/wide/*/wide-*"))) == 2


def test_a_refill_restores_side_by_side_and_a_claim_goes_past_it(make_pool, runtime, gate):
    gate.open()
    pool = make_pool(3, *gate.options)
    usual = weight_of(pool.members()[0])
    gate.close()
    for _ in range(3):
        pool.claim()
    refilled = gate.wait_for(min(WORKERS, 3))
    assert all(weight_of(pid) < usual for pid in refilled.values())

    # What a killed maker has left makes a sweep want the pool's lock for itself.
    (pool.folder / "warming/half-made").mkdir()
    claim = runtime.spawn("pool", "claim", pool.name, "own")
    held = gate.wait_for(len(refilled) + 1)
    own, = held.keys() - refilled.keys()
    assert weight_of(held[own]) == usual
    gate.open(own)
    assert claim.wait(60) == 0 and gate.held() == refilled

    gate.open()
    wait_for_refills(runtime)
    assert len(pool.members()) == 3 and not list(pool.folder.glob("warming/*"))


def test_a_refilled_member_and_its_copies_have_the_usual_priority(make_pool, runtime):
    pool = make_pool(1, "--preload", "import os")
    first = pool.claim()
    wait_for_refills(runtime)
    refilled = pool.claim()

    def priority(session):
        folder = runtime.root / session.id
        home, = (lease for lease in json.loads((folder / "state.json").read_text())["leases"]
                 if "/homes/" in lease)
        saved = json.loads(Path(home, "saved-session.json").read_text())
        configs = json.loads((folder / "config.json").read_text()), saved["blueprint"]["config"]
        return (weight_of(session.pid), [config["linux"]["resources"] for config in configs],
                session.value("os.nice(0), os.sched_getscheduler(0)"))
    assert priority(refilled) == priority(refilled.fork()) == priority(first)


def test_a_burst_never_overfills_a_pool(make_pool, runtime):
    pool = make_pool(3)
    claims = [runtime.spawn("pool", "claim", pool.name, unique("c")) for _ in range(5)]
    statuses = [runtime.spawn("pool", "status", pool.name) for _ in range(3)]
    assert [command.wait(120) for command in claims + statuses] == [0] * 8
    wait_for_refills(runtime)
    assert len(pool.members()) == 3


def test_a_killed_worker_costs_the_pool_no_other_member(make_pool, runtime, gate):
    gate.open()
    pool = make_pool(2, *gate.options)
    gate.close()
    pool.claim()
    kept, = pool.members()
    id, = gate.wait_for(1)
    record = json.loads((pool.folder / "warming" / id / "state.json").read_text())
    os.kill(record["creator"]["pid"], signal.SIGKILL)
    gate.open()
    wait_for_refills(runtime)
    assert kept in pool.members() and pool.status() == {"name": pool.name, "size": 2, "ready": 2}
    assert not is_alive(record["init"]["pid"])


def test_a_refill_waits_for_the_one_that_fills(make_pool, runtime):
    """The test holds the lock as a refill of an earlier release would."""
    pool = make_pool(2)
    with (pool.folder / "filling.lock").open() as filling:
        fcntl.flock(filling, fcntl.LOCK_EX)
        pool.claim()
        pool.claim()
        blocked = f":{os.fstat(filling.fileno()).st_ino} "
        wait_until(lambda: any("->" in line and blocked in line for line in open("/proc/locks")))
        assert not pool.members()
    wait_for_refills(runtime)
    assert len(pool.members()) == 2


def test_a_claim_and_its_refill_do_no_more_in_a_larger_pool(make_pool, runtime):
    """Each look at a member opens a pidfd. The claim is process 1, and the refill 1.1."""
    def looks(size):
        pool = make_pool(size)
        injector = Injector(runtime, "pool", "claim", pool.name, unique("c"), until="all")
        steps = [step for step, _ in injector.trace() if step.process in ("1", "1.1")]
        assert len(pool.members()) == size
        return sum(step.call == "pidfd_open" for step in steps)
    assert 0 < looks(12) <= looks(3) + 4


def test_a_dead_member_that_no_claim_meets_is_replaced(make_pool, runtime):
    pool = make_pool(5)
    # A claim takes the first that is listed.
    last = list(os.scandir(pool.folder / "ready"))[-1]
    dead = json.loads(Path(last, "state.json").read_text())["init"]["pid"]
    os.kill(dead, signal.SIGKILL)

    def claim_and_look():
        pool.claim().delete()
        wait_for_refills(runtime)
        return not Path(last).exists()
    assert any(claim_and_look() for _ in range(3))
    assert len(pool.members()) == 5
