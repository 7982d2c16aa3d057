"""The pod of the Agent Sandbox template, asked as the controller's router would ask it."""

import json
import os

import pytest
import yaml

from harness import TOP
from harness.engines import IMAGE
from harness.kubernetes import DOZES


def from_template():
    """With the node's one image, and the host's Python."""
    template = yaml.safe_load((TOP / "examples/kubernetes/agent-sandbox-template.yaml").read_text())
    assert template["apiVersion"] == "extensions.agents.x-k8s.io/v1beta1"
    made = {"apiVersion": "v1", "kind": "Pod", **template["spec"]["podTemplate"]}
    assert made["metadata"]["annotations"].keys() == DOZES.keys()
    made["metadata"].update(name="agent", annotations=DOZES)
    sandbox, = made["spec"]["containers"]
    sandbox.update(image=IMAGE, env=[{"name": "PATH", "value": "/usr/bin:/bin"}])
    for path in filter(os.path.exists, ("/usr", "/lib", "/lib64")):
        made["spec"]["volumes"].append(
            {"name": path[1:], "hostPath": {"path": os.path.realpath(path)}})
        sandbox["volumeMounts"].append({"name": path[1:], "mountPath": path, "readOnly": True})
    return made


@pytest.mark.pods(from_template())
def test_it_serves_http_and_hibernates_with_its_probes_on(cluster, tmp_path):
    def ask(path, *options):
        return cluster.on_node("curl", "-sS", "--noproxy", "*", *options,
                               f"http://{cluster.pod_status('agent')['podIP']}:8888/{path}")

    def run(command):
        return json.loads(ask("execute", "--data", json.dumps({"command": command})))

    cluster.wait(lambda: cluster.status("agent", "sandbox").get("ready"), "it to be ready")
    cluster.wait_to_doze("agent", "sandbox")
    assert run("pwd; echo no >&2; exit 3") == {
        "stdout": "/workspace\n", "stderr": "no\n", "exit_code": 3}
    content = bytes(range(256)) + b"\r\n\n\r\n"
    (tmp_path / "sent").write_bytes(content)
    ask("upload", "--fail", "--form", f"file=@{tmp_path}/sent;filename=in/a file")
    run("echo kept >/tmp/note")

    cluster.wait_to_doze("agent", "sandbox")
    ask("download/in%2Fa%20file", "--output", tmp_path / "received")
    assert (tmp_path / "received").read_bytes() == content
    assert run("cat /tmp/note")["stdout"] == "kept\n"
    entry, = json.loads(ask("list/in"))
    assert (entry["name"], entry["size"], entry["type"]) == ("a file", len(content), "file")
    assert [json.loads(ask(f"exists/{name}"))["exists"] for name in ("in", "out")] == [True, False]
    assert ask("download/out", "--write-out", " %{http_code}").endswith(" 404")
    assert ask("execute", "--data", "{", "--write-out", " %{http_code}").endswith(" 400")
    status = cluster.status("agent", "sandbox")
    assert status["ready"] and status["restartCount"] == 0
