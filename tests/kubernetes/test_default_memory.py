"""A request for memory does not reach the runtime, so a pod is told whose limit ended it."""

import pytest

from harness.kubernetes import container, pod


@pytest.mark.pods(pod("requesting", container("exec dd if=/dev/zero of=/dev/null bs=600M count=1",
                                              resources={"requests": {"memory": "700Mi"}})))
def test_a_pod_that_ends_at_the_default_limit_says_that_it_was_the_profiles(cluster):
    ended = cluster.wait_for("requesting", "terminated")
    assert ended["reason"] == "OOMKilled"
    assert "512 MiB, which runcage set under the profile untrusted" in ended["message"]
