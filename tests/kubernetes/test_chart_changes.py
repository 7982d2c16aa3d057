"""The chart is upgraded and removed beneath running and hibernated pods.

These tests run last, and in this order.
"""

import json
import os
import shutil

import pytest

from harness import BUILD, execute
from harness.host import SCRIPTS
from harness.kubernetes import CHART, DOZES, INSTALLED, WAIT, container, pod
from harness.shim import REMEMBER

pods = pytest.mark.pods
CONFIG = "/etc/containerd/config.toml"
WITNESSES = (pod("runs", REMEMBER, container(WAIT, "ends"), restartPolicy="Always",
                 runtime="runcage-tcp"),
             pod("sleeps", REMEMBER, annotations=DOZES))
for witness in WITNESSES:
    witness["metadata"]["labels"] = {"witness": "yes"}


def upgrade(cluster, **values):
    cluster.helm("upgrade", "runcage", CHART, "--reset-then-reuse-values", "--values=-",
                 input=json.dumps(values))


def wait_for_rollout(cluster):
    cluster("rollout", "status", "--namespace=runcage", "daemonset/runcage-installer")


def handlers(cluster):
    labels = cluster.get("/api/v1/nodes/node1")["metadata"]["labels"]
    return {key.split("/")[1] for key in labels if key.startswith("handler.runcage.org/")}


def criu_of(cluster, name):
    record = cluster.on_node("cat", f"/run/runcage/{cluster.container_id(name)}/state.json")
    return json.loads(record)["hibernation"]["criu"]


def is_unschedulable(cluster, name):
    return any("node affinity/selector" in each.get("message", "")
               for each in cluster.pod_status(name).get("conditions", []))


def assert_unharmed(cluster):
    cluster.wait(lambda: cluster.exec("runs", "echo up", check=False), "the kubelet")
    assert cluster.hibernates("sleeps")
    for name in "runs", "sleeps":
        cluster.assert_remembers(name)


def import_another_build(cluster, folder):
    for program in BUILD.iterdir():
        (folder / program.name).symlink_to(program)
    (folder / "approve").unlink()
    shutil.copy(BUILD / "runcage-tar", folder / "approve")
    with (folder / "image.tar").open("wb") as archive:
        execute(SCRIPTS / "chart-image", "localhost/runcage:next", stdout=archive,
                env={**os.environ, "RUNCAGE_BUILD": str(folder)})
    cluster.on_node("ctr", "-n", "k8s.io", "images", "import", folder / "image.tar")


@pods(*WITNESSES)
def test_an_upgrade_harms_no_pod_and_does_not_restart_containerd(cluster, tmp_path):
    cluster("delete", "jobs,pods", "--selector=!witness", "--grace-period=1")
    import_another_build(cluster, tmp_path)
    cluster.wait_to_doze("sleeps")
    old, pid = cluster.on_node("realpath", INSTALLED).strip(), cluster.containerd_pid()
    unused = "/opt/runcage/build-" + "0" * 16
    cluster.on_node("mkdir", unused)
    upgrade(cluster, image="localhost/runcage:next", profiles={"tcp": {"limits": {"pids": 77}}})
    cluster.wait(lambda: cluster.on_node("realpath", INSTALLED).strip() != old, "the new build")
    wait_for_rollout(cluster)
    new = cluster.on_node("realpath", INSTALLED).strip()
    cluster.apply(pod("upgraded", REMEMBER, annotations=DOZES, runtime="runcage-tcp"))

    assert cluster.containerd_pid() == pid
    assert set(cluster.on_node("sh", "-c", "ls -d /opt/runcage/build-*").split()) == {old, new}
    assert criu_of(cluster, "sleeps").startswith(old)
    assert_unharmed(cluster)
    cluster.wait_to_doze("upgraded")
    assert criu_of(cluster, "upgraded").startswith(new)
    limit = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>/dev/null; true"
    assert [cluster.exec(name, limit) for name in ("runs", "upgraded")] == ["256", "77"]


@pytest.mark.full
def test_a_mistake_in_a_profile_changes_nothing_on_the_node(cluster):
    survey = "sh", "-c", f"cat {CONFIG} /etc/runcage/profiles/*"
    before = cluster.on_node(*survey), handlers(cluster)
    upgrade(cluster, profiles={"typo": {"limit": {}}, "limited": {"limits": {"pids": 9}}})
    cluster.wait(lambda: "typo.json" in cluster.output("events", "-n", "runcage"), "the cause")
    assert (cluster.on_node(*survey), handlers(cluster)) == before
    upgrade(cluster, profiles={"typo": None})
    wait_for_rollout(cluster)


