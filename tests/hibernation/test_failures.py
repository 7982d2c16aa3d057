"""CRIU hangs, is too old or fails: nothing waits for ever, and no image is given up too soon."""

import json
import os
import resource

import pytest

from harness import TIMEOUT, execute, is_alive, time_limits, tool, wait_until
from harness.checkpoint import (
    count, criu_with_step, hibernate, image_of, paused_how, record, stalling_criu, start_counter)

STOP_ONE = "sleep 90 >/dev/null 2>&1 & sleep 0.05; kill -STOP $!"


def test_a_criu_that_gets_nowhere_is_stopped(runtime, make_bundle, open_session, tmp_path, criu):
    """All at once, since each takes ten seconds."""
    mute = tmp_path / "mute"
    mute.write_text("#!/bin/sh\ntrap '' ALRM; while :; do :; done\n")
    mute.chmod(0o755)
    paused, unanswered, asleep = (start_counter(runtime, make_bundle()) for _ in range(3))
    hibernate(asleep)
    forked = open_session("--preload", "kept = 7")
    commands = [
        runtime.spawn(*stalling_criu(tmp_path / "pause", criu), "pause", paused.id),
        runtime.spawn("--criu", mute, "pause", unanswered.id),
        runtime.spawn(*stalling_criu(tmp_path / "resume", criu), "resume", asleep.id),
        runtime.spawn(*stalling_criu(tmp_path / "fork", criu), "session", "fork", forked.id, "c")]
    for command in commands:
        assert "CRIU made no progress for 10 s" in command.communicate(timeout=TIMEOUT)[1]
    assert [command.returncode for command in commands] == [0, 0, 1, 125]
    assert [paused_how(each) for each in (paused, unanswered, asleep)] == [
        "frozen", "frozen", "hibernated"]
    for container in paused, unanswered, asleep:
        runtime("--criu", criu, "resume", container.id)
        count(container, 1)
    assert forked.value("kept") == "7"


def test_a_criu_that_is_slow_but_gets_on_is_waited_for(runtime, bundle, tmp_path, criu):
    slow = criu_with_step(tmp_path, criu, f"""mkdir {tmp_path}/once 2>/dev/null &&
        for n in $(seq 24); do sleep 0.5; echo >/dev/null; done""")
    container = start_counter(runtime, bundle)
    runtime("--criu", slow, "pause", "--hibernate", container.id)
    count(container, 1)


def test_a_lifetime_ends_while_criu_hangs(runtime, open_session, tmp_path, criu):
    stalling = runtime.with_options(*stalling_criu(tmp_path, criu))
    for seconds in time_limits(2):
        session = open_session("--idle-pause", "50ms", "--lifetime", f"{seconds}s", using=stalling)
        init = json.loads(session("state", check=False).stdout or "{}").get("pid")
        wait_until(lambda: (tmp_path / "stalled").exists() or session.id not in runtime.ids())
        if (tmp_path / "stalled").exists():
            break
    tar = int((tmp_path / "stalled").read_text())
    # CRIU reaps what it traces, and it is still there.
    wait_until(lambda: not is_alive(init), "the lifetime to end")
    assert is_alive(tar)
    (tmp_path / "go").touch()
    wait_until(lambda: session.id not in runtime.ids(), "the session to be deleted")


def test_an_idle_session_with_a_stopped_process_hibernates(open_session):
    session = open_session("--idle-pause", "100ms")
    session.sh(STOP_ONE)
    wait_until(lambda: session.paused == "hibernated")
    assert "T" in session.sh("cut -d' ' -f3 /proc/[0-9]*/stat 2>/dev/null || true").split()


@pytest.mark.cgroup1
def test_a_host_with_no_cgroup_v2_at_all(open_session):
    execute("mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup/unified")
    try:
        session = open_session()
        assert "unified" not in json.dumps(record(session)["cgroup"])
        session.sh("touch log; tail -f log >seen 2>&1 &")
        wait_until(lambda: session.sh("cat /proc/[0-9]*/fdinfo/* 2>/dev/null | grep wd: || true"))
        session("pause", "--hibernate")
        for each in session.fork(), session:
            each.sh("echo later >>log")
            assert wait_until(lambda: each.sh("cat seen")) == "later"
            each.call("close")
    finally:
        execute("umount", "/sys/fs/cgroup/unified")


