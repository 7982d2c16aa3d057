"""`explain` knows why a container of Podman's has ended, after Podman has removed it."""

import json

import pytest

from harness import BUILD, execute
from harness.endings import HOG, SWARM, fate


@pytest.mark.parametrize("flags, script, expected, words", [
    (["--annotation=org.runcage.timeout=500ms"], "sleep 600", ("timeout", None, ["timeout"]),
     "time limit of 500ms, which the annotation org.runcage.timeout set"),
    ([], SWARM, ("unknown", None, ["pids"]),
     "task limit of 256 processes and threads, which runcage set under the profile untrusted"),
    ([], HOG, ("unknown", None, ["memory"]),
     "out of memory at 512 MiB, which runcage set under the profile untrusted"),
], ids=["time", "tasks", "memory"])
def test_each_limit(podman, flags, script, expected, words):
    name = podman.start("--network=none", *flags, command=["sh", "-c", script])
    assert podman.output("wait", name) != "0"
    short_id = podman.output("ps", "--all", "--quiet")
    podman("rm", name)
    report = json.loads(execute(BUILD / "runcage", "explain", "--json", short_id).stdout)
    assert fate(report) == expected and words in report["reasons"][0]
    prefixed = execute(BUILD / "runcage", "explain", "--json", f"containerd://{short_id}")
    assert json.loads(prefixed.stdout) == report


def test_an_ordinary_user(rootless_podman):
    name = rootless_podman.start("--network=none", "--annotation=org.runcage.timeout=500ms")
    rootless_podman("wait", name)
    short_id = rootless_podman.output("ps", "--all", "--quiet")
    rootless_podman("rm", name)
    assert "killed it at its time limit" in rootless_podman.user.execute(
        BUILD / "runcage", "explain", short_id).stdout
