"""Pods under a real kubelet. The tests share one node."""

import pytest
import yaml

from harness import TIMEOUT, TOP
from harness.engines import IMAGE
from harness.kubernetes import DOZES, SERVE, WAIT, container, pod
from harness.shim import REMEMBER

pods = pytest.mark.pods
SURVEY = """ls /sys/class/net | xargs; grep CapBnd /proc/self/status | cut -f2
    touch /file 2>/dev/null && echo writable || echo read-only
    test -s /var/run/secrets/kubernetes.io/serviceaccount/token && echo token || echo no token"""
HARDENED = ["0" * 16, "read-only", "no token"]


def example(name):
    """A manifest of the examples, with the node's one image."""
    text = (TOP / "examples/kubernetes" / name).read_text()
    return yaml.safe_load(text.replace("busybox:1.37", IMAGE)
                          .replace("idle-pause: 60s", "idle-pause: 2s"))


@pods(pod("plain", WAIT, container(SERVE, "server")), pod("stock", WAIT, runtime="runc"))
def test_a_pod_with_no_security_context_is_hardened(cluster):
    assert cluster.exec("stock", SURVEY).splitlines() == [
        "eth0 lo", "00000000a80425fb", "writable", "token"]
    assert cluster.exec("plain", SURVEY).splitlines() == ["lo", *HARDENED]
    cluster.wait(lambda: cluster.exec("plain", "wget -qO- 127.0.0.1", check=False) == "hello",
                 "an answer over loopback")


@pods(pod("web", container(SERVE, readinessProbe={"httpGet": {"port": 80}, "periodSeconds": 1}),
          runtime="runcage-networked"))
def test_a_networked_pod_answers_an_http_probe(cluster):
    cluster.wait(lambda: cluster.status("web").get("ready"), "the probe to succeed")
    assert cluster.exec("web", SURVEY).splitlines() == ["eth0 lo", *HARDENED]


@pods(pod("remapped", WAIT, container(SERVE, "server"), hostUsers=False))
def test_a_pod_in_a_user_namespace(cluster):
    assert cluster.exec("remapped", SURVEY).splitlines() == ["lo", *HARDENED]
    inside, outside, _ = cluster.exec("remapped", "cat /proc/self/uid_map").split()
    assert inside == cluster.exec("remapped", "stat -c %u /bin/sh") == "0" != outside
    cluster.wait(lambda: cluster.exec("remapped", "wget -qO- 127.0.0.1", check=False) == "hello",
                 "an answer over loopback")


@pods(pod("privileged", container(WAIT, securityContext={"privileged": True})))
def test_a_privileged_pod_is_refused_by_name(cluster):
    cluster.wait(lambda: "profile" in cluster.output("describe", "pod", "privileged"), "a refusal")
    assert "running" not in cluster.status("privileged")["state"]


@pods(pod("failing", "echo out; echo err >&2; exit 42"))
def test_logs_and_exit_codes(cluster):
    assert cluster.wait_for("failing", "terminated")["exitCode"] == 42
    assert sorted(cluster.logs("failing").split()) == ["err", "out"]


@pods(pod("shell", container(WAIT, readinessProbe={"exec": {"command": ["true"]},
                                                   "timeoutSeconds": 30})))
def test_exec(cluster):
    cluster.wait(lambda: cluster.status("shell").get("ready"), "the exec probe to succeed")
    assert cluster.output("exec", "-i", "shell", "--", "wc", "-c", input="x" * 200000) == "200000"
    with cluster.on_terminal("exec", "-it", "shell", "--", "sh") as (terminal, client):
        terminal.read_until("# ")
        terminal.write("until [ \"$(stty size)\" = '40 100' ]; do sleep 0.1; done; tty; exit 3\n")
        terminal.read_until("/dev/pts/0")
        assert client.wait(TIMEOUT) == 3


@pods(pod("reader", container("read line; echo got $line; " + WAIT, stdin=True)))
def test_attach_and_cp(cluster, tmp_path):
    cluster.wait_for("reader", "running")
    with cluster.on_terminal("attach", "-i", "reader") as (terminal, _):
        terminal.write("it\n")
        terminal.read_until("got it")
    (tmp_path / "sent").write_text("copied")
    cluster.output("cp", tmp_path / "sent", "reader:/tmp/file")
    assert cluster.output("exec", "reader", "--", "cat", "/tmp/file") == "copied"


@pods(pod("greedy", container("exec tail /dev/zero", resources={"limits": {"memory": "32Mi"}})))
def test_oom_killed(cluster):
    ended = cluster.wait_for("greedy", "terminated")
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)


@pods({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "data": {"k": "set"}},
      pod("volumes", container("cat /shared/note /map/k", volumeMounts=[
          {"name": "shared", "mountPath": "/shared"}, {"name": "map", "mountPath": "/map"}]),
          initContainers=[container("echo first >/shared/note", "first",
                                    volumeMounts=[{"name": "shared", "mountPath": "/shared"}])],
          volumes=[{"name": "shared", "emptyDir": {}},
                   {"name": "map", "configMap": {"name": "map"}}]))
def test_init_containers_and_volumes(cluster):
    assert cluster.wait_for("volumes", "terminated")["exitCode"] == 0
    assert cluster.logs("volumes") == "first\nset"


@pods(pod("small", container("echo started", resources={"limits": {"cpu": "100m"}})))
def test_a_pod_limited_to_100m_starts(cluster):
    assert cluster.wait_for("small", "terminated")["exitCode"] == 0


@pods(pod("measured", "head -c 17000000 /dev/zero >/tmp/ballast; " + WAIT))
def test_statistics(cluster):
    def measured():
        summary = cluster.get("/api/v1/nodes/node1/proxy/stats/summary")
        return any(each.get("memory", {}).get("workingSetBytes", 0) >= 16 << 20
                   and each["cpu"]["usageCoreNanoSeconds"] > 0
                   for stats in summary["pods"] or [] if stats["podRef"]["name"] == "measured"
                   for each in stats["containers"] or [])

    cluster.wait(measured, "the pod's figures")


@pods(example("job.yaml"), example("pod.yaml"))
def test_the_examples(cluster):
    cluster("wait", "--for=condition=Complete", "job/untrusted-script", f"--timeout={TIMEOUT}s")
    assert cluster.output("logs", "job/untrusted-script") == "interfaces: lo"
    assert cluster.exec("workspace", "echo kept >note; cat note", "workspace") == "kept"


@pods(pod("idle", REMEMBER, container(SERVE, "server"), annotations=DOZES, restartPolicy="Always"))
def test_an_idle_pod_hibernates_and_wakes_also_across_restarts(cluster):
    cluster.wait_to_doze("idle")
    assert cluster.pod_status("idle")["phase"] == "Running"
    cluster.wait_to_doze("idle", "server")
    assert cluster.exec("idle", "wget -qO- 127.0.0.1") == "hello"
    cluster.assert_remembers("idle")

    cluster.wait_to_doze("idle")
    cluster.exec("idle", "kill 1", "server", check=False)
    cluster.wait(lambda: cluster.status("idle", "server")["restartCount"] == 1, "the restart")
    cluster.wait(lambda: cluster.exec("idle", "wget -qO- 127.0.0.1", check=False) == "hello",
                 "an answer over loopback")

    cluster.wait_to_doze("idle")
    cluster.restart_containerd()
    cluster.wait(lambda: cluster.exec("idle", "echo back", "server", check=False), "the kubelet")
    assert cluster.hibernates("idle")
    cluster.assert_remembers("idle")
