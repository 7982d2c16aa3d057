"""gVisor's own network stack: egress for bundles, and an engine's interfaces.

Sandboxes and sessions are in tests/tiers/test_egress.py.
"""

import contextlib

import pytest

from harness import execute
from harness.pod_network import Node
from harness.sessions import Session, tidy, validator  # noqa: F401
from harness.site import Site, local_server

NETWORKED = {"extends": "networked", "isolation": "gvisor"}


@pytest.fixture(scope="module")
def site(session_path):
    site = Site(session_path / "gvisor-site", "10.79.0")
    with contextlib.closing(site), site.as_resolver():
        yield site


@pytest.fixture
def node():
    with contextlib.closing(Node()) as node:
        yield node


def join(bundle, kind, path):
    others = [each for each in bundle.linux["namespaces"] if each["type"] != kind]
    bundle.linux["namespaces"] = [*others, {"type": kind, "path": str(path)}]
    return bundle


@pytest.mark.parametrize("keys", [{}, {"userNamespace": True}], ids=["plain", "mapped"])
def test_a_bundle_has_egress_and_localhost(runtime, bundle, site, keys):
    with local_server() as port:
        allowing = runtime.under({"isolation": "gvisor", "allowPrivate": [site.range, "127.0.0.1"],
                                  "allowHosts": ["allowed.test", f"localhost:{port}"], **keys})
        assert allowing.sh(bundle, f"""echo $$ ${{RUNCAGE_LOCALHOST:-unset}}
            wget -qO- allowed.test/hello; wget -qO- other.test/hello 2>/dev/null || echo refused
            wget -qO- --header 'Host: localhost' 127.0.0.1:{port}; true & wait""").split() == [
            "1", "unset", "hello", "refused", "local"]
        missing = allowing.run(bundle.args("nonesuch"), check=False)
    assert missing.returncode == 127 and "execute nonesuch" in missing.stderr
    runtime.assert_clean()


def test_egress_outlasts_a_time_limit_and_a_lack_of_memory(runtime, site, validator, tidy):  # noqa
    session = Session(runtime, "s", validator)
    with local_server() as port:
        session.call("open", "--isolation", "gvisor", "--memory", "128M",
                     "--allow-host", "allowed.test", "--allow-private", site.range,
                     "--allow-host", f"localhost:{port}", "--allow-private", "127.0.0.1")
        both = f"curl -sS allowed.test/hello localhost:{port}"
        assert session.verdict("exec", "--timeout", "100ms", "--", "sleep", 600)["limits_hit"]
        assert session.sh(both) == "hello\nlocal"
        assert "memory" in session.verdict("exec", "--", "tail", "/dev/zero")["limits_hit"]
        assert session.sh(both) == "hello\nlocal"


def test_an_engines_interface_carries_both_ways(runtime, bundle, node):
    network = node.add_pod()
    container = runtime.under(NETWORKED).start(join(bundle, "network", network.path).sh(
        "dmesg >/tmp/index.html; httpd -p 80 -h /tmp; echo up; sleep 600"))
    container.wait_for_output("up")
    assert "Starting gVisor" in execute("curl", "-sS", "--noproxy", "*", network.address).stdout
    # The stack is gVisor's own, so the host's has neither the address nor the socket.
    assert network.address not in execute("ip", "-netns", network.name, "address").stdout
    assert execute("ss", "-N", network.name, "-Htl").stdout == ""


def test_the_hosts_network_is_refused_under_any_profile(runtime, bundle, node):
    """runsc would take its addresses away."""
    anything = runtime.under({"extends": "oci", "isolation": "gvisor"})
    assert "does not support the host's network" in anything.refuses(
        join(bundle, "network", "/proc/1/ns/net"))
    assert node.address in execute("ip", "address").stdout


def test_an_annotation_alone_does_not_get_the_hosts_sockets(runtime, bundle, node):
    """An image can bring one along."""
    network, networked = node.add_pod(), runtime.under(NETWORKED)
    join(bundle, "network", network.path).sh("httpd -p 80; echo up; sleep 600")
    bundle.config["annotations"] = {"io.kubernetes.cri.sandbox-id": "holder",
                                    "io.kubernetes.cri.container-type": "sandbox"}
    holder = networked.start(bundle)
    holder.wait_for_output("up")
    assert execute("ss", "-N", network.name, "-Htl").stdout == ""

    bundle.config["annotations"]["io.kubernetes.cri.container-type"] = "container"
    assert "does not support pods, but for" in runtime.under(NETWORKED).fails(
        "create", "--bundle", bundle.save(), "alone")
    member = networked.start(join(bundle, "ipc", f"/proc/{holder.pid}/ns/ipc"))
    member.wait_for_output("up")
    assert ":http" in execute("ss", "-N", network.name, "-Htl").stdout
