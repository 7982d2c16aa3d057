"""Why a pod's container has ended, in `kubectl describe pod` and from `explain` on the node."""

import json

import pytest

from harness.endings import HOG, SWARM, fate
from harness.kubernetes import DOZES, WAIT, container, pod

pods = pytest.mark.pods


def explained(cluster, id):
    """Once containerd has deleted its task."""
    def report():
        text = cluster.on_node("runcage", "explain", "--ending", "--json", id, check=False)
        return text and json.loads(text)["deleted"] and json.loads(text)
    return cluster.wait(report, "the delete")


def assert_told(cluster, name, words, expected):
    message = cluster.wait_for(name, "terminated")["message"]
    assert words in message and words in cluster.output("describe", "pod", name)
    assert fate(explained(cluster, cluster.container_id(name))) == expected
    return message


@pods(pod("annotated", WAIT, annotations={"org.runcage.timeout": "3s"}),
      pod("limited", WAIT, runtime="runcage-limited"))
def test_time_limits_are_named_and_spare_the_pause_container(cluster):
    for name, source in ("annotated", "the annotation"), ("limited", "runcage set"):
        assert_told(cluster, name, f"reached the time limit of 3s, which {source}",
                    ("timeout", 137, ["timeout"]))
        holder, = cluster.on_node(
            "ctr", "--namespace=k8s.io", "containers", "list", "--quiet",
            f'labels."io.kubernetes.pod.name"=={name},labels."io.cri-containerd.kind"==sandbox'
        ).split()
        assert explained(cluster, holder)["limits_hit"] == []


@pods(pod("swarm", container(f"echo my own words >/tmp/why; {SWARM}",
                             terminationMessagePath="/tmp/why")))
def test_the_task_limit_is_named_after_the_workloads_own_message(cluster):
    message = assert_told(cluster, "swarm", "reached the task limit of 256", ("exit", 2, ["pids"]))
    assert message.startswith("my own words\nreached")


@pods(pod("hog", container(HOG, resources={"requests": {"memory": "700Mi"}})))
def test_the_default_limit_on_memory_is_named(cluster):
    message = assert_told(cluster, "hog", "out of memory at 512 MiB, which runcage set",
                          ("memory", 137, ["memory"]))
    assert "states no memory limit" in message
    assert cluster.wait_for("hog", "terminated")["reason"] == "OOMKilled"


@pods(pod("unwakeable", WAIT, annotations=DOZES))
def test_a_failed_wake_is_named(cluster):
    cluster.wait_to_doze("unwakeable")
    record = cluster.on_node("cat", f"/run/runcage/{cluster.container_id('unwakeable')}/state.json")
    cluster.on_node("rm", json.loads(record)["hibernation"]["image"] + "/inventory.img")
    cluster.exec("unwakeable", "true", check=False)
    assert "inventory.img is missing" in assert_told(
        cluster, "unwakeable", "runcage could not wake it", ("wake", 137, []))
