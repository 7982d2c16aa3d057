"""`pause` and `resume`: which way is taken, and what a hibernated container is like."""

import json
import os
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from harness import execute, is_alive, is_cgroup2, wait_until
from harness.checkpoint import (
    COUNTER, count, hibernate, holder_of, image_of, paused_how, restore, start_counter)

PYTHON = """
import os, sys, tempfile
count, ballast = 0, os.urandom(8 << 20)
digest = hash(ballast)
log = open("/tmp/log", "w+")
deleted = tempfile.TemporaryFile()
deleted.write(b"x" * (2 << 20))
for line in sys.stdin:
    count += 1
    print(count, file=log, flush=True)
    with open(f"/tmp/{count}", "w") as file:
        file.write(line)
    assert hash(ballast[:1] + ballast[1:]) == digest and deleted.tell() == 2 << 20
    print(count, len(open("/tmp/log").readlines()), open("/tmp/1").read().strip(), flush=True)
sys.exit(count)
"""


def ask(child, line):
    child.stdin.write(f"{line}\n")
    child.stdin.flush()
    return child.stdout.readline()


def private_bytes(pid):
    sizes = re.findall(r"Private_\w+: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text())
    return sum(map(int, sizes)) << 10


@pytest.mark.parametrize("rounds", [10, 50])
def test_python_survives_many_rounds_under_a_foreground_run(runtime, host_bundle, rounds):
    child = runtime.spawn("run", "--bundle", host_bundle.args("python3", "-c", PYTHON).save(), "py")
    assert ask(child, "first") == "1 1 first\n"
    for number in range(2, rounds + 2):
        assert runtime("pause", "py").stderr == ""
        child.stdin.write("written while it hibernates\n")
        child.stdin.flush()
        runtime("resume", "py")
        assert child.stdout.readline() == f"{number} {number} first\n"
    assert child.communicate() == ("", "")
    assert child.returncode == rounds + 1
    runtime.assert_clean()


def test_a_hibernated_container_has_no_process_and_no_memory(runtime, bundle):
    container = start_counter(runtime, bundle)
    container.sh("head -c 20000000 /dev/zero >/tmp/data")
    count(container, 1)
    pid, cgroup = container.pid, container.cgroup("memory")
    assert container("pause").stderr == ""
    assert paused_how(container) == "hibernated"
    assert not is_alive(pid) and (cgroup / "cgroup.procs").read_text() == ""
    assert [entry["status"] for entry in json.loads(runtime("list", "-f", "json").stdout)] == [
        "paused"]
    shared = re.search(r"^shmem (\d+)", (cgroup / "memory.stat").read_text(), re.MULTILINE)
    assert int(shared[1]) < 1 << 20
    assert private_bytes(holder_of(container)) < 1 << 20
    assert "paused" in runtime.fails("exec", container.id, "true")
    assert "paused" in runtime.fails("exec", "--ignore-paused", container.id, "true")

    image = image_of(container)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [image, *image.iterdir()])
    container("resume")
    assert container.status == "running" and not image.exists()
    assert "org.runcage.paused" not in container.state().get("annotations", {})
    count(container, 2)
    assert container.sh("cat /dev/shm/open; wc -c </tmp/data").split() == ["1", "2", "20000000"]
    container.delete()
    runtime.assert_clean()


def test_the_image_is_on_a_disk_when_the_state_is_in_memory(runtime, bundle, tmp_path):
    runtime.root = Path("/run") / tmp_path.name
    runtime = runtime.with_options()
    container = start_counter(runtime, bundle)
    hibernate(container)
    image = image_of(container)
    assert execute("stat", "-fc", "%T", runtime.root).stdout == "tmpfs\n"
    assert execute("stat", "-fc", "%T", image).stdout != "tmpfs\n"
    container.delete()
    assert not image.exists()
    runtime.assert_clean()


def assert_frozen_and_thaws(container):
    assert paused_how(container) == "frozen"
    file = "cgroup.freeze" if is_cgroup2() else "freezer.state"
    assert (container.cgroup("freezer") / file).read_text() in ("1\n", "FROZEN\n")
    container("kill", "USR1")
    assert "count 1" not in container.output()
    container("resume")
    container.wait_for_output("count 1\n")


@pytest.mark.parametrize("profile, flags", [
    ("oci", []), ({"pause": "freeze"}, []), ("untrusted", ["--freeze"])])
