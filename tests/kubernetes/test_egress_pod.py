"""Egress and an audit log for a pod, by the profile of its RuntimeClass."""

import contextlib
import os
from pathlib import Path

from harness.audit import AuditLog
from harness.clients import CLIENTS, TRUST, publish_for_clients
from harness.kubernetes import DOZES, container, pod
from harness.site import Site

WAIT = "trap exit TERM; sleep infinity & wait"


def with_host_programs(site, name="egress", **more):
    """A pod of two containers, of which `main` sees the host's programs and the certificate."""
    paths = {"/usr": "/usr", "/lib": "/usr/lib", "/lib64": "/usr/lib64", "/site": str(site.public)}
    paths = {inner: outer for inner, outer in paths.items() if os.path.exists(outer)}
    main = container(
        WAIT,
        env=[{"name": "PATH", "value": "/usr/bin:/bin"},
             *({"name": name, "value": "/site/certificate.pem"} for name in TRUST)],
        volumeMounts=[{"name": path[1:], "mountPath": path, "readOnly": True} for path in paths])
    return pod(name, main, container(WAIT, "second"), runtime=f"runcage-{name}", **more,
               dnsPolicy="None", dnsConfig={"nameservers": [site.address]},
               volumes=[{"name": inner[1:], "hostPath": {"path": outer}}
                        for inner, outer in paths.items()])


def check_an_injected_header(cluster, site):
    (site.folder / "key").write_text("5ecret")
    cluster.on_node("sh", "-c", "echo Authorization: 5ecret >/run/headers; "
                    f"cp {site.public}/certificate.pem /run/site.pem")
    cluster.apply(with_host_programs(site, "inject", annotations=DOZES))
    status = "curl -s -o /dev/null -w '%{http_code}' https://allowed.test/hello"
    assert (cluster.exec("egress", status), cluster.exec("inject", status)) == ("401", "200")
    cluster.wait_to_doze("inject")
    assert cluster.exec("inject", status) == "200"
    cluster("delete", "pod", "inject", "--wait=false")


def check_under_gvisor(cluster, site):
    site.forget()
    cluster.apply(with_host_programs(site, "gvisor-egress"))
    status = "curl -s -o /dev/null -w '%{http_code}\\n'"
    assert cluster.exec("gvisor-egress", f"""dmesg | grep -c 'Starting gVisor'
        {status} https://allowed.test/hello; {status} http://a.wild.test/hello
        curl -s other.test; echo $?; curl -s {site.address}; echo $?""").split() == [
        "1", "200", "401", "6", "7"]
    assert cluster.exec("gvisor-egress", "wget -qO- allowed.test/hello", "second") == "hello"
    assert set(site.seen("http", "peer")) == {cluster.pod_status("gvisor-egress")["podIP"]}
    log = AuditLog(Path(f"/proc/{cluster.box}/root/var/log/gvisor.jsonl"))
    second = cluster.container_id("gvisor-egress", "second")
    log.wait_for("connect", id=second)
    assert log.connections(id=second) == {("allowed.test", 80, True)}
    cluster("delete", "pod", "gvisor-egress", "--wait=false")


def test_a_pod_reaches_only_the_allowed_name_and_may_get_a_header(cluster, tmp_path):
    with contextlib.closing(Site(tmp_path / "site", "10.88.0", "cni0", cluster.enter())) as site:
        publish_for_clients(site)
        cluster.apply(with_host_programs(site))
        for script in CLIENTS.values():
            for url in "http://allowed.test:80", "https://allowed.test:443":
                assert "hello" in cluster.exec("egress", f"rm -rf /tmp/*; URL={url}; {script}")
            refused = f"rm -rf /tmp/*; URL=https://other.test; ({script}) || echo refused"
            assert cluster.exec("egress", refused) == "refused"
        script = "wget -qO- allowed.test/hello; ls /sys/class/net"
        assert cluster.exec("egress", script, "second") == "hello\nlo"

        # From the pod's own address, which is what a NetworkPolicy goes by.
        assert set(site.seen("http", "peer")) == {cluster.pod_status("egress")["podIP"]}
        assert set(site.seen("dns")) == {"allowed.test"}
        check_an_injected_header(cluster, site)
        check_under_gvisor(cluster, site)

    log = AuditLog(Path(f"/proc/{cluster.box}/root/var/log/audit.jsonl"))
    main, second = (cluster.container_id("egress", name) for name in ("main", "second"))
    assert log.connections(id=main) >= {
        ("allowed.test", 80, True), ("allowed.test", 443, True), ("other.test", None, False)}
    assert log.connections(id=second) == {("allowed.test", 80, True)}
    assert log.lines("exec", id=second, argv=["sh", "-c", script])
