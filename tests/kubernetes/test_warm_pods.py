"""Pods that start from the memory of an earlier one."""

import pytest

from harness.kubernetes import container, pod

pods = pytest.mark.pods
# The word is chosen once. The page shows it with what the pod has of its own.
WEB = container(r"""
    mkdir /tmp/cgi-bin; cd /tmp
    printf '#!/bin/sh\necho; echo $word $(hostname) $(cat /data/name)' >cgi-bin/page
    chmod +x cgi-bin/page; echo well >index.html
    export word=$(head -c 8 /dev/urandom | xxd -p); echo warming up
    httpd -f -v -p 80 & until netstat -tln | grep -q :80; do sleep 0.1; done
    trap 'exit 7' TERM; touch warm; wait""",
                volumeMounts=[{"name": "data", "mountPath": "/data"}],
                env=[{"name": name, "value": "1"} for name in "ABCDEF"],
                readinessProbe={"httpGet": {"port": 80}, "periodSeconds": 1})


def warm_pod(name, namespace="default", runtime="runcage-warm", **spec):
    manifest = pod(name, WEB, runtime=runtime, enableServiceLinks=False, annotations={
        "org.runcage.warm-start": "/tmp/warm", "org.runcage.idle-pause": "2s"},
        volumes=[{"name": "data", "downwardAPI": {"items": [
            {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}}], **spec)
    manifest["metadata"]["namespace"] = namespace
    return manifest


def page(cluster, name, namespace="default"):
    def status():
        return cluster.get(f"/api/v1/namespaces/{namespace}/pods/{name}")["status"]

    cluster.wait(lambda: status().get("containerStatuses", [{}])[0].get("ready"), name)
    return cluster.on_node("busybox", "wget", "-qO-", f"{status()['podIP']}/cgi-bin/page").split()


KINDS = {"plain": {}, "mapped": {"runtime": "runcage-warm-mapped"}, "own-ids": {"hostUsers": False}}


@pytest.fixture(scope="module")
def later_pods(cluster):
    """The first ones start here, since in the crowd at the cluster's start a dump may fail."""
    cluster.apply(*(warm_pod(f"first-{kind}", **spec) for kind, spec in KINDS.items()))
    cluster.wait(lambda: len(cluster.on_node("find", "/var/lib/runcage", "-path", "*/.warm-*/key",
                                             check=False).split()) == len(KINDS), "the images")
    cluster.wait(lambda: cluster("get", "--namespace=other", "serviceaccount/default",
                                 check=False).returncode == 0, "the namespace")
    cluster.apply(*(warm_pod(f"later-{kind}", **spec) for kind, spec in KINDS.items()),
                  warm_pod("stranger", "other"))
    yield
    cluster("delete", "pod", "--namespace=other", "stranger")


@pods({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}})
def test_a_later_pod_starts_warm_with_what_is_its_own(cluster, later_pods):
    for kind in KINDS:
        first, later = f"first-{kind}", f"later-{kind}"
        assert page(cluster, later) == [page(cluster, first)[0], later, later]
        assert "warming up" in cluster.logs(first) and "warming up" not in cluster.logs(later)
        cluster.wait(lambda: "response:200" in cluster.logs(later), "a line in its own log")
    assert page(cluster, "stranger", "other")[0] != page(cluster, "first-plain")[0]

    maps = {cluster.exec(f"{age}-{kind}", "cat /proc/1/uid_map")
            for age in ("first", "later") for kind in KINDS}
    assert len(maps) == 5, "all but the two plain ones have ids of their own"

    for later in (f"later-{kind}" for kind in KINDS):
        cluster.wait_to_doze(later)
        assert page(cluster, later)[1] == later
        cluster.exec(later, "kill 1", check=False)
    for kind in KINDS:
        assert cluster.wait_for(f"later-{kind}", "terminated")["exitCode"] == 7
