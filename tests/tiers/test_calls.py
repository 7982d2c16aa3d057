"""Verdicts, files, cells and terminals. A start can take seconds, so each test makes many calls."""

import os
import platform
import signal

from harness.images import busybox_image
from harness.sandboxes import THREADS

# The options of a call, its command, and then its status, exit status and limits hit.
VERDICTS = [
    ([], "exit 3", "exited", 3, []),
    ([], "kill -SEGV $$", "signaled", 139, []),
    (["--timeout", "300ms"], "trap '' TERM; sleep 600", "timeout", 124, ["timeout"]),
    (["--cpu-time", "300ms"], "while :; do :; done", "cpu_time", 124, ["cpu_time"]),
    (["--max-output", "1K"], "seq 9999", "exited", 0, ["output"]),
    ([], "head -c 3M /dev/zero >a; rm a", "exited", 0, []),
    ([], "exec dd if=/dev/zero of=a bs=1M count=7", "signaled", 153, ["file_size"]),
    ([], "head -c 3M /dev/zero >/tmp/b", "exited", 1, ["disk"]),
    ([], "rm a /tmp/b; exec dd if=/dev/zero of=/dev/null bs=16M count=1", "exited", 0, []),
    ([], "exec dd if=/dev/zero of=/dev/null bs=160M count=1", "oom", 137, ["memory"]),
    ([], "true", "exited", 0, []),
]


def test_a_sandbox(sandbox, tier, tmp_path):
    (tmp_path / "in").write_text("input\n")
    for name in "ro", "rw":
        (tmp_path / name).mkdir(0o700)
    verdict = sandbox.verdict(
        "--input", tmp_path / "in", "--output", tmp_path / "out", "--mount", f"{tmp_path}/ro:/ro",
        "--mount", f"{tmp_path}/rw:/rw:rw", "--", "sh", "-c",
        "cat in - >made; uname -r; id -un; touch /ro/file /rw/file; exit 3",
        input="stdin\n")
    release, user = verdict["stdout"].split()
    assert (release == platform.release()) == (tier == "namespaces")
    assert (verdict["status"], verdict["exit_status"], user) == ("exited", 3, "sandbox")
    assert "/ro/file': Read-only file system" in verdict["stderr"]
    assert (verdict["files"], verdict["limits_hit"]) == ([{"path": "made", "bytes": 12}], [])
    assert (tmp_path / "out/made").read_text() == "input\nstdin\n"
    assert list(tmp_path.glob("r?/file")) == [tmp_path / "rw/file"]
    assert (tmp_path / "rw/file").stat().st_uid == os.getuid()


def test_verdicts(open_session):
    session = open_session("--memory", "128M", "--pids", "16", "--disk", "8M", "--file-size", "6M")
    verdict = session.verdict("exec", "python3", "-c", THREADS)
    assert 0 < int(verdict["stdout"]) < 16 and verdict["limits_hit"] == ["pids"]
    verdict = session.verdict("exec", "nonesuch")
    assert (verdict["status"], verdict["exit_status"]) == ("start_failed", 127)
    for options, script, *expected in VERDICTS:
        verdict = session.verdict("exec", *options, "--", "sh", "-c", script)
        assert [verdict[key] for key in ("status", "exit_status", "limits_hit")] == expected, script


def test_cells_files_and_a_terminal(open_session, tmp_path):
    session = open_session("--python")
    verdict = session.eval("x = 6; print('said'); open('made', 'w').write('text'); x * 7")
    assert (verdict["result"], verdict["stdout"]) == ("42", "said\n")
    assert verdict["files"] == [{"path": "made", "bytes": 4}]
    assert session.eval("1 / 0")["error"]["type"] == "ZeroDivisionError"
    verdict = session.eval("while True: pass", "--timeout", "300ms")
    assert (verdict["status"], session.value("x")) == ("timeout", "6")

    for size in 10, 3 << 20:
        content = os.urandom(size)
        (tmp_path / "file").write_bytes(content)
        session.call("put", tmp_path / "file")
        assert session.value("len(open('file', 'rb').read())") == str(size)
        session.call("get", "file", tmp_path / f"back{size}")
        assert (tmp_path / f"back{size}").read_bytes() == content

    child = session.spawn("exec", "--tty", "sh", "-c", "tty; exec sleep 600")
    assert child.stdout.readline() == "/dev/pts/0\n"
    child.communicate("\3")
    assert child.returncode == 128 + signal.SIGINT


def test_an_image_with_several_users(open_session, tmp_path):
    session = open_session("--image", busybox_image(tmp_path / "image"))
    session.sh("mkdir /own; chown 1000:1000 /own; echo root > /bin/file")
    assert session.call("exec", "--user", "1000", "--", "sh", "-c",
                        "touch /own/file; echo user > /bin/file; cat /bin/file"
                        ).stdout == "root\n"
    assert session.sh("stat -c %u /own/file") == "1000"

    session.sh("echo one:x:1000:1000::/:/bin/sh >>/etc/passwd; echo staff:x:50:one >>/etc/group;"
               "mkdir -m 770 /shared; chgrp 50 /shared")
    session.rest()
    session.call("exec", "--user", "one", "--", "touch", "/shared/file")
    assert session.call("exec", "--user", "1001", "--", "touch", "/shared/other",
                        check=False).returncode == 1
