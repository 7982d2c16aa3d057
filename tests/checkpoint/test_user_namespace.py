"""The profile key userNamespace on the command line, and user namespaces across a dump."""

import contextlib
import os
import urllib.request
from pathlib import Path

import pytest

from harness import execute
from harness.cgroups import only_cgroup2
from harness.checkpoint import COUNTER, count, hibernate, paused_how, restore, start_counter
from harness.pod_network import Node
from harness.user_namespace import (
    LEASED, SERVICE, SURVEY, host_uid, leases_of, make_volume, owner)

WAY_OUT = "--userns=auto with Podman, hostUsers: false in a pod"
SERVER = "echo hello >/tmp/index.html; httpd -u 1000 -p 80 -h /tmp;" + COUNTER


@pytest.fixture
def mapped(runtime):
    return runtime.under(SERVICE)


@pytest.fixture
def network():
    with contextlib.closing(Node()) as node:
        yield node.add_pod()


@contextlib.contextmanager
def mounted(target, *arguments):
    target.mkdir(exist_ok=True)
    execute("mount", *arguments, target)
    try:
        yield target
    finally:
        execute("umount", target)


def overlay_on(bundle, folder):
    """Makes the bundle's root the one layer of an overlay, which becomes its root."""
    for name in "upper", "work":
        (folder / name).mkdir(parents=True)
    bundle.config["root"]["path"] = folder / "merged"
    return mounted(folder / "merged", "-t", "overlay", "overlay", "-o",
                   f"lowerdir={bundle.rootfs},upperdir={folder}/upper,workdir={folder}/work")


def page(address):
    return urllib.request.urlopen(f"http://{address}/", timeout=60).read().decode()


@pytest.mark.parametrize("is_overlay", [pytest.param(False, marks=pytest.mark.smoke), True])
def test_files_are_as_without_the_key(runtime, mapped, make_bundle, tmp_path, is_overlay):
    seen = []
    for name, each in ("plain", runtime.under("service")), ("mapped", mapped):
        volume = make_volume(tmp_path / f"{name}-volume")
        bundle = make_bundle().writable().bind(volume, "/data").grant("CAP_CHOWN")
        with overlay_on(bundle, tmp_path / name) if is_overlay else contextlib.nullcontext():
            seen.append(each.sh(bundle, SURVEY))
        on_disk = tmp_path / name / "upper" if is_overlay else bundle.rootfs
        assert [owner(on_disk / "bin/added"), owner(on_disk / "made"), owner(volume / "added")] == [
            (7, 8), (0, 0), (9, 10)]
    assert seen[0] == seen[1] and "1000:2000\nroot's" in seen[0]
    runtime.assert_clean()


def test_each_has_ids_of_its_own_until_it_is_deleted(runtime, mapped, bundle):
    bundle.args("sleep", "infinity")
    assert host_uid(runtime.under("service").start(bundle).pid) == 0
    one, other = mapped.start(bundle), mapped.start(bundle)
    first, second = host_uid(one.pid), host_uid(other.pid)
    assert first in LEASED and second in LEASED and first != second
    assert one.sh("cat /proc/self/uid_map /proc/self/gid_map").split() == [
        "0", str(first), "65536"] * 2
    assert one.state()["rootfs"] == str(bundle.rootfs)
    assert "ids of its own" in one("explain").stdout
    assert len(leases_of(first)) == 1
    one.delete()
    assert not leases_of(first) and leases_of(second)
    assert other.sh("stat -c %u /bin/sh") == "0" == str(owner(bundle.rootfs / "bin/sh")[0])


def test_a_pod_shares_its_ids_until_the_last_is_deleted(mapped, make_bundle):
    holder = mapped.start(make_bundle().args("sleep", "infinity"))
    first, bundle = host_uid(holder.pid), make_bundle().args("sleep", "infinity")
    for kind, name in ("ipc", "ipc"), ("network", "net"), ("uts", "uts"):
        bundle.namespace(kind, f"/proc/{holder.pid}/ns/{name}")
    member = mapped.start(bundle)
    assert host_uid(member.pid) == first
    assert mapped.sh(bundle.namespace("pid", f"/proc/{holder.pid}/ns/pid"),
                     "cat /proc/1/comm; ls /proc/1/root/bin/sh") == "sleep\n/proc/1/root/bin/sh"
    holder.delete()
    assert len(leases_of(first)) == 1
    member.delete()
    assert not leases_of(first)


