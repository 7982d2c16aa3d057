"""What copies share, and the zygote that holds it."""

import os
import re
from pathlib import Path

import pytest

from copies.origins import ORIGINS, ask, opened, options_for, shared_kib
from harness import execute, probe, wait_until
from harness.checkpoint import kill_and_wait
from harness.process import child_named, is_alive, process_status

MIB = 1 << 20
BALLAST = "deeds.add_ballast(32)"
PAGES = (32 * MIB) // os.sysconf("SC_PAGESIZE")


def frames(session):
    """The physical page behind each page of the ballast."""
    first = ask(session, "deeds.ballast.address") // os.sysconf("SC_PAGESIZE")
    with open(child_named(session.pid, "python3") / "pagemap", "rb", buffering=0) as pagemap:
        entries = memoryview(os.pread(pagemap.fileno(), 8 * PAGES, 8 * first)).cast("Q")
    assert all(entry >> 63 for entry in entries)
    return [entry & ((1 << 55) - 1) for entry in entries]


def unshared(one, other):
    return [page for page, pair in enumerate(zip(frames(one), frames(other))) if len(set(pair)) > 1]


def mappings(session):
    """Its addresses and their protection, wherever one mapping ends and the next begins."""
    spans = []
    for line in (child_named(session.pid, "python3") / "maps").read_text().splitlines():
        start, end, protection = re.split("[- ]", line, maxsplit=2)
        if spans and spans[-1][1:] == [start, protection[:4]]:
            start = spans.pop()[0]
        spans.append([start, end, protection[:4]])
    return spans


def zygote_of(copy):
    pid = int(process_status(copy.pid)["PPid"])
    assert Path(f"/proc/{pid}/cmdline").read_bytes().rstrip(b"\0") == b"runcage-zygote"
    return pid


@pytest.mark.parametrize("kind", ORIGINS)
def test_copies_share_each_page_until_it_is_written(kind, runtime, validator, tidy):
    origin = ORIGINS[kind](runtime, validator, *options_for(BALLAST))
    first, second = origin.copies(2)
    assert unshared(first, second) == []
    ask(first, "deeds.ballast.write(5, 8)")
    assert unshared(first, second) == [5, 6, 7]

    # The zygote is in no copy's reach or budget, and nothing depends on it.
    zygote = zygote_of(first)
    own = set(Path(f"/proc/{first.pid}/cgroup").read_text().split())
    assert not own & set(Path(f"/proc/{zygote}/cgroup").read_text().split())
    if kind == "pool":
        # Or a refill that this zygote has begun could be the last to be claimed.
        origin.pool.wait_until_full()
    kill_and_wait(zygote)
    for copy in first, second, *origin.copies(2):
        ask(copy, "deeds.ballast.check()")
    assert zygote_of(copy) != zygote
    assert len(os.listdir("/run/runcage-zygotes")) == 1
    origin.remove()


def test_forks_share_with_earlier_forks_what_has_not_changed(runtime, validator, tidy):
    session = opened(runtime, validator, *options_for(BALLAST))
    first = session.fork()
    # The heap grows, and has a gap, or the fork might have to extend it as it reseeds.
    ask(session, "deeds.ballast.write(9, 11); more = [bytes(1000) for _ in range(6000)]\n"
                 "del more[:1000]")
    second = session.fork()
    assert mappings(second) == mappings(session)
    assert unshared(first, second) == [9, 10]
    for each in first, second:
        ask(each, "deeds.ballast.check()")

    zygote = zygote_of(first)
    for each in first, second:
        each.call("close")
    assert zygote_of(third := session.fork()) == zygote
    for each in session, third:
        assert is_alive(zygote)
        each.call("close")
    wait_until(lambda: not is_alive(zygote), "the zygote to end", timeout=5)


def test_the_only_fork_of_a_closed_session_pays_for_what_it_writes(runtime, validator, tidy):
    session = opened(runtime, validator, *options_for(BALLAST), "--memory", "64M")
    copy = session.fork()
    session.call("close")
    assert ask(copy, "new = b'.' * (40 << 20); deeds.ballast.check(0, 1); len(new)") == 40 * MIB
    assert copy.eval("deeds.ballast.write()")["status"] == "oom"


def test_a_zygote_ends_with_its_last_copy(runtime, validator, tidy):
    origin = ORIGINS["snapshot"](runtime, validator, *options_for(BALLAST))
    first, second = origin.copies(2)
    zygote = zygote_of(first)
    first.call("close")
    third, = origin.copies(1)
    assert zygote_of(third) == zygote
    second.call("close")
    third("pause", "--hibernate")
    wait_until(lambda: not is_alive(zygote), "the zygote to end")
    origin.remove()


