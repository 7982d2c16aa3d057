"""A fork is whole or absent, gets its turn, and knows its own name."""

import os
import signal

import pytest

from faults.injection import Injector
from harness import TIMEOUT, wait_until
from harness.checkpoint import criu_with_step, stalling_criu

RESOLVE = "import socket; socket.gethostbyname(socket.gethostname()), socket.gethostname()"


def test_a_fork_that_is_killed_leaves_nothing_or_a_session(runtime, open_session):
    def attempt(step):
        injector.run(step, "kill")
        runtime.snapshot.wait_for_guards()
        if copy.id in runtime.ids():
            assert copy.value("kept") == "7"
            copy.call("close")
        assert session.value("kept") == "7"

    session = open_session("--preload", "kept = 7")
    copy = session.named("copy")
    injector = Injector(runtime, "session", "fork", session.id, copy.id)
    steps = [step for step in injector.changing_steps() if step.process == "1"]
    copy.call("close")
    injector.each(steps, 10, attempt)


def test_close_takes_what_is_left_when_the_guard_is_killed_too(runtime, session, tmp_path, criu):
    slow = criu_with_step(tmp_path, criu,
                          f"case $1 in --extract) touch {tmp_path}/stalled; sleep 9 ;; esac")
    fork = runtime.spawn("--criu", slow, "session", "fork", session.id, "copy")
    wait_until((tmp_path / "stalled").exists)
    children = open(f"/proc/{fork.pid}/task/{fork.pid}/children").read().split()
    # The last guard is CRIU's.
    *guards, _ = (pid for pid in children if open(f"/proc/{pid}/comm").read() == "runcage-guard\n")
    for pid in *map(int, guards), fork.pid:
        os.kill(pid, signal.SIGKILL)
    assert "copy" in runtime.ids()
    session.named("copy").call("close")
    assert runtime.ids() == [session.id]


def test_a_fork_spares_whoever_has_taken_its_id(runtime, open_session, tmp_path, criu):
    session = open_session()
    fork = runtime.spawn(*stalling_criu(tmp_path, criu), "session", "fork", session.id, "taken")
    wait_until((tmp_path / "stalled").exists)
    runtime("session", "open", "taken")
    (tmp_path / "go").touch()
    assert "already exists" in fork.communicate(timeout=TIMEOUT)[1]
    assert session.named("taken").sh("echo there") == "there"


@pytest.mark.parametrize("command", [["session", "fork", "{}", "copy"], ["pause", "{}"]],
                         ids=["fork", "pause"])
def test_it_waits_only_for_the_calls_under_way(runtime, open_session, command):
    def is_waiting(child):
        return any("->" in line and f" {child.pid} " in line for line in open("/proc/locks"))

    session = open_session()
    first = session.spawn("exec", "--", "sh", "-c", "echo up; read -r line")
    assert first.stdout.readline() == "up\n"
    waiter = runtime.spawn(*(word.format(session.id) for word in command))
    wait_until(lambda: is_waiting(waiter), "it to wait for the first call")
    later = session.spawn("exec", "--", "sh", "-c", "echo up; read -r line")
    wait_until(lambda: is_waiting(later), "the later call to wait behind it")
    first.communicate("\n", TIMEOUT)
    assert waiter.wait(TIMEOUT) == 0
    assert later.communicate("\n", TIMEOUT)[0] == "up\n"


def test_each_copy_resolves_its_own_host_name(session):
    copy = session.fork()
    copy("pause", "--hibernate")
    second = copy.fork()
    for each, name in (session, "sandbox"), (copy, copy.id), (second, second.id):
        assert each.value(RESOLVE) == repr(("127.0.0.1", name))
    assert session.sh("grep -c fork /etc/hosts || true") == "0"
    assert "denied" in copy.sh("(echo >>/etc/hosts) 2>&1 || true")


def test_a_session_is_not_checkpointed(runtime, session, tmp_path):
    session.value("kept = 7")
    assert "session snapshot" in runtime.fails("checkpoint", "--image-path", tmp_path / "image",
                                               session.id)
    assert session.value("kept") == "7"