def test_root_leaves_no_set_id_file_on_the_hosts_disk(runtime, mapped, make_bundle):
    script = "touch /file; chmod u+s /file 2>/dev/null; stat -c %A /file"
    assert mapped.sh(make_bundle().writable(), script) == "-rw-r--r--"
    assert runtime.under("oci").sh(make_bundle().writable(), script) == "-rwSr--r--"


def test_the_configs_namespace_is_used_unless_it_has_the_hosts_root(runtime, mapped, make_bundle):
    own = make_bundle().user_namespace()
    assert mapped.sh(own, "cat /proc/self/uid_map").split() == ["0", "100000", "65536"]
    for key in "uidMappings", "gidMappings":
        own.linux[key].append({"containerID": 70000, "hostID": 0, "size": 1})
        assert runtime.under("service").sh(own, "echo runs") == "runs"
        message = mapped.refuses(own)
        assert f"linux.{key}" in message and WAY_OUT in message
        own.linux[key].pop()

    # What counts is the namespace that is joined, and not what the config says of it.
    assert "host's id 0" in mapped.refuses(own.namespace("user", "/proc/self/ns/user"))
    rooted = runtime.under("oci").start(
        make_bundle().user_namespace(0, 0).args("sleep", "infinity"))
    own.namespace("user", f"/proc/{rooted.pid}/ns/user")
    assert "host's id 0" in mapped.fails("run", "--bundle", own.save(), "joiner")


def test_what_cannot_be_mapped_is_refused_with_the_engines_option(runtime, make_bundle, tmp_path):
    plain, mapped = runtime.under("oci"), runtime.under({"extends": "oci", "userNamespace": True})
    high, inside = make_bundle(), make_bundle()
    high.process["user"]["uid"] = 70000
    before = set(Path("/run/runcage-ids").glob("*/*"))
    with (mounted(tmp_path / "ram", "-t", "ramfs", "ramfs") as ram,
          overlay_on(inside, tmp_path / "overlay") as merged):
        execute("cp", "-a", inside.rootfs, ram)
        execute("cp", "-a", inside.rootfs, merged)
        inside.config["root"]["path"] = merged / "rootfs"
        on_ram = make_bundle()
        on_ram.config["root"]["path"] = ram / "rootfs"
        for bundle, words in [(make_bundle().bind(ram, "/data"), "on /data: userNamespace"),
                              (on_ram, "map the ids of the root"),
                              (inside, "a folder inside an overlay"),
                              (high, "the id 70000"),
                              (make_bundle().without_namespace("pid"), "linux.namespaces[pid]")]:
            plain.run(bundle)
            message = mapped.fails("run", "--bundle", bundle.save(), "refused")
            assert words in message and WAY_OUT in message
    runtime.assert_clean()
    assert set(Path("/run/runcage-ids").glob("*/*")) <= before


def test_a_damaged_record_costs_none_of_the_roots_files(mapped, bundle):
    container = mapped.start(bundle.writable().args("sleep", "infinity"))
    lease, = leases_of(host_uid(container.pid))
    for name in "state.json", "first-state.json":
        (mapped.root / container.id / name).write_text("{")
    container.delete()
    lease.unlink()
    mapped.assert_clean()
    assert (bundle.rootfs / "bin/busybox").exists()


