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


def warm_pod(name, namespace="default"):
    manifest = pod(name, WEB, runtime="runcage-warm", enableServiceLinks=False, annotations={
        "org.runcage.warm-start": "/tmp/warm", "org.runcage.idle-pause": "2s"},
        volumes=[{"name": "data", "downwardAPI": {"items": [
            {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}]}}])
    manifest["metadata"]["namespace"] = namespace
    return manifest


def page(cluster, name, namespace="default"):
    def status():
        return cluster.get(f"/api/v1/namespaces/{namespace}/pods/{name}")["status"]

    cluster.wait(lambda: status().get("containerStatuses", [{}])[0].get("ready"), name)
    return cluster.on_node("busybox", "wget", "-qO-", f"{status()['podIP']}/cgi-bin/page").split()


@pods(warm_pod("first"), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}})
def test_a_later_pod_of_the_same_namespace_starts_warm(cluster):
    cluster.wait(lambda: cluster.on_node("find", "/var/lib/runcage", "-path", "*/.warm-*/key",
                                         check=False), "a warm image")
    cluster.wait(lambda: cluster("get", "--namespace=other", "serviceaccount/default",
                                 check=False).returncode == 0, "the namespace")
    cluster.apply(warm_pod("later"), warm_pod("stranger", "other"))
    word = page(cluster, "first")[0]
    assert page(cluster, "later") == [word, "later", "later"]
    assert page(cluster, "stranger", "other")[0] != word
    cluster("delete", "pod", "--namespace=other", "stranger", "--wait=false")
    assert "warming up" in cluster.logs("first") and "warming up" not in cluster.logs("later")
    cluster.wait(lambda: "response:200" in cluster.logs("later"), "a line in its own log")

    cluster.wait_to_doze("later")
    assert page(cluster, "later") == [word, "later", "later"]
    cluster.exec("later", "kill 1", check=False)
    assert cluster.wait_for("later", "terminated")["exitCode"] == 7
