"""Commands that stay behind in a session: `exec --detach`, `logs` and `kill`."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import execute, time_limits, wait_until
from harness.audit import AuditLog

pytestmark = pytest.mark.usefixtures("tier")
in_namespaces = pytest.mark.parametrize("tier", ["namespaces"])

# Prints the name of each file that is put in `asks`, and ends at `stop`.
ECHO = """mkdir asks; echo up; until [ -e asks/stop ]; do
    for ask in $(ls asks); do [ $ask = stop ] || { rm asks/$ask; echo $ask; }; done; sleep 0.02
done; exit 5"""


def logs(session, job, *options):
    result = session.call("logs", job, *options, check=False)
    return result.stdout, result.stderr, result.returncode


def wait_for_output(session, job, text):
    wait_until(lambda: logs(session, job)[0] == text, f"the job to have written {text!r}")


@pytest.mark.smoke
def test_a_job_outlives_its_caller_and_keeps_its_streams_apart(open_session):
    session = open_session("--timeout", "300ms")
    job = session.job("cat; echo $WORD; pwd >&2; sleep 0.6; until [ -e go ]; do sleep 0.02; done; "
                      "echo last; exit 3", "--env", "WORD=first", "--cwd", "/tmp")
    wait_until(lambda: logs(session, job) == ("first\n", "/tmp\n", 0))
    follower = session.spawn("logs", job, "--follow")
    assert follower.stdout.readline() == "first\n"
    session.sh("touch /tmp/go")
    assert (follower.stdout.read(), follower.stderr.read(), follower.wait()) == (
        "last\n", "/tmp\n", 3)
    assert logs(session, job) == ("first\nlast\n", "/tmp\n", 0)
    assert logs(session, job, "--follow") == ("first\nlast\n", "/tmp\n", 3)


def test_the_newest_output_is_kept(open_session):
    session = open_session()
    whole = "".join(f"{number}\n" for number in range(1, 300001))
    for options, size in ([], 1 << 20), (["--max-output", "1000"], 1000):
        job = session.job("echo early >&2; seq 300000", *options)
        session.call("logs", job, "--follow")
        assert logs(session, job) == (whole[-size:], "early\n", 0)


@in_namespaces
def test_a_reader_that_stalls_lets_a_fork_happen_and_loses_nothing(open_session):
    session = open_session()
    job = session.job("seq 160000")
    session.call("logs", job, "--follow")
    reader = session.spawn("logs", job)
    assert reader.stdout.readline() == "1\n"
    session.fork()
    assert reader.stdout.read() == "".join(f"{number}\n" for number in range(2, 160001))


def test_a_follower_that_stalls_holds_up_nothing_and_is_told_of_the_gap(open_session):
    session = open_session()
    job = session.job("echo up; until [ -e go ]; do sleep 0.02; done; seq 1000000; touch done")
    follower = session.spawn("logs", job, "--follow")
    assert follower.stdout.readline() == "up\n"
    session.sh("touch go; until [ -e done ]; do sleep 0.02; done")
    assert follower.stdout.read().endswith("\n999999\n1000000\n")
    assert "left out" in follower.stderr.read() and follower.wait() == 0


def test_kill_signals_the_process_group(open_session):
    session = open_session()
    job = session.job("trap 'echo usr1' USR1; (trap '' USR1; echo up; exec sleep 1000) & "
                      "while :; do wait; done")
    wait_for_output(session, job, "up\n")
    session.call("kill", job, "USR1")
    wait_for_output(session, job, "up\nusr1\n")
    assert "sleep" in session.programs()
    session.call("kill", job)
    assert logs(session, job, "--follow")[2] == 143
    wait_until(lambda: "sleep" not in session.programs())
    assert "has ended" in session.fails("kill", job)


def test_what_a_job_leaves_behind_is_still_heard_and_killed(open_session):
    session = open_session()
    job = session.job("(until [ -e go ]; do sleep 0.02; done; echo late; exec sleep 1000) &")
    assert logs(session, job, "--follow") == ("", "", 0)
    session.sh("touch go")
    wait_for_output(session, job, "late\n")
    session.call("kill", job, "9")
    wait_until(lambda: "sleep" not in session.programs())


def test_a_timeout_ends_a_job_with_its_children(open_session):
    session = open_session()
    for seconds in time_limits(1):
        job = session.job("setsid sleep 1000 & echo up; sleep 1000", "--timeout", f"{seconds}s")
        output, errors, status = logs(session, job, "--follow")
        if output:
            break
    assert (output, status) == ("up\n", 124) and "--timeout" in errors
    assert "sleep" not in session.programs()


@pytest.mark.not_in_vm
def test_ending_others_by_force_spares_a_job(open_session):
    session = open_session("--python")
    job = session.job("setsid tail -f /dev/null & " + ECHO)
    wait_for_output(session, job, "up\n")
    stubborn = "sleep 0.2; kill -STOP $PPID; setsid sleep 1000 & sleep 1000"
    late = session.job(stubborn, "--timeout", "1s")
    assert session.eval("while True: pass", "--timeout", "200ms")["status"] == "timeout"
    verdict = session.verdict("exec", "--timeout", "1s", "--", "sh", "-c", stubborn)
    assert (verdict["status"], logs(session, late, "--follow")[2]) == ("timeout", 124)
    assert "sleep 1000" not in session.sh("cat /proc/[0-9]*/cmdline 2>&1 | tr '\\0' ' '")
    assert "tail" in session.programs()
    session.sh("touch asks/alive")
    wait_for_output(session, job, "up\nalive\n")


def test_a_job_does_not_keep_the_session_awake_and_is_there_afterwards(open_session, tier):
    session = open_session("--idle-pause", "500ms")
    job, on_terminal = session.job(ECHO), session.job("tty; exec sleep 1000", "--tty")
    wait_for_output(session, job, "up\n")
    wait_until(lambda: session.paused == "hibernated")
    session.sh("touch asks/woken")
    wait_for_output(session, job, "up\nwoken\n")
    session.call("kill", on_terminal, "INT")
    assert logs(session, on_terminal, "--follow") == ("/dev/pts/0\n", "", 130)


@in_namespaces
def test_a_job_lives_on_in_a_fork_and_a_follower_lets_that_happen(open_session):
    session = open_session()
    job = session.job(ECHO)
    follower = session.spawn("logs", job, "--follow")
    assert follower.stdout.readline() == "up\n"
    copy = session.fork()
    for each, word in (session, "original"), (copy, "copy"):
        each.sh(f"touch asks/{word}; while [ -e asks/{word} ]; do sleep 0.02; done; >asks/stop")
    assert logs(copy, job, "--follow") == ("up\ncopy\n", "", 5)
    assert (follower.stdout.read(), follower.wait()) == ("original\n", 5)


def test_a_follower_that_ends_leaves_the_job(open_session):
    session = open_session()
    job = session.job(ECHO)
    for end, status in [(subprocess.Popen.terminate, 143), (subprocess.Popen.kill, -9),
                        (lambda follower: follower.stdout.close(), 0)]:
        follower = session.spawn("logs", job, "--follow")
        assert follower.stdout.readline() == "up\n"
        end(follower)
        assert follower.wait() == status
    session.sh("touch asks/stop")
    assert logs(session, job, "--follow")[2] == 5


@pytest.mark.full
@in_namespaces
def test_jobs_are_bounded(open_session):
    session = open_session("--pids", "400")
    running = session.job("sleep 1000")
    ended = [session.job(f"echo {number}") for number in range(33)]
    assert logs(session, ended[-1], "--follow")[0] == "32\n"
    wait_until(lambda: sum("has no job" in logs(session, job)[1] for job in ended) == 1)
    for _ in range(99):
        session.job("exec sleep 1000")
    assert "100 jobs" in session.fails("exec", "--detach", "--", "true")
    session.call("kill", running)
    session.call("logs", running, "--follow", check=False)
    session.job("true")


def test_mistakes_get_one_line(open_session):
    session = open_session()
    result = session.call("exec", "--detach", "--", "no-such-program", check=False)
    assert (result.returncode, result.stdout) == (127, "") and "not found" in result.stderr
    for options, words in [(["--json"], "--json"), (["--cpu-time", "1s"], "--cpu-time"),
                           (["--max-output", "1G"], "64M"), (["--cwd", "/nowhere"], "/nowhere")]:
        assert words in session.fails("exec", "--detach", *options, "--", "true")
    assert "has no job 7" in session.fails("logs", "7")
    assert "has no job 7" in session.fails("kill", "7")
    assert "NOSUCH" in session.fails("kill", session.job("sleep 1000"), "NOSUCH")


@in_namespaces
def test_an_ordinary_user_has_jobs_too(open_session, runtime, user):
    session = open_session(using=runtime.as_user(user))
    job = session.job("echo up; sleep 1000")
    wait_for_output(session, job, "up\n")
    session.call("kill", job)
    assert logs(session, job, "--follow")[2] == 143


@in_namespaces
def test_an_approver_and_an_audit_see_a_job(open_session, tmp_path):
    approver, asked, veto = tmp_path / "approver", tmp_path / "asked", tmp_path / "veto"
    approver.write_text(f"#!/bin/sh\ncat >{asked}; [ ! -e {veto} ]\n")
    approver.chmod(0o755)
    log = AuditLog(tmp_path / "audit.jsonl")
    session = open_session("--approve-with", approver, "--audit", log)
    session.job("touch made")
    assert json.loads(asked.read_text())["command"] == ["sh", "-c", "touch made"]
    log.wait_for("exec", id=session.id, argv=["touch", "made"])
    log.wait_for("file", id=session.id, path="/workspace/made")
    veto.touch()
    result = session.call("exec", "--detach", "--", "touch", "refused", check=False)
    assert (result.returncode, result.stdout) == (126, "")


def test_jobs_are_listed(open_session, tier):
    session = open_session()
    assert session.call("jobs", "--json").stdout == "[]\n"
    long = "exec sleep 1000 #\x1b" + "x" * 2000
    names = [session.job("sleep 1000", "--timeout", "100ms"), session.job("exit 3"),
             session.job("sleep 1000"), session.job(long)]
    session.call("kill", names[2], "9")
    assert [logs(session, name, "-f")[2] for name in names[:3]] == [124, 3, 137]
    session.rest()
    listed = json.loads(session.call("jobs", "--json").stdout)
    assert [list(job.values()) for job in listed] == [
        [names[0], "timeout", 124, ["sh", "-c", "sleep 1000"], False],
        [names[1], "exited", 3, ["sh", "-c", "exit 3"], False],
        [names[2], "signaled", 137, ["sh", "-c", "sleep 1000"], False],
        [names[3], "running", None, ["sh", "-c", long[:1018]], True]]
    table = session.call("jobs").stdout
    assert table.splitlines()[2].split() == [names[1], "exited", "3", "sh", "-c", "exit", "3"]
    assert "\x1b" not in table


@in_namespaces
def test_a_list_may_be_more_than_a_pipe_holds(open_session):
    session = open_session("--pids", "300")
    names = [session.job("exec sleep 1000") for _ in range(70)]
    assert [job["name"] for job in json.loads(session.call("jobs", "--json").stdout)] == names


@pytest.mark.parametrize("tier, victim", [("namespaces", "job"), ("gvisor", "job"),
                                          ("gvisor", "kernel")], indirect=["tier"])
def test_a_job_that_runs_out_of_memory_is_seen_to_be_killed(open_session, victim):
    session = open_session("--memory", "100M")
    assert logs(session, session.job("exit 1"), "--follow") == ("", "", 1)
    job = session.job("echo up; until [ -e go ]; do sleep 0.02; done; "
                      "x=a; while :; do x=$x$x; done")
    if victim == "kernel":
        kernel = execute("pgrep", "--ns", session.pid, "--nslist", "pid", "-f", "^runsc-sandbox")
        Path(f"/proc/{int(kernel.stdout)}/oom_score_adj").write_text("1000")
    follower = session.spawn("logs", job, "--follow")
    assert follower.stdout.readline() == "up\n"
    # It reads for a second at a time, and is to learn of the end only from a later read.
    follower.send_signal(signal.SIGSTOP)
    time.sleep(1.2)
    session.call("put", "-", "go", input="", check=False)
    wait_until(lambda: "running" not in session.call("jobs", check=False).stdout, "the kill")
    follower.send_signal(signal.SIGCONT)
    assert follower.wait() == 137, follower.stderr.read()
