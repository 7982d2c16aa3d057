"""The chart's replicas of `runcage serve`."""

import json

import pytest

from harness.kubernetes import CHART

KEY = "e2b_" + "5" * 40
NAME = "runcage-server.runcage.svc"
CERTIFICATE, PRIVATE_KEY = "/run/server.crt", "/run/server.key"


def volume(number):
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"v{number}"},
            "spec": {"capacity": {"storage": "50Gi"}, "accessModes": ["ReadWriteOnce"],
                     "hostPath": {"path": f"/var/lib/v{number}", "type": "DirectoryOrCreate"}}}


class Replicas:
    def __init__(self, cluster):
        self.cluster, self.addresses = cluster, {}

    def set(self, **values):
        self.cluster.helm("upgrade", "runcage", CHART, "--reset-then-reuse-values", "--values=-",
                          input=json.dumps({"server": values}))

    def endpoints(self, service):
        slices = self.cluster.get("/apis/discovery.k8s.io/v1/namespaces/runcage/endpointslices"
                                  f"?labelSelector=kubernetes.io/service-name={service}")
        return {int(each["targetRef"]["name"][-1]): each["addresses"][0]
                for part in slices["items"] for each in part["endpoints"] or []
                if each["conditions"]["ready"]}

    def are_ready(self):
        """Both Services lead to the pods that there are now."""
        pods = self.cluster.chart_pods("server")
        assert not any(container["restartCount"] for each in pods
                       for container in each["status"].get("containerStatuses", []))
        self.addresses = {int(each["metadata"]["name"][-1]): each["status"].get("podIP")
                          for each in pods}
        return len(pods) == 2 and all(self.endpoints(f"runcage-{name}") == self.addresses
                                      for name in ("server", "replicas"))

    def ask(self, replica, path, body=None, *fields):
        """Returns each line of the answer."""
        text = self.cluster.on_node(
            "curl", "-sS", "--fail-with-body", "--noproxy", "*", "--cacert", CERTIFICATE,
            "--resolve", f"{NAME}:7070:{self.addresses[replica]}", f"https://{NAME}:7070{path}",
            *(f"-H{field}" for field in (f"X-API-Key: {KEY}", *fields)),
            *(("--json", json.dumps(body)) if body else ()))
        return [json.loads(line) for line in text.splitlines()]

    def run(self, replica, sandbox, code):
        events = self.ask(replica, "/execute", {"code": code}, f"E2b-Sandbox-Id: {sandbox}")
        return [each.get("text", each) for each in events if "execution" not in each["type"]]


@pytest.fixture
def replicas(cluster):
    cluster.on_node("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=a",
                    "-addext", f"subjectAltName=DNS:{NAME}", "-keyout", PRIVATE_KEY,
                    "-out", CERTIFICATE)
    secret = "--namespace=runcage", "create", "secret"
    cluster(*secret, "tls", "tls", "--cert", CERTIFICATE, "--key", PRIVATE_KEY)
    cluster(*secret, "generic", "keys", f"--from-literal=keys={KEY}")
    cluster.apply(volume(0), volume(1))
    replicas = Replicas(cluster)
    replicas.set(enabled=True, keysSecret="keys", tlsSecret="tls", capacity=1,
                 templates={"mine": {"python": True, "pool": 1, "env": {"WORD": "hello"}}},
                 resources={"requests": {"cpu": "10m", "memory": "64Mi"}})
    yield replicas
    print(cluster.output("logs", "--namespace=runcage", "--prefix", "--tail=20", "--ignore-errors",
                         "--selector=app.kubernetes.io/component=server", check=False))
    replicas.set(enabled=False)


def test_two_replicas_serve_each_others_sandboxes_and_one_is_restarted(cluster, replicas):
    cluster.wait(replicas.are_ready, "the replicas")
    # A pool's member is frozen. By cgroup v1, it would keep a killed replica from ending.
    states = "/sys/fs/cgroup", "-path", "*/server.mine.*", "-name", "*freeze*", "-printf", "%f\n"
    found = cluster.wait(lambda: cluster.on_node("find", *states, check=False), "the pools")
    assert set(found.split()) == {"cgroup.freeze"}
    # The first is then full.
    ids = [replicas.ask(0, "/sandboxes", {"templateID": "mine", "timeout": 3600})[0]["sandboxID"]
           for _ in range(2)]
    assert [each[:3] for each in ids] == ["s00", "s01"]
    for home, sandbox in enumerate(ids):
        assert replicas.run(1 - home, sandbox, f"""import os, subprocess
word = os.environ["WORD"] + "{home}"
subprocess.run(["bash", "-c", "echo kept | sed s/k/K/ >file"], check=True)
word""") == [f"hello{home}"]

    cluster("delete", "--namespace=runcage", "pod", "runcage-server-1")
    cluster.wait(replicas.are_ready, "its return")
    for replica in 0, 1:
        listed, = replicas.ask(replica, "/v2/sandboxes")
        assert sorted(each["sandboxID"] for each in listed) == ids
    assert replicas.run(0, ids[1], "word + open('file').read(4)") == ["hello1Kept"]
    assert replicas.run(1, ids[0], "word") == ["hello0"]
