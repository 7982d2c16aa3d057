"""--idle-pause and --lifetime, which the monitor keeps."""

import os
import select
import signal
import time

import pytest

from harness import TIMEOUT, time_limits, wait_until
from harness.audit import AuditLog


def stays_awake(session, shell, gap):
    for _ in range(6):
        time.sleep(gap)
        if session.paused:
            return False
        print("typed", file=shell.stdin, flush=True)
        if not select.select([shell.stdout], [], [], 10 * gap)[0]:
            return False
        assert shell.stdout.readline().strip() == "typed"
    return True


def test_it_stays_awake_while_somebody_types(open_session, runtime):
    for seconds in time_limits(1):
        session = open_session("--idle-pause", f"{seconds}s")
        shell = runtime.spawn("exec", "--tty", session.id, "sh", "-c",
                              "stty -echo; echo ready; cat")
        assert shell.stdout.readline().strip() == "ready"
        if stays_awake(session, shell, 0.4 * seconds):
            break
    shell.communicate(timeout=TIMEOUT)
    wait_until(lambda: session.paused == "hibernated")


def test_a_detached_exec_is_no_use(open_session, runtime):
    session = open_session("--idle-pause", "1s")
    runtime("exec", "--detach", session.id, "sleep", "600", stdout=None, stderr=None)
    wait_until(lambda: session.paused)


def test_calls_keep_it_awake_and_a_resume_starts_the_count_again(open_session, tmp_path):
    for seconds in time_limits(1):
        log = AuditLog(tmp_path / f"{seconds}.jsonl")
        session = open_session("--idle-pause", f"{seconds}s", "--audit", log.path)
        for _ in range(8):
            time.sleep(0.2 * seconds)
            session.sh("true")
        if not log.lines("pause"):
            break
    wait_until(lambda: session.paused == "hibernated")
    session("resume")
    wait_until(lambda: len(log.lines("pause")) == 2)


@pytest.mark.not_in_vm  # where the user has a systemd manager, and so a cgroup
def test_a_user_without_a_cgroup_is_warned(open_session, runtime, user):
    session = open_session(using=runtime.as_user(user))
    assert "no idle pause" in session.named("idle").call("open", "--idle-pause", "1s").stderr
    assert "idle" not in session.named("plain").call("open").stderr
    assert runtime("session", "open", "roots", "--idle-pause", "1s").stderr == ""


def test_a_lifetime_deletes_a_session_that_has_stopped_early(open_session, runtime):
    for seconds in time_limits(1):
        if open_session("--lifetime", f"{seconds}s")("kill", "KILL", check=False).returncode == 0:
            break
    wait_until(lambda: not runtime.ids())


def test_the_audit_log_names_the_lifetime(open_session, runtime, tmp_path):
    open_session("--lifetime", "500ms", "--audit", tmp_path / "audit.jsonl")
    wait_until(lambda: not runtime.ids())
    limit, end = AuditLog(tmp_path / "audit.jsonl").lines()[-2:]
    assert (limit["limit"], end["reason"]) == ("lifetime", "its lifetime was over")


def test_a_session_does_not_outlive_its_monitor(open_session, runtime):
    session = open_session("--lifetime", "1h")
    os.kill(runtime.snapshot.monitored_processes()["runcage-monitor"], signal.SIGKILL)
    session.wait_for("stopped")
    assert "is stopped: the monitor died" in session.fails("exec", "--", "true")


def test_a_claimed_member_pauses_and_ends_under_its_new_id(make_pool, runtime):
    for seconds in time_limits(3):
        session = make_pool(1, "--preload", "x = 1", "--idle-pause", "100ms",
                            "--lifetime", f"{seconds}s").claim()
        wait_until(lambda: "hibernated" in session("state", check=False).stdout
                   or not runtime.ids())
        if session.call("eval", "x", check=False).stdout == "1\n":
            break
    wait_until(lambda: not runtime.ids())