@pytest.mark.parametrize("is_overlay", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_hibernation_keeps_ids_files_and_network(mapped, bundle, network, tmp_path, is_overlay):
    volume = make_volume(tmp_path / "volume")
    bundle.writable().bind(volume, "/data").namespace("network", network.path).sh(SERVER)
    bundle.grant("CAP_SETUID", "CAP_SETGID")
    bundle.linux["sysctl"] = {"net.ipv4.ip_unprivileged_port_start": "0",
                              "net.ipv4.ping_group_range": "0 2147483647"}
    view = """cat /proc/self/uid_map /data/secret /proc/sys/net/ipv4/ping_group_range
        ls /sys/class/net; touch /data/new /new; stat -c %u /data/new /new /dev/shm/open"""
    with overlay_on(bundle, tmp_path / "overlay") if is_overlay else contextlib.nullcontext():
        container = mapped.start(bundle)
        container.wait_for_output("ready")
        first, before = host_uid(container.pid), container.sh(view)
        assert before.split()[3:] == ["root's", "0", "65535", "eth0", "lo", "0", "0", "0"]
        for turn in 1, 2:
            hibernate(container)
            container("resume")
            count(container, turn)
            assert (host_uid(container.pid), container.sh(view)) == (first, before)
        assert page(network.address) == "hello\n"
        container.delete()
    assert not leases_of(first)


def test_a_host_whose_proc_is_partly_covered(mapped, bundle):
    """As where runcage runs in a container. The kernel then gives a user namespace no /proc."""
    with mounted(Path("/proc/fs"), "-t", "tmpfs", "tmpfs"):
        container = start_counter(mapped, bundle)
        hibernate(container)
        container("resume")
        count(container, 1)


def test_a_checkpoint_is_restored_under_other_ids(runtime, mapped, bundle, image, tmp_path):
    original = start_counter(mapped, bundle)
    count(original, 1)
    mapped("checkpoint", "--leave-running", "--image-path", image, original.id)
    copy = restore(mapped, bundle, image)
    count(copy, 2)
    assert host_uid(original.pid) != host_uid(copy.pid) in LEASED

    plain = start_counter(runtime.under("service"), bundle)
    runtime("checkpoint", "--image-path", tmp_path / "plain", plain.id)
    assert 'looser in "userNamespace"' in mapped.fails(
        "restore", "--detach", "--bundle", bundle.save(), "--image-path", tmp_path / "plain", "new")


@pytest.mark.parametrize("profile, how", [("networked", "hibernated"), ("oci", "frozen")])
def test_a_joined_user_namespace_hibernates_unless_capabilities_would_be_lost(
        runtime, make_bundle, profile, how):
    runtime = runtime.under({"extends": profile, "pause": "hibernate"})
    holder = runtime.start(make_bundle().user_namespace().args("sleep", "infinity"))
    bundle = make_bundle().user_namespace()
    shared = {"user": "user", "ipc": "ipc", "network": "net", "uts": "uts"}
    for kind, name in shared.items():
        bundle.namespace(kind, f"/proc/{holder.pid}/ns/{name}")
    member = start_counter(runtime, bundle)
    holder.sh("touch /dev/mqueue/queue")
    warning = member("pause").stderr
    assert paused_how(member) == how and ("capabilities" in warning) == (how == "frozen")
    member("resume")
    count(member, 1)
    assert host_uid(member.pid) == 100000 and member.sh("ls /dev/mqueue") == "queue"
    for name in "ipc", "net", "uts":
        assert os.path.samefile(f"/proc/{holder.pid}/ns/{name}", f"/proc/{member.pid}/ns/{name}")


def test_a_connection_inside_an_engines_network_makes_a_pause_a_freeze(mapped, bundle, network):
    bundle.namespace("network", network.path).sh(
        "sleep 1000 | nc -l -p 8000 & until netstat -ltn | grep -q 8000; do sleep 0.01; done;"
        "(echo connected; sleep 1000) | nc 127.0.0.1 8000")
    container = mapped.start(bundle)
    container.wait_for_output("connected")
    assert "a TCP connection is open" in container("pause").stderr
    assert paused_how(container) == "frozen"


def test_the_capability_for_low_ports_holds_in_an_engines_network(runtime, bundle, network):
    mapped = runtime.under({"extends": "oci", "userNamespace": True})
    bundle.namespace("network", network.path).namespace("cgroup")
    script = "httpd -p 80 2>&1 && echo bound || true"
    with only_cgroup2():
        assert mapped.sh(bundle, script) == "bound"
        bundle.process["capabilities"] = {}
        assert "Permission denied" in mapped.sh(bundle, script)


def test_a_sandbox_gets_a_range_without_the_hosts_root(runtime):
    def mapping(each):
        return each("sandbox", "--", "cat", "/proc/self/uid_map").stdout.split()

    assert mapping(runtime)[:2] == ["0", "0"]
    inside, outside, size = mapping(runtime.under({"userNamespace": True}))
    assert (inside, size) == ("0", "65536") and int(outside) in LEASED