def test_it_freezes_when_asked_to(runtime, bundle, profile, flags):
    container = start_counter(runtime.under(profile), bundle)
    assert container("pause", *flags).stderr == ""
    assert_frozen_and_thaws(container)


def test_it_freezes_under_a_monitor_that_would_see_an_exit(runtime, bundle, tmp_path):
    container = start_counter(runtime, bundle, "--pid-file", tmp_path / "pid")
    assert container("pause").stderr == ""
    assert_frozen_and_thaws(container)


KEYED = """
import ctypes, mmap, sys
libc, page = ctypes.CDLL(None), mmap.mmap(-1, 4096)
at, key = ctypes.byref(ctypes.c_char.from_buffer(page)), libc.pkey_alloc(0, 0)
for line in sys.stdin:
    print(key > 0, libc.pkey_mprotect(at, 4096, 3, key), flush=True)
"""


@pytest.mark.parametrize("allowed, how", [([], "hibernated"), (["pkey_alloc"], "frozen")])
def test_a_protection_key_is_not_given_or_not_lost(runtime, host_bundle, allowed, how):
    if " ospke" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no protection keys")
    child = runtime.under({"allowSyscalls": allowed}).spawn(
        "run", "--bundle", host_bundle.args("python3", "-c", KEYED).save(), "py")
    assert ask(child, "") == f"{bool(allowed)} 0\n"
    assert ("protection key" in runtime("pause", "py").stderr) == bool(allowed)
    assert json.loads(runtime("state", "py").stdout)["annotations"]["org.runcage.paused"] == how
    runtime("resume", "py")
    assert ask(child, "") == f"{bool(allowed)} 0\n"
    child.communicate()


def test_oci_hibernates_when_asked_to(runtime, bundle):
    asked = start_counter(runtime.under("oci"), bundle)
    asked("pause")
    hibernate(asked)
    by_profile = start_counter(runtime.under({"extends": "oci", "pause": "hibernate"}), bundle)
    by_profile("pause")
    assert paused_how(by_profile) == "hibernated"
    for container in asked, by_profile:
        container("resume")
        count(container, 1)


def test_without_criu_it_freezes_and_says_why(runtime, bundle):
    container = start_counter(runtime.with_options("--criu", "/missing/criu"), bundle)
    assert "CRIU is missing" in container.runtime.fails("pause", "--hibernate", container.id)
    assert container.status == "running"
    warning = container("pause").stderr
    assert "frozen, not hibernated" in warning and "/missing/criu" in warning
    assert_frozen_and_thaws(container)


@pytest.mark.systemd
def test_without_root_it_freezes_and_says_why(runtime, bundle, user):
    container = start_counter(runtime.as_user(user), bundle.rootless(user))
    assert "CRIU needs the host's root" in container("pause").stderr
    assert_frozen_and_thaws(container)


@pytest.mark.systemd
def test_a_systemd_scope_outlasts_the_hibernation(runtime, bundle):
    bundle.linux["cgroupsPath"] = "system.slice:runcage:sleeper"
    container = start_counter(runtime.with_options("--systemd-cgroup"), bundle)
    cgroup = container.cgroup()
    hibernate(container)
    assert execute("systemctl", "is-active", cgroup.name).stdout == "active\n"
    container("resume")
    assert container.cgroup() == cgroup
    count(container, 1)
    container("checkpoint", "--image-path", bundle.path / "image")
    container.runtime.detach("restore", "-d", "-b", bundle.path, "--image-path",
                             bundle.path / "image", id=container.id)
    assert container.cgroup() == cgroup and (cgroup / "pids.max").read_text() == "256\n"
    count(container, 2)
    container.delete()
    runtime.assert_clean()


def test_pause_and_resume_check_the_status(runtime, bundle):
    container = runtime.create(bundle.sh(COUNTER))
    assert "created" in runtime.fails("pause", container.id)
    container("start")
    assert "not paused" in runtime.fails("resume", container.id)
    assert "not both" in runtime.fails("pause", "--freeze", "--hibernate", container.id)
    hibernate(container)
    assert "is paused" in runtime.fails("pause", container.id)
    assert "does not exist" in runtime.fails("resume", "nobody")