def test_the_next_call_hears_why_an_idle_session_only_froze(open_session):
    session = open_session("--idle-pause", "100ms", "--preload", (
        "import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.1', 9));"
        "s.sendto(b'kept', s.getsockname())"))
    wait_until(lambda: (session.runtime.root / session.id / "warning").exists())
    verdict = session.eval("s.recv(9)")
    assert verdict["result"] == "b'kept'" and "has a datagram to read" in verdict["warnings"]
    wait_until(lambda: session.paused == "hibernated")
    assert session.eval("1")["warnings"] == ""


def test_a_criu_that_is_too_old_is_refused_before_the_dump(runtime, bundle, tmp_path):
    old = runtime.with_options("--criu", tool("criu3", "criu"))
    container = start_counter(old, bundle)
    for command in ["pause", "--hibernate"], ["checkpoint", "--image-path", tmp_path / "image"]:
        assert "is CRIU 3.17, and runcage needs 4.1" in old.fails(*command, container.id)
    assert "needs 4.1" in json.loads(old("doctor", "--json").stdout)["CRIU"]["detail"]
    assert not list(tmp_path.rglob("*.img"))
    count(container, 1)


def test_a_want_of_descriptors_costs_nothing(open_session):
    session = open_session("--preload", "kept = 7")
    session("pause", "--hibernate")
    failures = 0
    for most in range(6, 100, 3):
        result = session.call("eval", "kept", check=False, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (most, most)))
        assert "lost" not in result.stderr, (most, result.stderr)
        if session.paused is None:
            break
        failures += 1
    assert failures > 3 and session.value("kept") == "7"


def test_a_cgroup_that_was_tidied_away_is_made_again(open_session):
    session = open_session("--preload", "kept = 7", "--pids", 33)
    session("pause", "--hibernate")
    for directory in record(session)["cgroup"]["directories"]:
        os.rmdir(directory["path"])
    assert session.value("kept") == "7"
    assert (session.cgroup("pids") / "pids.max").read_text() == "33\n"


def test_a_parent_cgroup_that_is_full_costs_nothing(open_session):
    session = open_session("--preload", "kept = 7")
    limit = session.cgroup("pids") / "pids.max"
    session("pause", "--hibernate")
    limit.write_text("2")
    for _ in range(4):
        assert "CRIU failed" in session.fails("eval", "kept")
    limit.write_text("256")
    assert session.value("kept") == "7"


def remove(path):
    path.unlink()


def garble(path):
    path.write_bytes(b"\xff" * path.stat().st_size)


@pytest.mark.parametrize("damage", [remove, garble])
def test_a_damaged_image_costs_the_variables_at_once_and_keeps_the_files(open_session, damage):
    session = open_session("--python")
    session.value("lost = open('file', 'w').write('kept')")
    session("pause", "--hibernate")
    damage(image_of(session) / "files.img")
    verdict = session.eval("'lost' in dir(), open('file').read()")
    assert (verdict["result"], verdict["state_lost"]) == ("(False, 'kept')", True)
    assert "has lost its processes" in verdict["warnings"]


def test_salvaged_files_keep_their_owners_under_other_host_ids(open_session):
    session = open_session("--user", "root")
    session.sh("echo kept >file; chmod 600 file; chown 7:8 file")
    session("pause", "--hibernate")
    (image_of(session) / "files.img").unlink()
    assert session.sh("stat -c %u:%g file; cat file").split() == ["7:8", "kept"]


def test_an_unknown_cause_is_given_time(runtime, open_session, tmp_path, criu):
    session = open_session("--python")
    session.sh("echo kept >file")
    session("pause", "--hibernate")
    session.runtime = runtime.with_options(
        "--criu", criu_with_step(tmp_path, criu, "echo 'tar: something new' >&2; exit 1"))
    for _ in range(4):
        assert "something new" in session.fails("eval", "1")
    stored = record(session)
    stored["hibernation"]["doubtedSince"] -= 30000
    (runtime.root / session.id / "state.json").write_text(json.dumps(stored))
    verdict = session.eval("open('file').read()")
    assert (verdict["result"], verdict["state_lost"]) == (r"'kept\n'", True)
