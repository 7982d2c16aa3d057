"""`runcage sandbox --isolation gvisor`: its files, its limits and its verdict."""

import json
import shutil
import signal

import pytest

from harness import require, wait_until
from harness.sandboxes import THREADS

SANDBOX = ["sandbox", "--isolation", "gvisor"]


@pytest.fixture
def verdict(runtime):
    def run(*args, **options):
        result = runtime(*SANDBOX, "--json", *args, check=False, **options)
        assert result.stderr == ""
        return {**json.loads(result.stdout), "exit_status": result.returncode}

    yield run
    runtime.assert_clean()


def test_the_kernel_is_gvisors(runtime, gvisor):
    assert "Starting gVisor" in runtime(*SANDBOX, "dmesg").stdout
    assert "gVisor" not in gvisor("sandbox", "--isolation", "namespaces", "dmesg",
                                  check=False).stdout


def test_streams_files_and_status(verdict, tmp_path):
    (tmp_path / "in").write_text("input\n")
    found = verdict("--input", tmp_path / "in", "--output", tmp_path / "out", "--", "sh", "-c",
                    "cat in - >made; id -un; touch /usr/x; exit 3", input="stdin\n")
    assert (found["status"], found["exit_status"], found["stdout"]) == ("exited", 3, "sandbox\n")
    assert "/usr/x" in found["stderr"]
    assert found["files"] == [{"path": "made", "bytes": 12}]
    assert (tmp_path / "out/made").read_text() == "input\nstdin\n"
    assert (found["limits_hit"], found["peak_pids"], found["denied_syscalls"]) == ([], None, None)


def test_mounts(verdict, tmp_path):
    for name in "ro", "rw":
        (tmp_path / name).mkdir(0o700)
    verdict("--mount", f"{tmp_path}/ro:/ro", "--mount", f"{tmp_path}/rw:/rw:rw", "--",
            "touch", "/ro/file", "/rw/file")
    assert list(tmp_path.glob("r?/file")) == [tmp_path / "rw/file"]
    assert (tmp_path / "rw/file").stat().st_uid == (tmp_path / "rw").stat().st_uid


def test_the_processors_are_gvisors(verdict):
    found = verdict("sh", "-c", "lscpu && ls /sys/devices/system/cpu/cpu0")
    assert found["exit_code"] == 0 and "CPU(s):" in found["stdout"]
    assert "topology" not in found["stdout"]


def test_a_writable_path_has_the_roots_files(runtime, busybox_rootfs, tmp_path):
    root = tmp_path / "root"
    shutil.copytree(busybox_rootfs / "bin", root / "bin", symlinks=True)
    (root / "data").mkdir()
    (root / "data/old").touch()
    assert runtime.under({"writablePaths": ["/data"]})(
        *SANDBOX, "--rootfs", root, "sh", "-c", "touch /data/new; ls /data").stdout == "new\nold\n"


@pytest.mark.parametrize("args, status, exit_status, hit", [
    (["--timeout", "500ms", "sleep", "600"], "timeout", 124, ["timeout"]),
    (["--cpu-time", "300ms", "sh", "-c", "while :; do :; done"], "cpu_time", 124, ["cpu_time"]),
    (["--memory", "96M", "dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1"],
     "oom", 137, ["memory"]),
    (["dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1"], "exited", 0, []),
    (["--disk", "4M", "sh", "-c", "head -c 3M /dev/zero | tee a >/tmp/b"], "exited", 1, ["disk"]),
    (["--disk", "16M", "sh", "-c", "head -c 3M /dev/zero | tee a >/tmp/b"], "exited", 0, []),
    (["--file-size", "1M", "dd", "if=/dev/zero", "of=a", "bs=1M", "count=2"],
     "signaled", 153, ["file_size"]),
    (["--max-output", "1K", "seq", "9999"], "exited", 0, ["output"]),
    (["sh", "-c", "kill -SEGV $$"], "signaled", 139, []),
    (["nonesuch"], "start_failed", 127, [])])
def test_verdicts(verdict, args, status, exit_status, hit):
    found = verdict(*args)
    assert (found["status"], found["exit_status"], found["limits_hit"]) == (
        status, exit_status, hit)


@pytest.mark.parametrize("limit, threads, hit", [(8, 6, ["pids"]), (64, 40, [])])
def test_the_limit_on_tasks_counts_the_guests(verdict, limit, threads, hit):
    found = verdict("--pids", limit, "python3", "-c", THREADS)
    assert (found["stdout"], found["limits_hit"]) == (f"{threads}\n", hit)


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_nothing_outlives_runcage(runtime, number, status):
    child = runtime.spawn(*SANDBOX, "sh", "-c", "setsid sleep 600 & echo started; sleep 600")
    assert child.stdout.readline() == "started\n"
    child.send_signal(number)
    child.communicate()
    assert child.returncode == status
    runtime.assert_clean()


def test_a_refused_approval_runs_nothing(verdict):
    assert verdict("--approve-with", "false", "echo", "ran")["stdout"] == ""
    assert verdict("--approve-with", "true", "echo", "ran")["stdout"] == "ran\n"


@pytest.mark.parametrize("args, complaint", [
    (["--memory", "4M"], "memory limit"),
    (["--isolation", "kata"], "is not namespaces, gvisor or microvm")])
def test_refusals(runtime, tmp_path, args, complaint):
    assert complaint in runtime.fails(*SANDBOX, *args, "true", cwd=tmp_path)
    runtime.assert_clean()


def test_a_missing_runsc_is_refused(runtime):
    require(not shutil.which("runsc", path="/usr/local/bin:/usr/bin"), "the host has a runsc")
    assert "needs runsc" in runtime.fails(*SANDBOX, "true", env={"PATH": "/nonexistent"})


def test_an_ordinary_user_is_refused(runtime, user):
    assert "without root" in runtime.as_user(user).fails(*SANDBOX, "true")


def test_a_crash_is_named_in_the_verdict(runtime, wrap_runsc, tmp_path):
    wrap_runsc("", "--panic-signal=12")
    child = runtime.spawn(*SANDBOX, "--json", "--output", tmp_path / "out", "--mount",
                          f"{tmp_path}:/host:rw", "sh", "-c", "touch file /host/ran; sleep 600")
    wait_until((tmp_path / "ran").exists)
    runtime("kill", *runtime.ids(), "USR2")
    found = json.loads(child.communicate()[0])
    assert found["message"].startswith("the sandbox was ended: gVisor crashed: ")
    assert (tmp_path / "out/file").exists()
    runtime.assert_clean()


def test_a_terminal(runtime):
    child = runtime.spawn(*SANDBOX, "--tty", "sh", "-c", "tty; exec sleep 600")
    assert child.stdout.readline() == "/dev/pts/0\n"
    child.communicate("\3")
    assert child.returncode == 128 + signal.SIGINT
