"""Idle pods that serve HTTP, with the kubelet's probes switched on."""

import json
import re
import sys

import pytest

from harness.kubernetes import WAIT, container, pod

pods = pytest.mark.pods
EACH_SECOND = {"periodSeconds": 1, "timeoutSeconds": 30, "failureThreshold": 1}
WEB = container(
    "head -c 8 /dev/urandom | xxd -p >/tmp/index.html; exec httpd -f -v -p 80 -h /tmp",
    startupProbe={"tcpSocket": {"port": 80}, **EACH_SECOND, "failureThreshold": 200},
    readinessProbe={"httpGet": {"port": 80}, **EACH_SECOND},
    livenessProbe={"tcpSocket": {"port": 80}, **EACH_SECOND})
# Every tenth request waits for a dump to begin, and goes out at a random moment of it or after it.
CLIENT = """
import json, os, random, sys, time, urllib.request
address, state = sys.argv[1:]
moments, answers, keepers = random.Random(16), [], set()
def hibernation():
    with open(state + "/state.json") as record:
        return json.load(record).get("hibernation", {})
for number in range(200):
    if number % 10 == 0:
        while not (now := hibernation()).get("asleep") and not os.path.exists(now.get("image", "")):
            time.sleep(0.005)
    time.sleep(moments.uniform(0, 0.3 if number % 10 == 0 else 0.02))
    answers.append(urllib.request.urlopen(f"http://{address}/", timeout=60).read().decode())
    keepers.add(hibernation().get("holder", {}).get("pid"))
print(json.dumps({"answers": answers, "sleeps": len(keepers)}))
"""


def web_pod(name, period):
    return pod(name, WEB, runtime="runcage-networked",
               annotations={"org.runcage.idle-pause": period})


def keeper_of(cluster, name):
    record = cluster.on_node("cat", f"/run/runcage/{cluster.container_id(name)}/state.json")
    return json.loads(record)["hibernation"]["holder"]


def probes(cluster, name, kind, result):
    metrics = cluster.output("get", "--raw", "/api/v1/nodes/node1/proxy/metrics/probes")
    return sum(map(int, re.findall(
        rf'^prober_probe_total{{.*pod="{name}".*probe_type="{kind}",result="{result}"}} (\d+)',
        metrics, re.M)))


def assert_no_probe_has_failed(cluster, name):
    for kind in "Readiness", "Liveness":
        assert probes(cluster, name, kind, "successful") > 0
        assert probes(cluster, name, kind, "failed") == 0
    assert cluster.status(name)["ready"] and cluster.status(name)["restartCount"] == 0


@pods(web_pod("probed", "3s"), pod("caller", WAIT, runtime="runcage-networked"))
def test_it_sleeps_through_its_probes_and_wakes_for_another_pod(cluster):
    cluster.wait_to_doze("probed")
    keeper = keeper_of(cluster, "probed")
    before = {kind: probes(cluster, "probed", kind, "successful")
              for kind in ("Readiness", "Liveness")}
    cluster.wait(lambda: all(probes(cluster, "probed", kind, "successful") >= count + 3
                             for kind, count in before.items()), "three more of each probe")
    assert cluster.hibernates("probed") and keeper_of(cluster, "probed") == keeper

    word = cluster.exec("caller", f"wget -qO- {cluster.pod_status('probed')['podIP']}")
    assert word == cluster.exec("probed", "cat /tmp/index.html")
    cluster.wait(lambda: cluster.pod_status("caller")["podIP"] + "]" in cluster.logs("probed"),
                 "the caller's address in the server's log")
    assert_no_probe_has_failed(cluster, "probed")


@pods(web_pod("restless", "100ms"))
def test_200_requests_to_a_pod_that_keeps_falling_asleep(cluster):
    cluster.wait(lambda: cluster.status("restless").get("ready"), "it to be ready")
    word = cluster.exec("restless", "cat /tmp/index.html")
    outcome = json.loads(cluster.on_node(
        sys.executable, "-I", "-c", CLIENT, cluster.pod_status("restless")["podIP"],
        f"/run/runcage/{cluster.container_id('restless')}", timeout=600))
    assert outcome["answers"] == [word + "\n"] * 200
    assert outcome["sleeps"] >= 10
    assert_no_probe_has_failed(cluster, "restless")
