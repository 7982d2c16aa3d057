"""What the Helm chart has put on the cluster's node, and its metrics."""

import collections
import json
import re

import pytest

from harness.kubernetes import DOZES, INSTALLED, WAIT, pod
from harness.shim import REMEMBER

pods = pytest.mark.pods


def scrape(cluster):
    """Each series with its value."""
    running = cluster.wait(lambda: [each for each in cluster.chart_pods("metrics")
                                    if each["status"]["phase"] == "Running"], "the exporter")
    text = cluster.on_node("curl", "-sS", "--noproxy", "*", "--retry-connrefused", "--retry", "9",
                           f"http://{running[0]['status']['podIP']}:9477/metrics")
    assert "node_textfile_scrape_error 0" in text
    return collections.defaultdict(float, (
        (name, float(value)) for name, value in re.findall(r"(?m)^(runcage_.*) (\S+)$", text)))


@pods(pod("installed", REMEMBER, annotations=DOZES))
def test_the_node_needs_no_program_or_library_of_its_own(cluster):
    cluster.wait_to_doze("installed")
    build = cluster.on_node("realpath", INSTALLED).strip()
    record = cluster.on_node("cat", f"/run/runcage/{cluster.container_id('installed')}/state.json")
    hibernation = json.loads(record)["hibernation"]
    assert hibernation["criu"].startswith(build + "/")
    mapped = cluster.on_node("cat", f"/proc/{hibernation['holder']['pid']}/maps")
    assert {path.startswith(build + "/") for path in re.findall(r" (/.*\.so.*)", mapped)} == {True}

    # A node with nothing but busybox, whose tar CRIU could not use.
    bare = 'mount --bind /run/kubernetes/busybox /usr && exec "$0" doctor --json'
    findings = json.loads(cluster.on_node("unshare", "--mount", "sh", "-c", bare,
                                          f"{INSTALLED}/bin/runcage"))
    assert findings["CRIU"]["ok"] and findings["seccomp"]["ok"], findings
    cluster.assert_remembers("installed")


@pods(pod("scheduled", WAIT))
def test_a_runtime_class_chooses_the_node_and_adds_the_overhead(cluster):
    spec = cluster.get("/api/v1/namespaces/default/pods/scheduled")["spec"]
    assert spec["overhead"] == {"memory": "4Mi"}
    assert spec["nodeSelector"] == {"runcage.org/install": "true",
                                    "handler.runcage.org/runcage": "ready"}
    cluster.wait_for("scheduled", "running")


@pods(pod("by-hand", WAIT, runtime="by-hand"),
      pod("by-hand-networked", WAIT, runtime="by-hand-networked"))
def test_the_handlers_of_the_example_work_beside_the_charts(cluster):
    own = cluster.on_node("cat", "/run/kubernetes/containerd.toml")
    assert cluster.on_node("cat", "/etc/containerd/config.toml").startswith(own + "\n# Begin of ")
    survey = "ls /sys/class/net | xargs; touch /file 2>/dev/null || echo read-only"
    assert cluster.exec("by-hand", survey) == "lo\nread-only"
    assert cluster.exec("by-hand-networked", survey) == "eth0 lo\nread-only"


def test_the_installer_may_change_only_its_labels_on_its_node(cluster):
    installer, = cluster.chart_pods("installer")
    token = cluster.output("create", "token", "runcage-installer", "--namespace=runcage",
                           "--bound-object-kind=Pod",
                           f"--bound-object-name={installer['metadata']['name']}")
    cluster.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"},
                   "spec": {"unschedulable": True}})
    label = "--token", token, "label", "--dry-run=server", "node"
    cluster(*label, "node1", "handler.runcage.org/new=ready")
    assert "only its own node" in cluster.fails(*label, "other", "handler.runcage.org/new=ready")
    assert "only the labels of its handlers" in cluster.fails(*label, "node1", "pool=secret")
    assert "only the labels of its" in cluster.fails(*label, "node1", "runcage.org/install-")
    cluster("delete", "node", "other")


