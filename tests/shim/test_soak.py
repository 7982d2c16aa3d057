"""Many containers leave nothing behind, on the host or in a shim that serves them all."""

import contextlib
import os
import resource
import shutil
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, execute, wait_until
from harness.runtime import unique
from harness.process import process_status
from harness.shim import CallFailed, Task, exec_request

IS_FULL = bool(os.environ.get("RUNCAGE_FULL_SOAK"))
IN_TURN, AT_ONCE = (5000, 500) if IS_FULL else (160, 64)
SIDE_BY_SIDE = 16
# glibc caches seven freed chunks of each size, and each pins a page. That would hide a leak in the
# short run, so only the full one has the cache.
ALLOCATOR, SLACK_KIB = ("", 768) if IS_FULL else ("glibc.malloc.tcache_count=0", 128)
Usage = namedtuple("Usage", "descriptors own_kib resident_kib")


def side_by_side(action, items):
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        return list(pool.map(action, items))


class Member:
    """A container in the shim of `holder`. As under containerd, it has a connection and FIFOs."""

    def __init__(self, holder, folder):
        self.id = unique("m")
        self.bundle = holder.clone_bundle(folder / self.id, "sh", "-c", f"echo {self.id}; read end")
        self.fifos = [self.bundle / name for name in ("input", "output", "errors")]
        self.holder = holder

    def call(self, method, *fields):
        return self.client.call(method, self.id, *fields)

    def start(self):
        self.client, self.ends = self.holder.connect(), []
        for fifo in self.fifos:
            os.mkfifo(fifo)
            self.ends.append(os.open(fifo, os.O_RDWR | os.O_NONBLOCK))
        self.call("Create", self.bundle, self.holder.root_mount, None, *self.fifos)
        self.call("Start")
        return self

    def use(self):
        self.client.call("Exec", *exec_request(self.id, "e", "true"))
        for method in "Start", "Wait", "Delete":
            self.call(method, "e")
        for method in "State", "Pids", "Stats":
            self.call(method)
        return self

    def end(self):
        os.write(self.ends[0], b"\n")
        assert 1 not in self.call("Wait"), "it has an exit status"
        assert os.read(self.ends[1], 100).decode() == f"{self.id}\n"
        for method in "Delete", "Shutdown":
            self.call(method)
        self.close()

    def close(self):
        self.client.close()
        for end in self.ends:
            os.close(end)
        shutil.rmtree(self.bundle)


class Pod:
    """One shim, kept alive by its first container."""

    def __init__(self, ctr, folder):
        id = unique("pod")
        # containerd will find this shim, and use it.
        execute(BUILD / "containerd-shim-runcage-v2", "-namespace", "default", "-id", id,
                "-address", ctr.address, "start", cwd=folder,
                env={"TTRPC_ADDRESS": f"{ctr.address}.ttrpc", "GLIBC_TUNABLES": ALLOCATOR})
        self.holder, self.folder = Task(ctr, "sleep infinity", id=id), folder
        self.shim = self.holder.shim_pid

    def member(self):
        return Member(self.holder, self.folder)

    def run(self, count):
        side_by_side(lambda _: self.member().start().use().end(), range(count))

    def is_at_rest(self):
        """Whether it waits for events with no time-out, which is poll()'s third argument."""
        words = Path(f"/proc/{self.shim}/syscall").read_text().split()
        # On arm64 the call is ppoll(), which takes a null pointer for that.
        return len(words) > 4 and (words[3].endswith("ffffffff") or words[0:4:3] == ["73", "0x0"])

    def measure(self):
        wait_until(self.is_at_rest, "the shim to rest")
        status = process_status(self.shim)
        return Usage(len(os.listdir(f"/proc/{self.shim}/fd")),
                     *(int(status[key].split()[0]) for key in ("RssAnon", "VmRSS")))

    def assert_back_at(self, before):
        """Events that containerd has yet to take hold memory for a while."""
        def is_back(now):
            return (now.descriptors <= before.descriptors
                    and now.own_kib <= before.own_kib + SLACK_KIB)

        with contextlib.suppress(AssertionError):
            wait_until(lambda: is_back(self.measure()))
        assert is_back(self.measure())


@pytest.fixture
def pod(ctr2, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield Pod(ctr2, tmp_path)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_one_shim_does_not_grow(pod):
    print("\nnew:", pod.measure())
    pod.run(SIDE_BY_SIDE)
    print(f"after {SIDE_BY_SIDE}:", before := pod.measure())

    pod.run(IN_TURN)
    pod.assert_back_at(before)
    print(f"after {IN_TURN} more:", pod.measure())

    members = side_by_side(lambda _: pod.member().start(), range(AT_ONCE))
    print(f"with {AT_ONCE} alive:", pod.measure())
    side_by_side(lambda member: member.use().end(), members)
    pod.assert_back_at(before)
    print("after those:", pod.measure())


def test_a_shim_near_its_limit_of_descriptors_refuses_more_and_serves_the_rest(pod):
    before = pod.measure()
    _, hard = resource.prlimit(pod.shim, resource.RLIMIT_NOFILE)
    resource.prlimit(pod.shim, resource.RLIMIT_NOFILE, (before.descriptors + 100, hard))
    members = []
    with pytest.raises(CallFailed, match="add a process to the shim: Too many open files"):
        for _ in range(100):
            members.append(pod.member())
            members[-1].start()
    members.pop().close()
    assert members
    for member in members:
        member.end()
    pod.run(1)
    pod.assert_back_at(before)


def test_nothing_is_left_of_200_containers_with_a_shim_each(ctr2):
    assert side_by_side(lambda n: ctr2.sh(f"echo {n}"), range(200)) == list(map(str, range(200)))
