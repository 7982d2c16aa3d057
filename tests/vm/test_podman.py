"""Podman as most hosts run it: on cgroup v2, with systemd as its cgroup manager."""

import json

import pytest

from harness import execute, wait_until
from harness.endings import SWARM

pytestmark = pytest.mark.systemd

LIMITS = "cd /sys/fs/cgroup; cat pids.max memory.max; grep CapEff /proc/self/status | cut -f 2"


def podman_run(runtime, bundle, *options, script):
    return ["podman", "--runtime", runtime.binary, "--cgroup-manager", "systemd", "run", "--rm",
            "--network", "none", *options, "--rootfs", bundle.rootfs, "/bin/sh", "-c", script]


def test_root_gets_the_profile_and_podmans_apparmor_profile(runtime, bundle):
    script = LIMITS + "; cat /proc/self/attr/current"
    *limits, apparmor = execute(*podman_run(runtime, bundle, script=script)).stdout.splitlines()
    assert limits == ["256", str(512 << 20), "0" * 16]
    assert apparmor.startswith("containers-default") and apparmor.endswith("(enforce)")


def test_an_ordinary_user_gets_the_profile_and_their_own_limit(runtime, bundle, user):
    user.own(bundle.path)
    result = user.execute(*podman_run(runtime, bundle, "--memory", "64m", script=LIMITS))
    assert result.stdout.split() == ["256", str(64 << 20), "0" * 16]


def test_limits_that_were_hit_are_known_after_systemd_has_removed_the_cgroup(runtime, bundle):
    script = f"hostname; tail /dev/zero; {SWARM}"
    result = execute(*podman_run(runtime, bundle, "--memory=16m", "--pids-limit=8", script=script),
                     check=False)
    explain = execute(runtime.binary, "explain", "--json", result.stdout.strip())
    assert json.loads(explain.stdout)["limits_hit"] == ["memory", "pids"]
    wait_until(lambda: "runcage-limits" not in runtime.snapshot.added_processes())
