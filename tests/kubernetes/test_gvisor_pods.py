"""Pods of the chart's RuntimeClasses for gVisor. Their egress is in test_egress_pod.py."""

import json

import pytest

from harness import TIMEOUT
from harness.kubernetes import DOZES, SERVE, WAIT, container, pod

pods = pytest.mark.pods
KERNEL = "dmesg | grep -o 'Starting gVisor'"
SHARED = [{"name": "shared", "mountPath": "/shared"}]


@pods({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "gv"}, "data": {"k": "set"}},
      pod("gv-web",
          container(f"cat /shared/note /map/k; echo; {SERVE}",
                    volumeMounts=[*SHARED, {"name": "map", "mountPath": "/map"}],
                    readinessProbe={"httpGet": {"port": 80}, "periodSeconds": 1}),
          container(WAIT, "second", volumeMounts=SHARED),
          initContainers=[container(f"{KERNEL} >/shared/note", "first", volumeMounts=SHARED)],
          volumes=[{"name": "shared", "emptyDir": {}},
                   {"name": "map", "configMap": {"name": "gv"}}],
          runtime="runcage-gvisor-networked"))
def test_a_networked_pod(cluster):
    cluster.wait(lambda: cluster.status("gv-web").get("ready"), "the probe to succeed")
    assert cluster.logs("gv-web") == "Starting gVisor\nset"
    address = cluster.pod_status("gv-web")["podIP"]
    assert cluster.on_node("curl", "-sS", "--noproxy", "*", address) == "hello\n"
    assert cluster.exec("gv-web", f"""{KERNEL}; hostname; wget -qO- 127.0.0.1
        echo more >>/shared/note; echo memory >/dev/shm/file""", "second").splitlines() == [
        "Starting gVisor", "gv-web", "hello"]
    assert cluster.exec("gv-web", "tail -n 1 /shared/note; cat /dev/shm/file") == "more\nmemory"
    assert cluster.output("exec", "-i", "gv-web", "--", "wc", "-c", input="x" * 200000) == "200000"
    with cluster.on_terminal("exec", "-it", "gv-web", "--", "sh") as (terminal, client):
        terminal.read_until("# ")
        terminal.write("test -t 0 && exit 3\n")
        assert client.wait(TIMEOUT) == 3

    # The pause container too.
    holder, = (each for each in json.loads(cluster.on_node("runcage", "list", "--format=json"))
               if each["annotations"]["io.kubernetes.cri.sandbox-name"] == "gv-web"
               and each["annotations"]["io.kubernetes.cri.container-type"] == "sandbox")
    assert cluster.on_node("pgrep", "-c", "--ns", holder["pid"], "--nslist", "pid",
                           "-f", "^runsc-sandbox") == "1\n"
    assert cluster.get("/api/v1/namespaces/default/pods/gv-web")["spec"]["overhead"] == {
        "memory": "32Mi"}
    cluster("delete", "pod", "gv-web")


@pods(pod("gv-ends", "echo out; echo err >&2; ip -o link | wc -l; ulimit -u; exit 42",
          container("exec tail /dev/zero", "greedy", resources={"limits": {"memory": "96Mi"}}),
          container(WAIT, "hangs", livenessProbe={"exec": {"command": ["sleep", "infinity"]},
                                                  "failureThreshold": 1, "periodSeconds": 1}),
          runtime="runcage-gvisor"))
def test_logs_exit_codes_and_limits(cluster):
    assert cluster.wait_for("gv-ends", "terminated")["exitCode"] == 42
    assert sorted(cluster.logs("gv-ends").split()) == ["1", "256", "err", "out"]
    ended = cluster.wait_for("gv-ends", "terminated", "greedy")
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)
    cluster.wait_for("gv-ends", "terminated", "hangs")
    assert "timed out" in cluster.output("describe", "pod", "gv-ends")


@pods(pod("gv-pids", WAIT, runtime="runcage-gvisor", shareProcessNamespace=True),
      pod("gv-idle", WAIT, runtime="runcage-gvisor", annotations=DOZES))
def test_what_is_refused_is_named(cluster):
    for name, what in ("gv-pids", "a shared PID namespace"), ("gv-idle", "idle pods"):
        cluster.wait(lambda: f"gvisor does not support {what}" in cluster.output(
            "describe", "pod", name), "a refusal")
        assert "running" not in cluster.status(name)["state"]
    cluster("delete", "pod", "gv-pids", "gv-idle", "--wait=false")