def test_sigkill_ends_a_hibernated_container_without_waking_it(runtime, bundle):
    child = runtime.spawn("run", "--keep", "--bundle", bundle.sh(COUNTER).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("pause", "c")
    runtime.with_options("--criu", "/missing/criu")("kill", "c", "KILL")
    assert child.wait() == 137
    assert json.loads(runtime("state", "c").stdout)["status"] == "stopped"
    assert not list(runtime.root.glob("c/**/*.img"))
    runtime("delete", "c")
    runtime.assert_clean()


@pytest.mark.parametrize("sender", ["kill", "run"])
def test_another_signal_wakes_it_and_arrives(runtime, bundle, sender):
    child = runtime.spawn("run", "--bundle", bundle.sh(COUNTER).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("pause", "c")
    child.send_signal(signal.SIGWINCH)
    runtime("kill", "c", "0")
    assert json.loads(runtime("state", "c").stdout)["status"] == "paused"
    if sender == "kill":
        runtime("kill", "c", "TERM")
    else:
        child.terminate()
    assert (child.stdout.read(), child.wait()) == ("terminated\n", 42)
    runtime.assert_clean()


def test_delete_needs_force_and_leaves_nothing(runtime, bundle):
    child = runtime.spawn("run", "--bundle", bundle.sh(COUNTER).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("pause", "c")
    assert "paused" in runtime.fails("delete", "c")
    runtime("delete", "--force", "c")
    assert (child.stdout.read(), child.wait()) == ("", 137)
    runtime.assert_clean()


def test_the_monitor_does_not_wake_while_it_waits(runtime, bundle):
    child = runtime.spawn("run", "--bundle", bundle.sh(COUNTER).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("pause", "c")

    def switches():
        return re.findall(r"ctxt_switches:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())

    def is_quiet():
        before = switches()
        for _ in range(30):
            runtime("state", "c")
        return switches() == before

    wait_until(is_quiet, "the monitor to fall quiet")


def stream_pair(kind, folder):
    """Returns the end that the container writes to, and one to read from."""
    if kind == "socket":
        return [end.detach() for end in socket.socketpair()]
    if kind == "pipe":
        return os.pipe()[::-1]
    os.mkfifo(folder / "fifo")
    reader = os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    writer = os.open(folder / "fifo", os.O_WRONLY)
    os.set_blocking(reader, True)
    return writer, reader


@pytest.mark.parametrize("kind", ["pipe", "fifo", "socket"])
def test_a_reader_sees_all_output_once_and_the_end_only_at_the_end(runtime, bundle, tmp_path, kind):
    writer, reader = stream_pair(kind, tmp_path)
    if kind == "socket":
        runtime, bundle = runtime.under("oci"), bundle.without_namespace("network")
    # The stream is no longer where it was handed.
    script = "exec 5>&1 >/dev/null 2>&1\n" + re.sub(r'echo (ready|terminated|"count \$count")',
                                                    r"\g<0> >&5", COUNTER)
    container = runtime.start(bundle.sh(script.replace("while", ": >/dev/shm/up; while")),
                              stdout=writer)
    os.close(writer)
    container.sh("until [ -e /dev/shm/up ]; do sleep 0.01; done")
    for _ in range(2):
        hibernate(container)
        container("resume")
    container("kill", "TERM")
    with open(reader) as stream:
        assert stream.read() == "ready\nterminated\n"


def test_a_socket_from_another_network_makes_it_freeze(runtime, bundle):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        container = start_counter(runtime, bundle, stdin=theirs)
        assert "socket from another network namespace" in container("pause").stderr
        assert_frozen_and_thaws(container)


def test_a_kept_descriptor_goes_on(runtime, bundle):
    reader, writer = os.pipe()
    script = "trap 'echo kept >&3; exit' TERM; echo ready >&3; sleep 1000 3>&- & wait"
    argv = runtime.argv("run", "-d", "--preserve-fds", 1, "-b", bundle.sh(script).save(), "c")
    execute("sh", "-c", 'exec "$@" 3>&1 >/dev/null', "sh", *argv, stdout=writer,
            stderr=subprocess.DEVNULL)
    os.close(writer)
    with open(reader) as stream:
        assert stream.readline() == "ready\n"
        runtime("pause", "--hibernate", "c")
        runtime("kill", "c", "TERM")
        assert stream.read() == "kept\n"


def test_a_terminal_goes_on(runtime, bundle, console):
    bundle.process.update(terminal=True, consoleSize={"height": 40, "width": 100})
    container = runtime.start(bundle.args("sh"), "--console-socket", console.path)
    terminal = console.accept()
    terminal.write("kept=$((6 * 7)); echo set$kept\n")
    terminal.read_until("set42")
    for number in range(2):
        hibernate(container)
        container("resume")
        terminal.write(f"echo $kept $(stty size) $(tty) {number} >/dev/tty\n")
        terminal.read_until(f"42 40 100 /dev/pts/0 {number}")
    terminal.write("sh -c 'echo sleeps$0; exec sleep 1000' $kept\n")
    terminal.read_until("sleeps42")
    terminal.write("\x03echo on$kept >/dev/console; exit\n")
    assert "on42" in terminal.read_all()


def namespace(container, kind):
    return os.readlink(f"/proc/{container.pid}/ns/{kind}")


def join(make_bundle, container, *kinds):
    bundle = make_bundle()
    del bundle.config["hostname"]
    for kind in kinds:
        bundle.namespace(kind.replace("net", "network"), f"/proc/{container.pid}/ns/{kind}")
    return bundle


def test_a_pod_shares_its_namespaces_again(runtime, make_bundle):
    first = start_counter(runtime, make_bundle())
    second = start_counter(runtime, join(make_bundle, first, "net", "ipc", "uts"))
    hibernate(second)
    second("resume")
    count(second, 1)
    for kind in "net", "ipc", "uts":
        assert namespace(second, kind) == namespace(first, kind)
    assert "in its ipc namespace" in first("pause").stderr and paused_how(first) == "frozen"


def test_in_a_shared_pid_namespace_it_freezes_and_can_be_checkpointed(runtime, make_bundle, image):
    first = start_counter(runtime, make_bundle())
    bundle = join(make_bundle, first, "pid")
    second = start_counter(runtime, bundle)
    assert "in its pid namespace" in runtime.fails("checkpoint", "--image-path", image, first.id)
    assert "shares a PID namespace" in second("pause").stderr
    assert_frozen_and_thaws(second)
    pid = second.pid
    second("checkpoint", "--image-path", image)
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"), "its pid to be free")
    restored = restore(runtime, bundle, image)
    count(restored, 2)
    assert namespace(restored, "pid") == namespace(first, "pid")


def test_its_own_network_and_a_listener_in_it_come_back(runtime, bundle):
    script = "echo page >/tmp/index.html; httpd -p 127.0.0.1:80 -h /tmp\n"
    container = runtime.start(bundle.sh(script + COUNTER))
    container.wait_for_output("ready")
    before = namespace(container, "net")
    hibernate(container)
    container("resume")
    assert namespace(container, "net") == before
    assert container.sh("wget -qO- http://127.0.0.1/") == "page"


def test_node_with_its_threads_and_timers_goes_on(runtime, host_bundle):
    script = ("let n = 0; setInterval(() => {}, 1000);"
              "process.on('SIGUSR1', () => console.log('count ' + ++n)); console.log('ready')")
    container = runtime.start(host_bundle.args("node", "-e", script))
    container.wait_for_output("ready")
    for number in 1, 2:
        hibernate(container)
        count(container, number)


def test_an_update_while_it_hibernates_holds(runtime, bundle):
    container = start_counter(runtime, bundle)
    hibernate(container)
    runtime("update", "--pids-limit", 77, container.id)
    container("resume")
    assert (container.cgroup("pids") / "pids.max").read_text() == "77\n"


def test_a_container_near_its_limits_resumes(runtime, bundle):
    bundle.resources.update(pids={"limit": 12}, memory={"limit": 48 << 20})
    script = ("head -c 40000000 /dev/zero >/tmp/data; trap 'echo woke' USR1\n"
              "for i in $(seq 11); do sleep 1000 & done; echo ready; while :; do wait; done")
    container = runtime.start(bundle.sh(script))
    container.wait_for_output("ready")
    hibernate(container)
    container("resume")
    container("kill", "USR1")
    container.wait_for_output("woke")
    assert (container.cgroup("pids") / "pids.max").read_text() == "12\n"
    limit = "memory.max" if is_cgroup2() else "memory.limit_in_bytes"
    assert int((container.cgroup("memory") / limit).read_text()) == 48 << 20