def test_reservations_that_add_up_to_more_than_the_host_has(runtime, validator, tidy):
    pages = os.sysconf("SC_PHYS_PAGES") * 2 // 5
    session = opened(runtime, validator, *options_for(f"""
from deeds.memory import *
starts = [libc.mmap(reserve({pages}), {pages} * PAGE, WRITE, PRIVATE | MAP_FIXED, -1, 0)
          for _ in range(3)]
areas = [Area(16, at=start) for start in starts]"""))
    assert session.call("fork", "copy").stderr == ""
    ask(session.named("copy"), "all_of(*areas)()")


AWKWARD = """
from deeds.memory import *
locked, wiped, guarded = Area(12), Area(12), Area(64)
assert libc.mlock(ctypes.c_void_p(locked.address), 12 * PAGE) == 0
wiped.advise(MADV_WIPEONFORK)
MAP_NORESERVE = 0x4000
vast = Area(256, at=libc.mmap(None, 9 << 40, WRITE, PRIVATE | MAP_NORESERVE, -1, 0))
guarded.discard(32)
guarded.protect(NONE, 32)
"""


@pytest.mark.parametrize("kind", ["fork", "snapshot"])
def test_what_cannot_be_shared_is_copied_and_the_rest_shared(kind, runtime, validator, tidy):
    origin = ORIGINS[kind](runtime, validator, *options_for(BALLAST + AWKWARD))
    (one,), (two,) = origin.copies(1), origin.copies(1)
    assert unshared(one, two) == []
    status = ask(one, "all_of(locked, wiped, vast)(); open('/proc/self/status').read()")
    assert int(re.search(r"VmLck:\s+(\d+)", status)[1]) > 0
    # What has become one mapping again can grow as one.
    ask(one, "guarded.protect(WRITE); guarded.remap(128, MREMAP_MAYMOVE); guarded.check()")
    origin.remove()


def test_a_copy_that_is_forked_goes_on_sharing(runtime, validator, tidy):
    first, second = ORIGINS["fork"](runtime, validator, *options_for(BALLAST)).copies(2)
    ask(first, "deeds.ballast.write(3, 4)")
    ask(first.fork(), "deeds.ballast.check()")
    assert unshared(first, second) == [3]


def test_a_snapshot_keeps_its_processes_if_criu_does_not_take_the_regions(runtime, validator, tidy,
                                                                          criu, tmp_path):
    (source := tmp_path / "deaf.c").write_text("""
        #include <sys/syscall.h>
        #include <unistd.h>
        long mmap64(long a, long b, long c, long d, long e, long f)
        { return syscall(SYS_mmap, a, b, c, d, e, f); }""")
    execute("cc", "-shared", "-fPIC", "-o", tmp_path / "deaf.so", source)
    (deaf := tmp_path / "criu").write_text(
        f'#!/bin/sh\nLD_PRELOAD={tmp_path}/deaf.so:$LD_PRELOAD exec {criu} "$@"\n')
    deaf.chmod(0o755)
    origin = ORIGINS["snapshot"](runtime, validator, *options_for(BALLAST))
    opening = runtime("--criu", deaf, "session", "open", "copy", "--snapshot", origin.name)
    assert "shares no memory" in opening.stderr
    ask(origin.original.named("copy"), "deeds.ballast.check()")
    origin.remove()


def test_members_of_a_bundle_share_unless_criu_cannot_be_a_zygote(make_pool, runtime, bundle, criu,
                                                                  tmp_path):
    def shared_by_members(pool):
        return [shared_kib(Path(f"/proc/{pid}")) for pid in pool.members()]

    options = "--bundle", bundle.install(probe("memory_rules")).args(
        "memory_rules", "/tmp/ready").save(), "--ready", "/tmp/ready"
    sharing = shared_by_members(make_pool(2, *options))

    (plain := tmp_path / "criu").write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec {criu} "$@"\n')
    plain.chmod(0o755)
    unable = runtime.with_options("--criu", plain)
    copying = shared_by_members(make_pool(2, *options, using=unable))
    assert len(sharing) == len(copying) == 2 and min(sharing) > max(copying) + 256


@pytest.mark.criu41
def test_the_oldest_criu_shares_and_wakes_lazily_on_cgroup2(runtime, validator, tidy):
    session = opened(runtime, validator, "--timeout", "5m", "--preload",
                     "import zlib; data = bytearray(range(256)) * (66 << 12)")
    checksum = ask(session, "zlib.adler32(data)")
    assert session.call("fork", "copy").stderr == ""
    copy = session.named("copy")
    assert shared_kib(child_named(copy.pid, "python3")) > 66 << 10

    copy("pause", "--hibernate")
    copy("resume")
    assert (runtime.root / copy.id / "paging").exists()
    assert ask(copy, "zlib.adler32(data)") == checksum
