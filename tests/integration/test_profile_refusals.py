"""What a hardened profile refuses before anything is made, and oci lets through."""

import json
import os
import socket

import pytest
from harness import execute

pytestmark = pytest.mark.not_in_vm


def assert_refused(runtime, bundle, *words):
    message = runtime.refuses(bundle)
    for word in (*words, "profile untrusted", "runcage-oci"):
        assert word in message
    return message


def process(**fields):
    return lambda bundle: bundle.process.update(fields)


def linux(**fields):
    return lambda bundle: bundle.linux.update(fields)


def resources(**fields):
    return lambda bundle: bundle.resources.update(fields)


def join_hosts(kind, name):
    return lambda bundle: bundle.namespace(kind, f"/proc/{os.getpid()}/ns/{name}")


def without_mount_namespace(bundle):
    bundle.without_namespace("mount").linux.update(maskedPaths=[], readonlyPaths=[])


def overlay(bundle):
    bundle.mount("/data", "overlay", "overlay",
                 f"lowerdir={bundle.rootfs}/etc:{bundle.rootfs}/home")


# These also run under oci.
RUNNABLE = {
    "CAP_SYS_ADMIN": lambda bundle: bundle.grant("CAP_SYS_ADMIN"),
    "process.capabilities.bounding": process(capabilities={"bounding": ["CAP_SYS_PTRACE"]}),
    "host's pid namespace:": lambda bundle: bundle.without_namespace("pid"),
    "host's ipc namespace:": lambda bundle: bundle.without_namespace("ipc"),
    "host's pid namespace (": join_hosts("pid", "pid"),
    "host's ipc namespace (": join_hosts("ipc", "ipc"),
    "linux.devices[0]": linux(devices=[{"path": "/dev/fuse", "type": "c", "major": 10,
                                        "minor": 229}]),
    "(b 7:0)": linux(devices=[{"path": "/dev/null2", "type": "b", "major": 7, "minor": 0}]),
    "linux.resources.devices[0]": resources(devices=[{"allow": True, "access": "rwm"}]),
    "type proc on /data": lambda bundle: bundle.mount("/data", "proc", "proc"),
    "type sysfs on /data": lambda bundle: bundle.mount("/data", "sysfs", "sysfs", "ro"),
    "type overlay": overlay,
    "rshared on /data": lambda bundle: bundle.bind(bundle.rootfs / "etc", "/data", "rshared"),
    "linux.rootfsPropagation": linux(rootfsPropagation="shared"),
    "remount": lambda bundle: bundle.mount("/dev/shm", "tmpfs", "shm", "remount", "size=1g"),
    "process.scheduler.nice": process(scheduler={"policy": "SCHED_OTHER", "nice": -1}),
    "process.ioPriority.class": process(ioPriority={"class": "IOPRIO_CLASS_RT", "priority": 7}),
}

# To run, these would need special hardware or would act on the test's own namespaces.
PLANNABLE = {
    "host's mount namespace": without_mount_namespace,
    "the mount namespace /proc": join_hosts("mount", "mnt"),
    "type cgroup2 on /data": lambda bundle: bundle.mount("/data", "cgroup2", "none"),
    "type devtmpfs": lambda bundle: bundle.mount("/data", "devtmpfs", "none"),
    "type ext4": lambda bundle: bundle.mount("/data", "ext4", "/dev/nonesuch"),
    "replace the root": lambda bundle: bundle.mount("/data/..", "tmpfs", "tmpfs"),
    "/dev must be": lambda bundle: bundle.bind(bundle.rootfs / "etc", "/dev"),
    "root.path": lambda bundle: bundle.config["root"].update(path="/"),
    "SCHED_FIFO": process(scheduler={"policy": "SCHED_FIFO", "priority": 1}),
    "RLIMIT_RTPRIO": process(rlimits=[{"type": "RLIMIT_RTPRIO", "soft": 1, "hard": 1}]),
    "realtimeRuntime": resources(cpu={"realtimeRuntime": 1000}),
    "disableOOMKiller": resources(memory={"disableOOMKiller": True}),
    "unified[cpuset.cpus.partition]": resources(unified={"cpuset.cpus.partition": "root"}),
    "linux.netDevices": linux(netDevices={"nonesuch0": {}}),
    "linux.intelRdt": linux(intelRdt={"closID": "group"}),
    "listenerPath": lambda bundle: bundle.linux.update(
        seccomp={"defaultAction": "SCMP_ACT_ALLOW", "listenerPath": str(bundle.path / "agent")}),
}


@pytest.mark.parametrize("words", RUNNABLE)
def test_refused_and_run_under_oci(runtime, oci, bundle, words):
    RUNNABLE[words](bundle)
    assert_refused(runtime, bundle, words)
    assert oci.sh(bundle, "echo ran") == "ran"


@pytest.mark.parametrize("words", PLANNABLE)
def test_refused_and_planned_under_oci(runtime, oci, bundle, words):
    PLANNABLE[words](bundle)
    assert words in runtime.fails("explain", "--bundle", bundle.save())
    assert "changes no field" in oci("explain", "--bundle", bundle.save()).stdout


