"""A verdict says what ended a sandbox from outside, or broke a service of it."""

import json
import os
import signal

from harness import execute, wait_until


def test_an_audit_log_on_a_full_disk(runtime, tmp_path):
    (tmp_path / "disk").mkdir()
    execute("mount", "-t", "tmpfs", "-o", "size=16k", "tmpfs", tmp_path / "disk")

    def run(programs):
        result = runtime("sandbox", "--json", "--audit", tmp_path / "disk/log", "sh", "-c",
                         f"for i in $(seq {programs}); do /bin/true $i; done", check=False)
        return json.loads(result.stdout)

    try:
        assert "message" not in run(1)
        verdict = run(100_000)
    finally:
        execute("umount", "--lazy", tmp_path / "disk")
    assert verdict["signal"] == "SIGKILL"
    assert verdict["message"] == "the sandbox was ended: the audit log could not be written"
    runtime.assert_clean()


def test_a_relay_that_dies(runtime):
    sandbox = runtime.spawn("sandbox", "--allow-host", "allowed.test", "sh", "-c", "echo; read _")
    assert sandbox.stdout.readline() == "\n"
    os.kill(runtime.snapshot.added_processes()["runcage-relay"], signal.SIGKILL)
    wait_until(lambda: list(runtime.root.glob("*/ending")))
    assert sandbox.communicate("\n") == ("", "runcage: the egress relay or dialer died\n")
    assert sandbox.returncode == 0
    runtime.assert_clean()
