"""Namespaces, made and joined; the network under each profile; rootless containers."""

import json
import os

import pytest

from harness import execute, program
from harness.runtime import unique

FILES = {"pid": "pid", "network": "net", "ipc": "ipc", "uts": "uts", "cgroup": "cgroup",
         "time": "time"}
INTERFACES = "ip -o link | awk -F'[:@ ]+' '{ print $2 }' | grep -E '^(lo|eth|veth|lan)'"


@pytest.fixture
def network():
    """A named network namespace with an interface, as an engine makes."""
    name = unique("net")
    execute("ip", "netns", "add", name)
    execute("ip", "-n", name, "link", "add", "eth0", "type", "veth", "peer", "eth1")
    yield name
    execute("ip", "netns", "delete", name)


@pytest.mark.parametrize("kind", FILES)
def test_a_namespace_is_shared_made_or_joined(oci, make_bundle, kind):
    def seen(bundle):
        bundle.config["hostname"] = ""
        return oci.sh(bundle, f"readlink /proc/self/ns/{FILES[kind]}")

    host = os.readlink(f"/proc/self/ns/{FILES[kind]}")
    first = oci.start(make_bundle().namespace(kind).args("sleep", "1000"))
    path = f"/proc/{first.pid}/ns/{FILES[kind]}"
    bundle = make_bundle()
    assert seen(bundle.without_namespace(kind)) == host
    assert seen(bundle.namespace(kind, path)) == os.readlink(path) != host


@pytest.mark.not_in_vm
@pytest.mark.parametrize("refused", [0, 1, 2], ids=["never", "leaving", "coming back"])
def test_only_the_container_ends_up_in_its_network(either_cgroup, oci, bundle, tmp_path, refused):
    """On cgroup v2 the parent makes the namespace, between two calls of setns()."""
    inject = [f"--inject=setns:error=EPERM:when={refused}"] if refused else []
    host = os.readlink("/proc/self/ns/net")
    bundle.config["hooks"] = {"createRuntime": [
        {"path": "/bin/sh", "args": ["sh", "-c", f"readlink /proc/self/ns/net >{tmp_path}/hook"]}]}
    name = unique("veth")
    bundle.sh(f"readlink /proc/self/ns/net; cd /sys/class/net; cat lo/flags; test ! -e {name}")
    execute("ip", "link", "add", name, "type", "veth")
    try:
        inside, flags = execute(program("strace"), "-o", tmp_path / "trace", *inject,
                                *oci.argv("run", "--bundle", bundle.save(), "a")).stdout.split()
    finally:
        execute("ip", "link", "delete", name)
    assert inside != host == (tmp_path / "hook").read_text().strip()
    assert int(flags, 16) & 1, "lo is down"


def test_a_user_namespace_is_joined_with_what_it_owns(oci, make_bundle):
    first = oci.start(make_bundle().user_namespace().args("sleep", "1000"))
    bundle = make_bundle().user_namespace()
    for kind, name in ("user", "user"), ("network", "net"):
        bundle.namespace(kind, f"/proc/{first.pid}/ns/{name}")
    assert oci.sh(bundle, "readlink /proc/self/ns/user; cat /proc/self/uid_map").split() == [
        os.readlink(f"/proc/{first.pid}/ns/user"), "0", "100000", "65536"]


@pytest.mark.parametrize("path, words", [
    ("/proc/self/ns/ipc", "is not a net namespace"), ("/etc/passwd", "is not a net namespace"),
    ("/missing", "No such file")])
def test_a_wrong_path_is_refused(oci, bundle, path, words):
    assert words in oci.refuses(bundle.namespace("network", path))


def test_time_offsets(oci, bundle):
    bundle.namespace("time").linux["timeOffsets"] = {"boottime": {"secs": 10**9}}
    assert float(oci.sh(bundle, "cat /proc/uptime").split()[0]) > 10**9


def test_names_and_sysctls(oci, bundle):
    bundle.config.update(hostname="box", domainname="example.test")
    bundle.linux["sysctl"] = {"net.ipv4.ip_default_ttl": "33", "kernel/shmmni": "77"}
    script = "cd /proc/sys/kernel; cat hostname domainname ../net/ipv4/ip_default_ttl shmmni"
    assert oci.sh(bundle, script).split() == ["box", "example.test", "33", "77"]


@pytest.mark.not_in_vm
def test_a_sysctl_that_the_kernel_takes_only_in_part_is_refused(oci, bundle):
    bundle.linux["sysctl"] = {"net.ipv4.ip_local_port_range": "2000 3000\n"}
    assert oci.sh(bundle, "cat /proc/sys/net/ipv4/ip_local_port_range") == "2000\t3000"
    bundle.linux["sysctl"] = {"net.ipv4.ip_local_port_range": "2000 3000 4000"}
    assert "ip_local_port_range" in oci.refuses(bundle)


