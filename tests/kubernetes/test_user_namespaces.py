"""Pods that never run as the node's root: by a profile's userNamespace, or by hostUsers: false."""

import json

import pytest

from harness.kubernetes import DOZES, WAIT, container, pod
from harness.user_namespace import LEASED

pods = pytest.mark.pods
SHARED = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
SERVER = container("""umask 077; echo written >/shared/file; echo root >/bin/added
    head -c 8 /dev/urandom | xxd -p >/tmp/index.html; exec httpd -f -p 80 -h /tmp""", **SHARED)
CLIENT = container(WAIT, "client", **SHARED)
VOLUMES = [{"name": "shared", "emptyDir": {}}]


def first_id(cluster, name, container="main"):
    inside, outside, _ = cluster.exec(name, "cat /proc/self/uid_map", container).split()
    assert inside == "0"
    return int(outside)


def assert_serves_across_a_hibernation(cluster, name):
    def page():
        return cluster.on_node("busybox", "wget", "-qO-", cluster.pod_status(name)["podIP"],
                               check=False)

    first = first_id(cluster, name, "client")
    cluster.wait(page, "an answer")
    word = page()
    cluster.wait_to_doze(name)
    assert page() == word
    assert first_id(cluster, name) == first
    owners = cluster.exec(name, "stat -c %u:%g /bin/sh /bin/added /shared/file /etc/hosts")
    assert owners.split() == ["0:0"] * 4
    assert cluster.exec(name, "cat /shared/file; wget -qO- 127.0.0.1", "client").split() == [
        "written", word.strip()]
    assert cluster.status(name)["restartCount"] == 0
    return first


@pods(pod("mapped", SERVER, CLIENT, runtime="runcage-mapped", annotations=DOZES, volumes=VOLUMES),
      pod("mapped-too", WAIT, runtime="runcage-mapped", shareProcessNamespace=True))
def test_a_profile_gives_each_pod_ids_of_its_own(cluster):
    first = assert_serves_across_a_hibernation(cluster, "mapped")
    other = first_id(cluster, "mapped-too")
    assert first in LEASED and other in LEASED and first != other
    assert len(cluster.on_node("sh", "-c", f"ls /run/runcage-ids/*/{other}*").split()) == 2
    cluster("delete", "pod", "mapped-too", "--wait=false")
    cluster.wait(lambda: str(other) not in cluster.on_node("ls", "-R", "/run/runcage-ids"),
                 "the ids to be returned")


@pods(pod("own-users", SERVER, CLIENT, runtime="runcage-service", annotations=DOZES,
          volumes=VOLUMES, hostUsers=False))
def test_host_users_false_under_a_profile(cluster):
    first = assert_serves_across_a_hibernation(cluster, "own-users")
    id = cluster.container_id("own-users")
    given = json.loads(cluster.on_node(
        "cat", json.loads(cluster.on_node("runcage", "state", id))["bundle"] + "/config.json"))
    assert first == given["linux"]["uidMappings"][0]["hostID"] > 0
    stored = f"/run/runcage/{id}/profile.json"
    assert json.loads(cluster.on_node("cat", stored))["name"] == "service"
