"""`exec`: a second process, exactly as confined as the first."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, program, wait_until

IDENTITY = ("for ns in cgroup ipc mnt net pid time user uts; do readlink /proc/$1/ns/$ns; done; "
            "cat /proc/$1/cgroup /proc/$1/limits /proc/$1/oom_score_adj; "
            "grep -E '^(Cap|Secc|NoNew|Uid|Gid|Groups|Umask)' /proc/$1/status")


@pytest.fixture
def container(oci, bundle):
    return oci.start(bundle.args("sleep", "1000"))


@pytest.mark.parametrize("profile", ["oci", "untrusted"])
@pytest.mark.parametrize("user_namespace", [False, True])
def test_it_is_where_and_what_the_init_is(runtime, bundle, profile, user_namespace):
    bundle.namespace("cgroup").namespace("time").args("sleep", "1000")
    bundle.process.update(oomScoreAdj=300)
    bundle.process["user"].update(umask=0o27, additionalGids=[7])
    if user_namespace:
        bundle.user_namespace()
    container = runtime.under(profile).start(bundle)
    init, own = (container("exec", "sh", "-c", IDENTITY, "sh", pid).stdout for pid in ("1", "self"))
    assert own == init
    assert "300" in own.split() and "0027" in own.split()


def test_status_and_streams(container):
    result = container("exec", "sh", "-c", "cat; echo err >&2; exit 9", input="in", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (9, "in", "err\n")
    result = container("exec", "missing", check=False)
    assert (result.returncode, "not found in $PATH" in result.stderr) == (255, True)
    assert container("exec", "--", "echo", "--tty", "--").stdout == "--tty --\n"


def test_options(oci, container):
    script = "pwd; echo $A $TERM $HOME; id -u; id -G; grep -E 'CapBnd|CapInh' /proc/self/status"
    result = oci("exec", "--cwd", "/etc", "-e", "A=1", "--env=TERM=vt100", "-u", "1000:5",
                 "-g", "6", "-g", "7", "--cap", "CAP_CHOWN", container.id, "sh", "-c", script)
    assert result.stdout.split() == ["/etc", "1", "vt100", "/home/agent", "1000", "5", "6", "7",
                                     "CapInh:", "0" * 16, "CapBnd:", "0000000020000421"]


@pytest.mark.parametrize("user", ["-1", "4294967295", "4294967296", "0x10", "1:", "root", " 1"])
def test_a_user_is_parsed_strictly(oci, container, user):
    assert "not a numeric id" in oci.fails("exec", "--user", user, container.id, "id")


def test_no_new_privs(oci, bundle):
    bundle.process["noNewPrivileges"] = False
    container = oci.start(bundle.args("sleep", "1000"))
    command = (container.id, "grep", "NoNewPrivs", "/proc/self/status")
    assert oci("exec", *command).stdout.split()[1] == "0"
    assert oci("exec", "--no-new-privs", *command).stdout.split()[1] == "1"


def test_a_detached_terminal_has_its_size(oci, container, console, tmp_path):
    process = {"terminal": True, "consoleSize": {"height": 40, "width": 100}, "cwd": "/",
               "args": ["stty", "size"], "user": {"uid": 1000, "gid": 1000}}
    (tmp_path / "process.json").write_text(json.dumps(process))
    oci("exec", "--detach", "--process", tmp_path / "process.json",
        "--console-socket", console.path, "--pid-file", tmp_path / "pid", container.id)
    assert console.accept().read_all() == "40 100\n"
    assert int((tmp_path / "pid").read_text()) > 1


def test_cpu_affinity(oci, bundle):
    bundle.process["execCPUAffinity"] = {"initial": "0", "final": "0"}
    container = oci.start(bundle.args("sleep", "1000"))
    assert container.sh("grep Cpus_allowed_list /proc/self/status").split()[1] == "0"
    assert os.sched_getaffinity(container.pid) == os.sched_getaffinity(0)


def test_in_a_created_container_but_not_in_a_stopped_one(runtime, bundle):
    container = runtime.create(bundle)
    assert container.sh("echo early") == "early"
    container("start")
    container.wait_for("stopped")
    assert "stopped container" in runtime.fails("exec", container.id, "true")


def wait_for_thaw(runtime, container):
    """Returns the command once it has gone to sleep many times."""
    def sleeps():
        status = Path(f"/proc/{waiting.pid}/status").read_text()
        return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])

    waiting = runtime.spawn("exec", "--ignore-paused", container.id, "echo", "thawed")
    wait_until(lambda: waiting.poll() is not None or sleeps() > 10, "exec to wait")
    assert waiting.poll() is None
    return waiting


def test_a_wait_in_a_frozen_container_can_be_interrupted(oci, container):
    container("pause")
    waiting = wait_for_thaw(oci, container)
    waiting.terminate()
    assert waiting.wait(TIMEOUT) == -signal.SIGTERM
    assert json.loads(oci("ps", "-f", "json", container.id).stdout) == [container.pid]


def test_in_a_frozen_container_it_waits_only_if_told_to(oci, container):
    container("pause")
    assert "paused" in oci.fails("exec", container.id, "true")
    waiting = wait_for_thaw(oci, container)
    container("resume")
    assert waiting.communicate()[0] == "thawed\n"


@pytest.mark.not_in_vm
def test_a_wait_for_a_process_that_was_stopped_can_be_interrupted(oci, container):
    """A workload can send SIGSTOP to whatever appears beside it. Here strace does."""
    def processes():
        return json.loads(oci("ps", "-f", "json", container.id).stdout)

    stopping = [program("strace"), "-Df", "-o", os.devnull, "--inject=setsid:signal=STOP"]
    waiting = subprocess.Popen([*stopping, *oci.argv("exec", container.id, "true")],
                               stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: len(processes()) == 2)
    waiting.send_signal(signal.SIGINT)
    assert "interrupted" in waiting.communicate(timeout=TIMEOUT)[1]
    assert (waiting.returncode, processes()) == (255, [container.pid])