@pods(*WITNESSES)
def test_a_configuration_that_containerd_does_not_survive_is_put_back(cluster):
    cluster.wait_to_doze("sleeps")
    config, before = cluster.on_node("cat", CONFIG), handlers(cluster)
    spoil = f"""grep -q fatal {CONFIG} && echo [ >>{CONFIG}
        kill $(cat /run/kubernetes/containerd.pid)"""
    upgrade(cluster, profiles={"fatal": {"extends": "tcp"}},
            containerd={"restartCommand": ["sh", "-c", spoil], "restartSeconds": 4})
    cluster.apply(pod("premature", WAIT, runtime="runcage-fatal"))
    cluster.wait(lambda: "does not answer on /run/containerd/containerd.sock. " + CONFIG
                 in cluster.output("events", "--namespace=runcage"), "the reason")
    assert (cluster.on_node("cat", CONFIG), handlers(cluster)) == (config, before)
    assert is_unschedulable(cluster, "premature")
    upgrade(cluster, profiles={"fatal": None}, containerd={"restartSeconds": 90})
    assert_unharmed(cluster)
    wait_for_rollout(cluster)


@pods(*WITNESSES)
def test_removal_harms_no_pod(cluster):
    cluster.wait_to_doze("sleeps")
    assert "runcage-service" in handlers(cluster)
    cluster("delete", "pods", "--selector=!witness", "--grace-period=1")
    cluster.helm("uninstall", "runcage")
    assert "runcage" not in cluster.output("get", "runtimeclasses,clusterroles", "--output=name")
    assert not cluster.chart_pods("installer")
    assert handlers(cluster) == {"runcage", "runcage-tcp"}
    assert cluster.on_node("ls", "/etc/runcage/profiles").split() == ["tcp.json"]
    assert "runcage-service" not in cluster.on_node("cat", CONFIG)

    assert_unharmed(cluster)
    # Without one, the kubelet starts no container.
    cluster.apply({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runcage-tcp",
                   "metadata": {"name": "runcage-tcp"}})
    cluster.exec("runs", "kill 1", "ends", check=False)
    cluster.wait(lambda: cluster.status("runs", "ends")["restartCount"] == 1, "the restart")
    assert cluster.exec("runs", "ls /sys/class/net", "ends") == "lo"


def test_deletion_leaves_nothing(cluster):
    cluster.helm("uninstall", "runcage", "--ignore-not-found")
    cluster("delete", "jobs,pods", "--all", "--grace-period=1")
    survey = """ls /run/runcage; ls /run/runcage/.shims; cat /proc/[0-9]*/comm | grep shim
        grep v2.task /proc/self/mountinfo; find /sys/fs/cgroup -type d -path '*kubepods*/pod*/*'"""
    cluster.wait(lambda: not cluster.on_node("sh", "-c", survey, check=False), "the node to empty")


def test_only_a_labelled_node_has_runcage(cluster):
    cluster.helm("uninstall", "runcage", "--ignore-not-found")
    cluster("label", "node", "node1", "runcage.org/install-")
    # Without it, the node does not get gVisor's classes.
    cluster.on_node("rm", "/usr/local/sbin/runsc")
    cluster.helm("install", "runcage", CHART, "--values=/run/kubernetes/values.yaml",
                 "--set=gvisor.enabled=true")
    cluster.apply(pod("waits", "echo ran", runtime="runcage-service"))
    cluster.wait(lambda: is_unschedulable(cluster, "waits"), "the scheduler")
    assert not cluster.chart_pods("installer")

    cluster("label", "node", "node1", "runcage.org/install=true")
    assert cluster.wait_for("waits", "terminated")["exitCode"] == 0
    assert handlers(cluster) == {"runcage", "runcage-networked", "runcage-service"}
    cluster("delete", "pods", "--all", "--grace-period=1")
    cluster.wait(lambda: not cluster.on_node("runcage", "list", "--quiet"), "the pod to go")

    cluster("label", "node", "node1", "runcage.org/install-")
    survey = "ls", "-d", "/opt/runcage", "/etc/runcage"
    cluster.wait(lambda: not cluster.on_node(*survey, check=False), "the node to be cleaned")
    cluster.on_node("cmp", CONFIG, "/run/kubernetes/containerd.toml")
    assert not handlers(cluster)
