"""Each way for a command to end gets its own verdict and exit status."""

import pytest

HOG = "tail /dev/zero"
STORM = "for i in $(seq 100); do sleep 60 & done"


def fate(verdict):
    keys = "status", "exit_code", "signal", "limits_hit", "exit_status"
    return tuple(verdict[key] for key in keys)


@pytest.mark.in_vm
def test_a_plain_run(sandbox):
    verdict = sandbox.verdict("--", "sh", "-c", "echo 42; echo oops >&2")
    assert fate(verdict) == ("exited", 0, None, [], 0)
    assert (verdict["stdout"], verdict["stdout_bytes"]) == ("42\n", 3)
    assert (verdict["stderr"], verdict["stderr_truncated"]) == ("oops\n", False)
    assert verdict["unenforced"] == verdict["denied_syscalls"] == verdict["files"] == []
    assert verdict["wall_ms"] > 0 and verdict["cpu_ms"] > 0 and verdict["peak_memory_bytes"] > 0
    assert verdict["peak_pids"] == 2
    assert verdict["warnings"] == ""


@pytest.mark.parametrize("script, expected", [
    ("exit 3", ("exited", 3, None, [], 3)),
    ("exit 127", ("exited", 127, None, [], 127)),
    ("exit 137", ("exited", 137, None, [], 137)),
    ("kill -KILL $$", ("signaled", None, "SIGKILL", [], 137)),
    ("kill -40 $$", ("signaled", None, "SIGRTMIN+6", [], 168)),
    ("exec python3 -c 'import ctypes; ctypes.string_at(0)'",
     ("signaled", None, "SIGSEGV", [], 139)),
])
def test_the_true_fate(anyones_sandbox, script, expected):
    assert fate(anyones_sandbox.verdict("--", "sh", "-c", script)) == expected


@pytest.mark.parametrize("command, status, words", [
    ("no-such-program", 127, "no-such-program: not found"),
    ("/etc/passwd", 126, "Permission denied"),
    ("/usr", 126, "Permission denied"),
])
def test_a_command_that_cannot_start(sandbox, command, status, words):
    verdict = sandbox.verdict("--", command)
    assert fate(verdict) == ("start_failed", status, None, [], status)
    assert words in verdict["message"]
    plain = sandbox("--", command)
    assert (plain.returncode, plain.stderr) == (status, f"runcage: {verdict['message']}\n")


def test_an_endless_loop(anyones_sandbox):
    verdict = anyones_sandbox.verdict("--timeout", "300ms", "--", "sh", "-c",
                                      "trap '' TERM; setsid sleep 60 & while :; do :; done")
    assert fate(verdict) == ("timeout", None, "SIGKILL", ["timeout"], 124)
    assert verdict["wall_ms"] >= 300


def test_a_profile_sets_the_defaults_and_options_override_it(sandbox):
    sandbox.runtime = sandbox.runtime.under({"limits": {"timeout": "100ms"},
                                             "ceilings": {"fileSize": "1K"}})
    assert sandbox.verdict("--", "sleep", "60")["status"] == "timeout"
    write = "--", "sh", "-c", "sleep 0.2; head -c 2K /dev/zero >file"
    assert sandbox.verdict("--timeout", "0", *write)["limits_hit"] == ["file_size"]
    assert sandbox.verdict("--timeout", "0", "--file-size", "1M", *write)["limits_hit"] == []


def test_cpu_time_counts_children_and_not_sleep(sandbox):
    assert sandbox.verdict("--cpu-time", "300ms", "--", "sleep", "0.5")["status"] == "exited"
    verdict = sandbox.verdict("--cpu-time", "300ms", "--", "sh", "-c",
                              "(while :; do :; done) & sleep 60")
    assert fate(verdict) == ("cpu_time", None, "SIGKILL", ["cpu_time"], 124)
    assert verdict["cpu_ms"] >= 300


def test_cpus(sandbox):
    verdict = sandbox.verdict("--cpus", "0.1", "--timeout", "1s", "--", "sh", "-c",
                              "while :; do :; done")
    assert verdict["cpu_ms"] < 0.1 * verdict["wall_ms"] + 100
    assert sandbox.sh("echo $OMP_NUM_THREADS", "--cpus", "2") == "2"


def test_a_memory_hog(sandbox):
    assert fate(sandbox.python("b'x' * (64 << 20)")) == ("exited", 0, None, [], 0)
    verdict = sandbox.python("b'x' * (64 << 20)", "--memory", "32M")
    assert fate(verdict) == ("oom", None, "SIGKILL", ["memory"], 137)
    assert verdict["peak_memory_bytes"] > 30 << 20


def test_a_child_that_hogs_memory_under_the_default(sandbox):
    verdict = sandbox.verdict("--", "sh", "-c", f"{HOG}; true")
    assert fate(verdict) == ("exited", 0, None, ["memory"], 0)
    assert 500 << 20 < verdict["peak_memory_bytes"] < 520 << 20


