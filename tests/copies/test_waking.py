"""A large session runs before its memory is back, and never with a part of it lost."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

import pytest

from copies.origins import ask, complaints, opened, options_for, shared_kib
from harness import wait_until
from harness.checkpoint import kill_and_wait
from harness.leftovers import Snapshot
from harness.process import child_named, is_alive, process_status

PREPARE = """
deeds.prepare("mappings")
deeds.prepare("allocators")
deeds.add_ballast(80)
"""
# As any program but the interpreter forks. Then a new MADV_WIPEONFORK does not hold.
NEVER_WAIT = """
import sys
sys.modules["_runcage.copies"].PAGER_WITHIN_SECONDS *= 0
del deeds.prepared["mappings"]["wipeonfork_and_dontfork_hold"]
"""
PIDFD_GETFD = 438


def resident_mib(session):
    status = process_status(child_named(session.pid, "python3").name)
    return int(status["RssAnon"].split()[0]) >> 10


class Woken:
    """The pager fills only what is touched until its socket is closed, so this keeps a copy."""

    def __init__(self, session, folder, criu):
        told, go = folder / "told", folder / "go"
        (wrapper := folder / "criu").write_text(f"""#!/bin/sh
            echo $$ $RUNCAGE_PAGER >{told}.new && mv {told}.new {told}
            until [ -e {go} ]; do sleep 0.01; done
            exec {criu} "$@"\n""")
        wrapper.chmod(0o755)
        session("pause", "--hibernate")
        before = Snapshot()
        resume = session.runtime.with_options("--criu", wrapper).spawn("resume", session.id)
        wait_until(told.exists)
        pid, number = map(int, told.read_text().split())
        with open(os.pidfd_open(pid)) as pidfd:
            self.socket = open(ctypes.CDLL(None).syscall(PIDFD_GETFD, pidfd.fileno(), number, 0))
        go.touch()
        assert resume.wait() == 0, resume.stderr.read()
        self.pager = before.added_processes()["runcage-pager"]
        self.status = process_status(self.pager)
        self.guard = int(self.status["PPid"])

    def let_it_finish(self):
        self.socket.close()
        wait_until(lambda: not is_alive(self.pager), "the pager to end")


@pytest.fixture
def large(runtime, validator, tidy):
    return opened(runtime, validator, *options_for(PREPARE))


@pytest.fixture
def woken(large, tmp_path, criu):
    with contextlib.closing((woken := Woken(large, tmp_path, criu)).socket):
        yield woken


def test_a_call_gets_what_it_touches_and_the_rest_follows(large, woken):
    assert woken.status["Uid"].split()[0] == "65534"
    assert (woken.status["CapPrm"], woken.status["Seccomp"]) == ("0000000000000000", "2")
    ask(large, "deeds.ballast.check(100, 102)")
    assert resident_mib(large) < 40

    # Each change of a mapping, and each fork, comes before its pages.
    ask(large, NEVER_WAIT + "deeds.act(1)")
    assert is_alive(woken.pager)
    woken.let_it_finish()
    assert resident_mib(large) > 80
    assert not complaints(ask(large, "deeds.check()"))


def test_a_dump_and_a_fork_of_the_interpreter_wait_for_the_rest(large, woken, runtime):
    call = large.spawn("eval", """
import os, time
open("forking", "w").close()
if (child := os.fork()) == 0:
    time.sleep(60)
child""")
    wait_until(Path(f"/proc/{large.pid}/root/workspace/forking").exists)
    fork = large.spawn("fork", "copy")
    woken.let_it_finish()
    assert (call.wait(), fork.wait()) == (0, 0), call.stderr.read() + fork.stderr.read()
    child = child_named(int(child_named(large.pid, "python3").name), "python3")
    assert shared_kib(child) > 80000
    ask(large.named("copy"), "deeds.ballast.check()")


def test_it_hibernates_whole_straight_after_waking(large, woken, criu):
    pause = large.runtime.with_options("--criu", criu).spawn("pause", "--hibernate", large.id)
    wait_until(lambda: any(link.resolve().name == "paging"
                           for link in Path(f"/proc/{pause.pid}/fd").iterdir()), "it to wait")
    woken.let_it_finish()
    assert pause.wait() == 0, pause.stderr.read()
    ask(large, "deeds.ballast.check()")


def test_it_is_killed_with_its_pager(large, woken):
    init = large.pid
    os.kill(woken.pager, signal.SIGKILL)
    wait_until(lambda: not is_alive(init) and not is_alive(woken.guard), "the session's end")
    assert "its pager ended before all its memory was back" in large.fails("eval", "1")


def test_it_wakes_without_a_pager_if_criu_cannot_have_one(large, tmp_path, criu):
    (wrapper := tmp_path / "criu").write_text(f"""#!/bin/sh
        echo "${{RUNCAGE_PAGER:+lazy}}" >>{tmp_path}/tries
        unset RUNCAGE_MEMORY_TABLE
        exec {criu} "$@"\n""")
    wrapper.chmod(0o755)
    large("pause", "--hibernate")
    large.runtime("--criu", wrapper, "resume", large.id)
    assert (tmp_path / "tries").read_text() == "lazy\n\n"
    ask(large, "deeds.ballast.check()")


def test_no_call_runs_once_its_pager_and_the_guard_are_gone(large, woken):
    init = large.pid
    kill_and_wait(woken.guard)
    kill_and_wait(woken.pager)
    assert "its pager ended before all its memory was back" in large.fails("eval", "1")
    wait_until(lambda: not is_alive(init), "the session to be killed")
