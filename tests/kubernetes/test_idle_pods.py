"""Pods that hibernate or are checkpointed, while the kubelet changes things around them."""

import json

import pytest

from harness.kubernetes import DOZES, SERVE, container, pod
from harness.shim import REMEMBER

pods = pytest.mark.pods
HOLD = "head -c $(({} << 20)) /dev/urandom >/tmp/data; " + REMEMBER
CONNECTED = ["until netstat -tln | grep :80; do sleep 0.1; done; sleep infinity | nc 127.0.0.1 80",
             container("sleep infinity | nc -l -p 80", "peer")]
READ_ON = "exec 3<{}; trap 'echo $(cat <&3)' USR1; trap exit TERM"
READ_ON += "; while :; do sleep infinity & wait; done"
SHARED = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}


def resize(cluster, name, **limits):
    cluster("patch", "pod", name, "--subresource=resize", "--patch", json.dumps(
        {"spec": {"containers": [{"name": "main", "resources": {"limits": limits}}]}}))


def image_of(cluster, name):
    record = cluster.on_node("cat", f"/run/runcage/{cluster.container_id(name)}/state.json")
    return json.loads(record)["hibernation"]["image"]


@pods(pod("log", container(READ_ON.format("/shared/log"), **SHARED),
          container(SERVE, "writer", **SHARED), annotations=DOZES,
          initContainers=[container("echo first >/shared/log", "first", **SHARED)],
          volumes=[{"name": "shared", "emptyDir": {}}]))
def test_a_shared_log_grows_while_its_reader_hibernates(cluster):
    cluster.wait_to_doze("log")
    cluster.exec("log", "echo second >>/shared/log", "writer")
    assert cluster.hibernates("log")
    cluster.exec("log", "kill -USR1 1")
    cluster.wait(lambda: cluster.logs("log") == "first second", "it to read on")


@pods({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "set"}, "data": {"k": "old"}},
      pod("configured", container(READ_ON.format("/shared/k"), **SHARED),
          container(SERVE, "witness", **SHARED), annotations=DOZES,
          volumes=[{"name": "shared", "configMap": {"name": "set"}}]))
def test_a_config_map_changes_while_its_file_is_open(cluster):
    cluster.wait_to_doze("configured")
    cluster("patch", "configmap", "set", "--patch", '{"data": {"k": "newer"}}')
    # The kubelet would otherwise look at the volume again only after a minute.
    cluster("annotate", "pod", "configured", "look=again")
    cluster.wait(lambda: cluster.exec("configured", "cat /shared/k", "witness") == "newer",
                 "the volume to change")
    assert cluster.hibernates("configured")
    assert cluster.exec("configured", "kill -USR1 1; cat /shared/k") == "newer"
    cluster.wait(lambda: cluster.logs("configured") == "old", "it to read what it had open")


@pods(pod("shrunk", container(HOLD.format(60), resources={"limits": {"memory": "128Mi"},
                                                          "requests": {"memory": "8Mi"}}),
          annotations=DOZES))
def test_a_resize_beneath_what_it_needs_to_wake_waits(cluster):
    cluster.wait_to_doze("shrunk")
    resize(cluster, "shrunk", memory="32Mi")
    cluster.wait(lambda: any(each["type"] == "PodResizeInProgress" and each.get("reason") == "Error"
                             for each in cluster.pod_status("shrunk")["conditions"]), "the error")
    assert cluster.status("shrunk")["resources"]["limits"]["memory"] == "128Mi"
    cluster.assert_remembers("shrunk")


@pods(pod("within", HOLD.format(1), annotations=DOZES, runtime="runcage-bounded"),
      pod("beyond", HOLD.format(30), annotations=DOZES, runtime="runcage-bounded"))
def test_the_profile_bounds_the_images_of_idle_pods(cluster):
    cluster.wait_to_doze("within")
    assert image_of(cluster, "within").startswith("/var/lib/bounded/")
    cluster.wait(lambda: "hibernationLimit of 20 MiB" in cluster.on_node(
        "cat", "/var/log/containerd.log"), "the refusal")
    assert not cluster.hibernates("beyond")
    assert int(cluster.on_node("du", "-sm", "/var/lib/bounded").split()[0]) <= 20
    cluster.assert_remembers("beyond")


@pods(pod("lost", REMEMBER, annotations=DOZES, restartPolicy="Always"))
def test_a_pod_that_can_never_wake_is_restarted_and_says_why(cluster):
    cluster.wait_to_doze("lost")
    cluster.on_node("rm", image_of(cluster, "lost") + "/inventory.img")
    cluster.exec("lost", "true", check=False)
    cluster.wait(lambda: cluster.status("lost")["restartCount"] == 1, "the restart")
    ended = cluster.status("lost")["lastState"]["terminated"]
    assert ended["exitCode"] == 137 and "inventory.img is missing" in ended["message"]
    assert cluster.exec("lost", "echo back") == "back"


@pods(pod("sleeper", container("exec sleep infinity"), annotations=DOZES,
          terminationGracePeriodSeconds=3600),
      pod("graceful", REMEMBER, annotations=DOZES, terminationGracePeriodSeconds=3600))
def test_a_hibernated_pod_is_deleted_without_its_grace_period(cluster):
    for name in "sleeper", "graceful":
        cluster.wait_to_doze(name)
    cluster("delete", "pod", "sleeper", "graceful")


@pods(pod("resized", container(REMEMBER, resources={"limits": {"memory": "64Mi", "cpu": "100m"},
                                                    "requests": {"memory": "8Mi", "cpu": "10m"}}),
          annotations=DOZES))
def test_a_pod_is_resized_in_place_while_it_hibernates(cluster):
    limits = {"memory": "96Mi", "cpu": "200m"}
    cluster.wait_to_doze("resized")
    resize(cluster, "resized", **limits)
    cluster.wait(lambda: cluster.status("resized")["resources"]["limits"] == limits, "the resize")
    cluster.assert_remembers("resized")
    files = "memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us"
    found = cluster.exec("resized", f"cd /sys/fs/cgroup; cat {files} 2>/dev/null; true")
    assert found.split()[:2] == [str(96 << 20), "20000"]


def checkpoint(cluster, name, **options):
    """Asks the kubelet, and returns its answer."""
    cluster.wait_for(name, "running")
    return cluster("create", "--filename=/dev/null", "--raw",
                   f"/api/v1/nodes/node1/proxy/checkpoint/default/{name}/main", **options)


@pods(pod("evidence", REMEMBER), pod("evidence-asleep", REMEMBER, annotations=DOZES))
def test_the_checkpoint_api_of_the_kubelet(cluster):
    cluster.wait_to_doze("evidence-asleep")
    for name in "evidence", "evidence-asleep":
        archive, = json.loads(checkpoint(cluster, name).stdout)["items"]
        needed = {"checkpoint/inventory.img", "spec.dump", "dump.log", "stats-dump"}
        assert not needed - set(cluster.on_node("tar", "-tf", archive).split()), name
        cluster.assert_remembers(name)


@pods(pod("connected", *CONNECTED),
      pod("connected-and-allowed", *CONNECTED, runtime="runcage-tcp"))
def test_a_profile_lets_a_checkpoint_hold_tcp_connections(cluster):
    for name in "connected", "connected-and-allowed":
        cluster.wait(lambda: "ESTABLISHED" in cluster.exec(name, "netstat -tn"), "a connection")
    assert "a TCP connection is open" in checkpoint(cluster, "connected", check=False).stderr
    checkpoint(cluster, "connected-and-allowed")
    assert "ESTABLISHED" in cluster.exec("connected-and-allowed", "netstat -tn")