def test_a_fork_storm(sandbox):
    assert fate(sandbox.verdict("--", "sh", "-c", STORM)) == ("exited", 0, None, [], 0)
    verdict = sandbox.verdict("--pids", "20", "--", "sh", "-c", f"({STORM}); true")
    assert fate(verdict) == ("exited", 0, None, ["pids"], 0)


def test_orphans_are_reaped(sandbox):
    script = "for i in $(seq 60); do (true &); sleep 0.005; done"
    assert fate(sandbox.verdict("--pids", "40", "--", "sh", "-c", script))[3] == []


def test_all_writable_space_is_one(anyones_sandbox):
    script = "for at in . ~ /tmp /var/tmp /run /dev/shm; do head -c 1M /dev/zero >$at/file; done"
    assert anyones_sandbox.verdict("--disk", "7M", "--", "sh", "-ec", script)["limits_hit"] == []
    verdict = anyones_sandbox.verdict("--disk", "5500K", "--", "sh", "-ec", script)
    assert fate(verdict) == ("exited", 1, None, ["disk"], 1)


def test_a_disk_filler_that_cleans_up_under_the_default(sandbox):
    verdict = sandbox.verdict("--", "sh", "-c", "cp /dev/zero /tmp/f; sleep 1; rm /tmp/f")
    assert fate(verdict) == ("exited", 0, None, ["disk"], 0)


@pytest.mark.parametrize("script, expected", [
    ("head -c 1000 /dev/zero >file", ("exited", 0, None, [], 0)),
    ("exec cp /dev/zero file", ("signaled", None, "SIGXFSZ", ["file_size"], 153)),
    ("trap '' XFSZ; cp /dev/zero /tmp/file; true", ("exited", 0, None, ["file_size"], 0)),
])
def test_file_size(sandbox, script, expected):
    assert fate(sandbox.verdict("--file-size", "1M", "--", "sh", "-c", script)) == expected


@pytest.mark.parametrize("args, status, line", [
    (["--timeout", "100ms", "sleep", "60"], 124, "was ended by the limit on time (--timeout)"),
    (["--memory", "32M", *HOG.split()], 137, "was ended by the limit on memory (--memory)"),
    (["--max-output", "1K", "seq", "1000"], 0, "ran into the limit on output (--max-output)"),
])
def test_one_line_names_the_limit(sandbox, args, status, line):
    result = sandbox(*args)
    assert (result.returncode, result.stderr) == (status, f"runcage: the command {line}\n")


DENIED = """
import ctypes, os, socket
libc = ctypes.CDLL(None, use_errno=True)
for call in [lambda: libc.unshare(0x10000000), lambda: libc.mount(0, 0, 0, 0, 0)] * 2 + [
        lambda: libc.socket(socket.AF_PACKET, socket.SOCK_RAW, 0), lambda: libc.chroot(b"/")]:
    print(call(), ctypes.get_errno())
"""


def test_denied_calls_are_named_and_fail_as_they_do_unwatched(anyones_sandbox):
    verdict = anyones_sandbox.python(DENIED)
    # chroot fails too, but it is the kernel that refuses.
    assert verdict["denied_syscalls"] == ["unshare", "mount", "socket"]
    assert verdict["stdout"] == "-1 1\n" * 6 == anyones_sandbox("python3", "-c", DENIED).stdout


@pytest.mark.cgroup1
def test_a_user_with_no_cgroup_is_told(users_sandbox):
    verdict = users_sandbox.verdict("--cpu-time", "10s", "--pids", "10", "--", "sh", "-c", STORM)
    assert sorted(verdict["unenforced"]) == ["cpu_time", "cpus", "memory", "pids"]
    assert "memory" in verdict["warnings"] and "--cpu-time" in verdict["warnings"]
    assert verdict["cpu_ms"] is verdict["peak_memory_bytes"] is verdict["peak_pids"] is None
    assert "Cannot fork" in verdict["stderr"]


@pytest.mark.systemd
@pytest.mark.parametrize("args, expected", [
    (["true"], ("exited", 0, None, [], 0)),
    (["--memory", "32M", *HOG.split()], ("oom", None, "SIGKILL", ["memory"], 137)),
    (["--memory", "32M", "--pids", "10", "sh", "-c", f"{HOG}; ({STORM}); true"],
     ("exited", 0, None, ["memory", "pids"], 0)),
    (["--cpu-time", "1s", "sh", "-c", "while :; do :; done"],
     ("cpu_time", None, "SIGKILL", ["cpu_time"], 124)),
])
def test_limits_on_cgroup2_with_systemd(anyones_sandbox, args, expected):
    verdict = anyones_sandbox.verdict("--timeout", "2m", *args)
    assert fate(verdict) == expected
    assert (verdict["unenforced"], verdict["warnings"]) == ([], "")
    assert verdict["cpu_ms"] and verdict["peak_memory_bytes"] and verdict["peak_pids"]
