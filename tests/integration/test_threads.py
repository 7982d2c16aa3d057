"""The library, called by a program with threads."""

import os

import pytest

from harness import BUILD, execute

pytestmark = pytest.mark.not_in_vm


@pytest.mark.parametrize("profile, user_namespace", [
    ("untrusted", False), ("untrusted", True), ("oci", False)])
def test_threads_run_containers_side_by_side(runtime, bundle, tmp_path, profile, user_namespace):
    bundle.args("sleep", "1000").process["user"] = {"uid": 1200, "gid": 1200, "additionalGids": [7]}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"names": ["sync"], "action": "SCMP_ACT_ERRNO"}]}
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/mnt", "rbind")
    if user_namespace:
        bundle.user_namespace()
    if profile == "oci":
        # So long a source is mounted by a further child.
        bundle.mount("/tmp", "tmpfs", "x" * 300)
    # With one arena, every thread takes the same lock for malloc().
    execute(BUILD / "threads-test", runtime.root, profile, bundle.save(),
            env={**os.environ, "MALLOC_ARENA_MAX": "1"})
    runtime.assert_clean()
