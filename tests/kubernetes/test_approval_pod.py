"""Approval for a pod, by the profile of its RuntimeClass, whose approver refuses one word."""

import json

import pytest

from harness.kubernetes import container, pod

WAIT = "trap exit TERM; sleep infinity & wait"


@pytest.mark.pods(pod("asking", WAIT, container("echo forbidden", "refused"),
                      runtime="runcage-asking"))
def test_each_container_and_exec_of_a_pod_is_asked_about(cluster):
    assert "not today" in cluster.wait_for("asking", "terminated", "refused")["message"]
    assert cluster.exec("asking", "touch /tmp/approved; ls /tmp") == "approved"
    assert "not today" in cluster.fails("exec", "asking", "--container", "main", "--",
                                        "touch", "/tmp/forbidden")
    assert cluster.exec("asking", "ls /tmp") == "approved"

    requests = map(json.loads, cluster.on_node("cat", "/var/log/asked.jsonl").splitlines())
    assert {(request["action"], request["command"][-1]) for request in requests} >= {
        ("start", WAIT), ("start", "echo forbidden"), ("exec", "/tmp/forbidden"),
        ("exec", "ls /tmp")}