def test_dockers_default_capabilities_are_dropped_without_a_word(runtime, bundle):
    names = ("AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW "
             "SETFCAP SETGID SETPCAP SETUID SYS_CHROOT")
    assert runtime.run(bundle.grant(*(f"CAP_{name}" for name in names.split()))).stderr == ""


@pytest.mark.parametrize("source, words", [
    ("/", "host's root"), ("/etc/..", "host's root"), ("/proc", "/proc or /sys"),
    ("/proc/version", "/proc or /sys"), ("/sys", "/proc or /sys"), ("/dev", "/dev"),
    ("/sys/kernel", "/proc or /sys"), ("/dev/pts", "/dev"), ("/run", "holds")])
def test_a_bind_of_the_hosts_own_is_refused_also_through_a_link(runtime, oci, bundle, tmp_path,
                                                                source, words):
    (tmp_path / "link").symlink_to(source)
    bundle.bind(source, "/data", "ro")
    assert_refused(runtime, bundle, "mounts[/data]", words)
    bundle.config["mounts"][-1]["source"] = str(tmp_path / "link")
    assert_refused(runtime, bundle, "mounts[/data]", words)
    oci.run(bundle)


@pytest.mark.parametrize("mount, words", [(("--bind", "/"), "host's root"),
                                          (("-t", "proc", "proc"), "/proc or /sys")])
def test_the_hosts_own_is_known_under_another_name(runtime, bundle, tmp_path, mount, words):
    inner = tmp_path / "volume/inner"
    inner.mkdir(parents=True)
    execute("mount", *mount, inner)
    try:
        assert words in runtime.fails("explain", "-b", bundle.bind(inner, "/data").save())
        bundle.config["mounts"][-1]["source"] = str(inner.parent)
        assert words in runtime.fails("explain", "-b", bundle.save())
    finally:
        execute("umount", inner)
    runtime.run(bundle)


def test_a_bind_of_the_state_is_refused(runtime, oci, bundle):
    assert_refused(runtime, bundle.bind(runtime.root.parent, "/data"), "runcage's state")
    oci.run(bundle)
    (runtime.root / ".inside").mkdir()
    bundle.config["mounts"][-1]["source"] = str(runtime.root / ".inside")
    assert_refused(runtime, bundle, "runcage's state")


def test_a_bind_of_the_store_is_refused(runtime, oci, bundle):
    os.makedirs("/var/lib/runcage/hibernated", 0o700, exist_ok=True)
    assert_refused(runtime, bundle.bind("/var/lib/runcage", "/data"), "runcage's state")
    oci.run(bundle)
    bundle.config["mounts"][-1]["source"] = "/var/lib/runcage/hibernated"
    assert_refused(runtime, bundle, "runcage's state")


@pytest.mark.parametrize("source", ["a/b/docker.sock", "a/b", "a", "renamed"])
def test_a_bind_of_an_engines_socket_is_refused(runtime, oci, bundle, tmp_path, source):
    (tmp_path / "a/b").mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as mock:
        mock.bind(str(tmp_path / "a/b/docker.sock"))
        mock.listen()
        os.link(tmp_path / "a/b/docker.sock", tmp_path / "renamed")
        assert_refused(runtime, bundle.bind(tmp_path / source, "/data"), "socket of an engine")
        oci.run(bundle)


def test_another_socket_and_a_standard_device_may_be_bound(runtime, bundle, tmp_path):
    with socket.socket(socket.AF_UNIX) as mock:
        mock.bind(str(tmp_path / "database.sock"))
        bundle.bind(tmp_path / "database.sock", "/socket").bind("/dev/null", "/nothing")
        assert runtime.sh(bundle, "test -S /socket && echo text >/nothing && echo ok") == "ok"


def test_a_bind_of_a_device_is_judged_by_its_number(runtime, bundle, tmp_path):
    execute("mknod", tmp_path / "null", "b", "7", "0")
    assert_refused(runtime, bundle.bind(tmp_path / "null", "/data"), "beyond the standard ones")


def test_the_launcher_gets_the_source_that_was_judged(runtime, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    (tmp_path / "link").symlink_to("volume")
    result = runtime("explain", "--json", "-b", bundle.bind("../link", "/data").save())
    assert json.loads(result.stdout)["mounts"][-1]["source"] == str(tmp_path / "volume")


def test_a_sysctl_never_reaches_the_hosts_namespace(runtime, oci, bundle):
    bundle.linux["sysctl"] = {"net.ipv4.ip_default_ttl": "77"}
    bundle.namespace("network", f"/proc/{os.getpid()}/ns/net")
    assert "would change the host" in oci.refuses(bundle)
    assert runtime.sh(bundle, "cat /proc/sys/net/ipv4/ip_default_ttl") == "77"
    with open("/proc/sys/net/ipv4/ip_default_ttl") as hosts:
        assert hosts.read() != "77\n"
