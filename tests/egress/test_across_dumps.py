"""Egress, the audit log and the time limit go on after a hibernation and after a restore."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("criu")

# Runs each line that is put in /tmp/job, so that the work is the restored process's own.
WORKER = """while :; do
    if [ -e /tmp/job ]; then job=$(cat /tmp/job); rm /tmp/job; eval "$job"; fi; usleep 20000
done"""
JOB = ("wget -qO /tmp/{0} allowed.test/hello; wget -q other.test; mount -t tmpfs {0} /tmp;"
       " echo {0} $(cat /tmp/{0})")


def work_and_check(container, log, name):
    before = len(log.lines())
    container.sh(f"echo '{JOB.format(name)}' >/tmp/draft; mv /tmp/draft /tmp/job")
    container.wait_for_output(f"{name} hello")
    container("exec", "true")  # the monitor catches up before it lets a process in
    new = [line for line in log.lines()[before:] if line["id"] == container.id]
    assert ["cat", f"/tmp/{name}"] in [line.get("argv") for line in new]
    assert f"/tmp/{name}" in [line.get("path") for line in new]
    assert "mount" in [line.get("syscall") for line in new]
    assert {(line["host"], line["allowed"]) for line in new if "host" in line} == {
        ("allowed.test", True), ("other.test", False)}


@pytest.mark.parametrize("keys", [{}, {"userNamespace": True}], ids=["plain", "mapped"])
def test_after_hibernations(allowing, log, bundle, keys):
    runtime = allowing("allowed.test", **keys)
    container = runtime.start(bundle.sh(WORKER))
    for name in "first", "second":
        container("pause", "--hibernate")
        assert set(runtime.snapshot.added_processes()).isdisjoint({"sh", "usleep"})
        container("resume")
        work_and_check(container, log, name)
    container.sh("echo exit 5 >/tmp/draft; mv /tmp/draft /tmp/job", check=False)
    assert log.wait_for("exit")[0]["exit_code"] == 5
    assert [line["event"] for line in log.lines() if line["event"] in ("pause", "resume")] == [
        "pause", "resume"] * 2
    assert not log.lines("exec", name="tar")
    container.delete()
    runtime.assert_clean()


def test_a_hibernated_container_holds_no_files_in_memory(runtime, log, bundle):
    container = runtime.under({"audit": log}).start(bundle.sh("echo ready; sleep 600"))
    container.wait_for_output("ready")
    held = Path(f"/proc/{runtime.snapshot.monitored_processes()['runcage-monitor']}/fd")
    assert "/tmp" in [os.readlink(fd) for fd in held.iterdir()]
    container("pause", "--hibernate")
    assert not {"/", "/tmp"} & {os.readlink(fd) for fd in held.iterdir()}
    container.delete()
    assert log.lines()[-1]["event"] == "exit"
    runtime.assert_clean()


def test_after_a_restore_under_a_new_id(allowing, log, bundle, tmp_path):
    runtime = allowing("allowed.test")
    original = runtime.start(bundle.sh(WORKER))
    work_and_check(original, log, "original")
    original("checkpoint", "--image-path", tmp_path / "image")
    original.delete()
    for name in "one", "two":
        copy = runtime.detach("restore", "--detach", "--image-path", tmp_path / "image",
                              "--bundle", bundle.path)
        work_and_check(copy, log, name)
        assert log.lines("start", id=copy.id)


def test_a_restore_is_audited_or_does_not_run(runtime, log, bundle, tmp_path):
    log.path = tmp_path / "logs/audit.jsonl"
    log.path.parent.mkdir()
    audited = runtime.under({"audit": log})
    original = audited.start(bundle.args("sleep", 600))
    original("checkpoint", "--image-path", tmp_path / "image")
    original.delete()
    restore = "restore", "--detach", "--image-path", tmp_path / "image", "--bundle", bundle.path
    assert '"audit"' in runtime.fails(*restore, "unaudited")
    copy = audited.detach(*restore)
    copy("exec", "true", "seen")
    log.wait_for("exec", id=copy.id, argv=["true", "seen"])
    copy.delete()

    log.path.parent.rename(tmp_path / "moved")
    assert "audit log" in audited.fails(*restore, "unaudited")
    runtime.assert_clean()


@pytest.mark.parametrize("resumed", [False, True])
def test_the_time_limit_reaches_across_a_hibernation(runtime, bundle, resumed):
    container = runtime.under({"limits": {"timeout": "4s"}}).start(bundle.args("sleep", 600))
    container("pause", "--hibernate", check=False)  # on a slow machine, the time may be up already
    if resumed:
        container("resume", check=False)
    container.wait_for("stopped")
    container.delete()
    runtime.assert_clean()


def test_an_open_connection_outlasts_a_pause(allowing, host_bundle):
    container = allowing("allowed.test:7").start(host_bundle.args("python3", "-uc", """
import signal, socket
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
def talk(server, word):
    server.sendall(word)
    print(server.recv(99).decode())
old = socket.create_connection(("allowed.test", 7))
talk(old, b"before")
signal.sigwait([signal.SIGUSR1])
talk(old, b"kept")
talk(socket.create_connection(("allowed.test", 7)), b"after")
"""))
    container.wait_for_output("before")
    assert "a TCP connection is open" in container("pause").stderr
    container("resume")
    container("kill", "USR1")
    assert container.wait_for_output("after").split() == ["before", "kept", "after"]
