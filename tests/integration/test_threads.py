"""The library, called by a program with threads."""

import os

import pytest

from harness import BUILD, execute

pytestmark = pytest.mark.not_in_vm


@pytest.mark.parametrize("profile, extra", [
    ("untrusted", None), ("untrusted", "user namespace"), ("untrusted", "monitor"), ("oci", None)])
def test_threads_run_containers_side_by_side(runtime, bundle, tmp_path, profile, extra):
    bundle.args("sleep", "1000").process["user"] = {"uid": 1200, "gid": 1200, "additionalGids": [7]}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"names": ["sync"], "action": "SCMP_ACT_ERRNO"}]}
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/mnt", "rbind")
    if extra == "user namespace":
        bundle.user_namespace()
    if extra == "monitor":
        bundle.config["annotations"] = {"org.runcage.timeout": "1h"}
    if profile == "oci":
        # So long a source is mounted by a further child.
        bundle.mount("/tmp", "tmpfs", "x" * 300)
    # With one arena, every thread takes the same lock for malloc().
    execute(BUILD / "threads-test", runtime.root, profile, bundle.save(),
            env={**os.environ, "MALLOC_ARENA_MAX": "1"})
    runtime.assert_clean()