def test_what_serves_the_metrics_has_no_privileges(cluster):
    scrape(cluster)
    pid, = cluster.on_node("pgrep", "-f", "^prometheus-node-exporter").split()
    status = dict(line.split(":\t", 1) for line in
                  cluster.on_node("cat", f"/proc/{pid}/status").splitlines() if ":\t" in line)
    assert (status["Uid"].split(), status["CapBnd"]) == (["65534"] * 4, "0" * 16)
    assert (status["NoNewPrivs"], status["Seccomp"], status["NSpid"].split()[-1]) == ("1", "2", "1")
    assert "serviceaccount" not in cluster.on_node("cat", f"/proc/{pid}/mounts")


@pods(pod("counted", "head -c 3000000 /dev/urandom >/tmp/data; " + REMEMBER, annotations=DOZES),
      pod("counted-talks", "sleep infinity | nc -l -p 80 & while :; do sleep infinity | "
          "nc 127.0.0.1 80 & sleep 1; netstat -tn | grep -q ESTAB && break; done; " + WAIT,
          annotations=DOZES),
      pod("counted-too-large", "head -c 25000000 /dev/urandom >/tmp/data; " + REMEMBER,
          annotations=DOZES, runtime="runcage-bounded"))
def test_the_metrics(cluster):
    cluster.wait_to_doze("counted")
    wakes = json.loads(cluster.on_node("cat", "/run/runcage/.counters")).get("wakes", 0)
    cluster.assert_remembers("counted")
    cluster.wait_to_doze("counted")
    series = 'runcage_container_awake{{container="main",namespace="default",pod="{}",reason="{}"}}'
    for name, reason in ("counted-too-large", "failed"), ("counted-talks", "connection"):
        cluster.wait(lambda: scrape(cluster)[series.format(name, reason)] == 1, reason)
    assert scrape(cluster)['runcage_failures_total{action="hibernate"}'] > 0
    cluster.wait(lambda: not any('pod="counted"' in name for name in scrape(cluster)), "its sleep")
    cluster("delete", "pod", "counted-too-large", "counted-talks", "--wait=false")

    def agrees():
        """Other tests' pods come, go and doze meanwhile."""
        found = scrape(cluster)
        states = collections.Counter(
            each["annotations"].get("org.runcage.paused", each["status"])
            for each in json.loads(cluster.on_node("runcage", "list", "--format=json"))
            if each["annotations"]["io.kubernetes.cri.container-type"] == "container")
        counters = json.loads(cluster.on_node("cat", "/run/runcage/.counters"))
        on_disk = collections.Counter()
        for row in cluster.on_node("find", "/var/lib/runcage/hibernated", "/var/lib/bounded",
                                   "-type", "f", "-printf", "%b %h\n", check=False).splitlines():
            on_disk["warm" if "/.warm-" in row else "hibernated"] += 512 * int(row.split()[0])
        expected = {
            'runcage_containers{state="hibernated"}': states["hibernated"],
            'runcage_containers{state="running"}': states["running"],
            "runcage_hibernations_total": counters["hibernations"],
            "runcage_wake_seconds_count": counters["wakes"],
            "runcage_wake_seconds_sum": counters["wakeMs"] / 1000,
            'runcage_wake_seconds_bucket{le="0.25"}': counters["wakesWithin250Ms"],
            'runcage_failures_total{action="wake"}': counters.get("failedWakes", 0),
            'runcage_disk_bytes{kind="hibernated"}': on_disk["hibernated"],
            'runcage_disk_bytes{kind="warm"}': on_disk["warm"]}
        wrong = {key: (found.get(key), value) for key, value in expected.items()
                 if found.get(key) != value}
        print("the metrics and the node differ in", wrong)
        return not wrong and found

    found = cluster.wait(agrees, "the metrics to agree with the node")
    assert found["runcage_wake_seconds_count"] > wakes and found["runcage_wake_seconds_sum"] > 0
    assert found['runcage_disk_bytes{kind="hibernated"}'] > 3000000