@pytest.mark.not_in_vm
def test_the_proc_of_another_pid_namespace_is_refused(oci, bundle):
    """There `exec` would look up a stranger's namespaces, and could find none to join."""
    run = oci.argv("run", "-b", bundle.save(), "a")
    execute("unshare", "--pid", "--fork", "--mount-proc", *run)
    assert "PID namespace" in execute("unshare", "--pid", "--fork", *run, check=False).stderr
    oci.assert_clean()


def test_an_engines_network_is_left_alone_and_not_joined(runtime, bundle, network):
    def configuration():
        return execute("ip", "netns", "exec", network, "sh", "-c",
                       "ip -d link; cat /proc/sys/net/ipv4/ip_unprivileged_port_start").stdout

    before = configuration()
    bundle.namespace("network", f"/run/netns/{network}")
    assert runtime.sh(bundle, INTERFACES) == "lo"
    assert "eth0" in runtime.under("networked").sh(bundle, INTERFACES).split()
    assert configuration() == before


def test_a_pod_shares_the_loopback_that_runcage_made(runtime, oci, make_bundle):
    for maker, is_shared in (runtime, True), (oci, False):
        path = f"/proc/{maker.start(make_bundle().args('sleep', '1000')).pid}/ns/net"
        seen = runtime.sh(make_bundle().namespace("network", path), "readlink /proc/self/ns/net")
        assert (seen == os.readlink(path)) == is_shared


@pytest.mark.parametrize("user_namespace", [False, True])
@pytest.mark.parametrize("profile, seen", [("untrusted", ["lo"]), ("networked", ["lo", "lan0"])])
def test_an_interface_added_after_create(runtime, bundle, network, user_namespace, profile, seen):
    if user_namespace:
        bundle.user_namespace()
    container = runtime.under(profile).create(bundle.sh(f"{INTERFACES}; echo end"))
    execute("ip", "-n", network, "link", "set", "eth1", "name", "lan0", "netns", container.pid)
    container("start")
    assert container.wait_for_output("end").split()[:-1] == seen


def test_an_interface_added_by_a_hook(runtime, oci, bundle, network):
    script = f"ip -n {network} link add type veth peer lan0 netns $(jq .pid)"
    bundle.config["hooks"] = {"createRuntime": [{"path": "/bin/sh", "args": ["sh", "-c", script]}]}
    assert runtime.sh(bundle, INTERFACES).split() == ["lo"]
    assert oci.sh(bundle, INTERFACES).split() == ["lo", "lan0"]


@pytest.mark.parametrize("name, expected", [("lan0", "lan0"), ("lan%d", "lan0"), ("", "eth0")])
def test_net_devices_move_in_with_their_addresses(oci, bundle, network, name, expected):
    execute("ip", "-n", network, "addr", "add", "192.0.2.7/24", "dev", "eth0")
    bundle.linux["netDevices"] = {"eth0": {"name": name}}
    bundle.sh(f"ip -o addr show {expected}; ip -o link show {expected}")
    run = ("nsenter", f"--net=/run/netns/{network}", *oci.argv("run", "-b", bundle.save(), "a"))
    seen = execute(*run).stdout
    assert "192.0.2.7/24" in seen and ",UP" in seen
    assert "move the network device eth0" in execute(*run, check=False).stderr
    assert oci.ids() == []


@pytest.mark.parametrize("profile", ["oci", "untrusted"])
def test_a_rootless_container_from_create_to_delete(runtime, bundle, user, profile):
    runtime = runtime.under(profile).as_user(user)
    container = runtime.create(bundle.rootless(user).args("sleep", "1000"))
    assert container.sh("id -u") == "0"
    container("start")
    assert container.sh("cat /proc/self/uid_map").split() == ["0", str(user.uid), "1"]
    assert json.loads(runtime("list", "-f", "json").stdout)[0]["owner"] == user.name
    container("kill", "KILL")
    container.wait_for("stopped")
    container("delete")
    runtime.assert_clean()


def test_subordinate_ids_are_mapped_with_newuidmap(oci, bundle, user):
    bundle.rootless(user).process["user"] = {"uid": 5, "gid": 5, "additionalGids": [6]}
    for key in "uidMappings", "gidMappings":
        bundle.linux[key].append({"containerID": 1, "hostID": user.subordinate_start, "size": 100})
    assert oci.as_user(user).sh(bundle, "id -u; id -G").split() == ["5", "5", "6"]
    bundle.linux["uidMappings"][1]["hostID"] = 1
    assert "newuidmap" in oci.as_user(user).refuses(bundle)


def test_an_ordinary_user_is_told_to_use_a_user_namespace(oci, bundle, user):
    assert "spec --rootless" in oci.as_user(user).refuses(bundle)
