"""nginx, redis and postgres as pods, from images that start as root."""

import json
from pathlib import Path

from harness import BUILD, execute, tool
from harness.audit import AuditLog
from harness.kubernetes import pod
from harness.services import COMPLAINTS, NEEDS, READY, ask, image_name, services_archive


def service_pod(service, runtime):
    return pod(f"{service}-{runtime}", {"name": "main", "image": image_name(service)},
               runtime=f"runcage-{runtime}")


def assert_serves(cluster, service, runtime):
    name = f"{service}-{runtime}"
    cluster.wait_for(name, "running")
    cluster.wait(lambda: READY[service] in cluster.logs(name), f"{name} to listen")
    address = cluster.wait(lambda: cluster.pod_status(name).get("podIP"), "an address")
    assert ask(service, address, "nsenter", "--target", cluster.box, "--net") == "hello"


def test_they_run_under_service_and_under_what_is_suggested(cluster, tmp_path):
    with services_archive(tool("services"), tmp_path / "services.tar").open("rb") as images:
        cluster.on_node("ctr", "-n", "k8s.io", "images", "import", "-", stdin=images)
    cluster.apply(*(service_pod(service, runtime) for service in NEEDS
                    for runtime in ("dry", "service", "networked")))
    log = AuditLog(Path(f"/proc/{cluster.box}/root/var/log/dry.jsonl"))

    for service in NEEDS:
        assert_serves(cluster, service, "dry")
        cluster("delete", "pod", "--wait=false", f"{service}-dry")
    for service in NEEDS:
        log.wait_for("exit", pod=f"{service}-dry", namespace="default", container="main")
        result = execute(BUILD / "runcage", "profile", "suggest", "--pod",
                         f"default/{service}-dry", log)
        assert json.loads(result.stdout) == NEEDS[service], result.stderr
        cluster.on_node("tee", f"/etc/runcage/profiles/{service}.json", input=result.stdout)
    cluster.apply(*(service_pod(service, service) for service in NEEDS))

    for service in NEEDS:
        assert cluster.wait_for(f"{service}-networked", "terminated")["exitCode"] != 0
        assert COMPLAINTS[service] in cluster.logs(f"{service}-networked")
        for runtime in "service", service:
            assert_serves(cluster, service, runtime)
            cluster("delete", "pod", "--wait=false", f"{service}-{runtime}")
