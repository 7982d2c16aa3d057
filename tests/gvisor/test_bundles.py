"""Bundles and Podman under a profile with "isolation": "gvisor"."""

import os
import signal
import stat
import time

import pytest

from harness import BUILD, TIMEOUT, time_limits, tool, wait_until
from harness.engines import Podman, assert_copies_are_the_containers, image_archive
from harness.podman_profile import podman_seccomp
from harness.shim import Task, shim_containerd
from harness.site import local_server


def test_the_guest_gets_the_tightened_config(gvisor, bundle):
    result = gvisor.run(bundle.writable().sh("""
        dmesg | head -n 1; grep CapBnd /proc/self/status; ls /sys/class/net /proc/net/dev >/dev/null
        touch /file 2>/dev/null || echo read-only; touch /tmp/file && echo writable
        ulimit -u; ip -o link | wc -l; exit 7"""), check=False)
    assert result.stdout.split()[2:] == [
        "Starting", "gVisor...", "CapBnd:", "0" * 16, "read-only", "writable", "256", "1"]
    assert result.returncode == 7
    gvisor.assert_clean()


def test_under_oci_the_config_holds(runtime, bundle):
    runtime.under({"extends": "oci", "isolation": "gvisor"}).run(
        bundle.writable().args("touch", "/file"))
    assert (bundle.rootfs / "file").exists()


def test_the_lifecycle(gvisor, bundle):
    container = gvisor.create(bundle.sh("trap 'echo got it; exit' TERM; echo up; sleep 600 & wait"))
    assert (container.status, container.output()) == ("created", "")
    container("start")
    assert container.sh("dmesg | grep -c gVisor; grep CapBnd /proc/self/status; ulimit -u").split(
        ) == ["1", "CapBnd:", "0" * 16, "256"]
    assert container("exec", "sh", "-c", "exit 5", check=False).returncode == 5
    assert "limit on tasks" in gvisor.fails("update", "--pids-limit", 20, container.id)
    container.wait_for_output("up")
    assert container("pause").stderr == ""
    assert container.state()["annotations"]["org.runcage.paused"] == "hibernated"
    container("resume")
    gvisor("kill", "--all", container.id, "TERM")
    container.wait_for("stopped")
    assert container.output() == "up\ngot it\n"
    container("delete")
    gvisor.assert_clean()


@pytest.mark.parametrize("extends, found", [
    ("oci", ["0000000000000001", "written", "1000"]),
    ("untrusted", ["0000000000000000", "read-only", "1"])])
def test_an_exec_is_as_restricted_as_the_first_process(runtime, bundle, extends, found):
    bundle.writable().args("sleep", 600).process["capabilities"] = {
        kind: ["CAP_CHOWN"] for kind in ("bounding", "permitted", "effective")}
    limits = {"limits": {"fileSize": "1M"}} if extends == "untrusted" else {}
    container = runtime.under({"extends": extends, "isolation": "gvisor", **limits}).start(bundle)
    result = runtime("exec", "--cap", "CAP_CHOWN", container.id, "sh", "-c", """
        grep CapEff /proc/self/status | cut -f2
        touch /file && echo written || echo read-only
        truncate -s 1M /tmp/a; truncate -s 1000M /tmp/a; echo $(($(stat -c %s /tmp/a) >> 20))""")
    assert result.stdout.split() == found


def test_a_killed_exec_takes_its_command_along(gvisor, bundle, tmp_path):
    container = gvisor.start(bundle.args("sleep", 600))
    child = gvisor.spawn("exec", "--pid-file", tmp_path / "pid", container.id,
                         "sh", "-c", "echo up; exec tail -f /dev/null")
    assert child.stdout.readline() == "up\n"
    assert container.sh("pidof tail")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    child.communicate(timeout=TIMEOUT)
    wait_until(lambda: not container.sh("pidof tail || true"), "the command to end")


def test_a_terminal(gvisor, bundle, console):
    bundle.sh("trap 'echo interrupted; exit' INT; test -t 0 && read a && echo got $a; read a")
    bundle.process["terminal"] = True
    gvisor.start(bundle, "--console-socket", console.path)
    terminal = console.accept()
    terminal.write("this\n")
    terminal.read_until("got this")
    terminal.write("\x03")
    terminal.read_until("interrupted")


def test_a_profiles_timeout(runtime, gvisor, bundle):
    bundle.sh("echo up; sleep 600")
    unlimited = gvisor.start(bundle)
    for seconds in time_limits(2):
        strict = runtime.under({"isolation": "gvisor", "limits": {"timeout": f"{seconds}s"}})
        limited, began = strict.create(bundle), time.monotonic()
        limited("start", check=False)
        limited.wait_for("stopped")
        if "up" in limited.output():
            break
    assert time.monotonic() - began >= seconds
    assert (runtime.root / limited.id / "crash.log").read_text() == ""
    assert unlimited.sh("echo alive") == "alive"


def test_a_time_namespace_without_offsets(gvisor, bundle):
    bundle.linux["namespaces"].append({"type": "time"})
    container = gvisor.start(bundle.args("sleep", 600))
    assert "Starting gVisor" in container.sh("dmesg")
    container.delete()
    bundle.linux["timeOffsets"] = {"monotonic": {"secs": 60}}
    assert "does not support time namespaces" in gvisor.refuses(bundle)


@pytest.mark.parametrize("linked", [False, True])
def test_runsc_finds_its_parts_beside_it(runtime, bundle, wrap_runsc, tmp_path, linked):
    folder = wrap_runsc('"$(dirname "$(readlink -f "$0")")/gvisor-bin/part"')
    if linked:
        (tmp_path / "runsc").symlink_to(folder / "runsc")
        runtime.env["PATH"] = str(tmp_path)
    gvisor = runtime.under({"isolation": "gvisor"})
    assert "status 127" in gvisor.refuses(bundle.args("true"))
    (folder / "gvisor-bin").mkdir()
    (folder / "gvisor-bin/part").symlink_to("/bin/true")
    assert "Starting gVisor" in gvisor.sh(bundle, "dmesg")


def test_a_missing_program_fails_the_start(gvisor, bundle):
    assert "nonesuch" in gvisor.refuses(bundle.args("nonesuch"))


def test_the_configs_filter_holds_in_the_guest(gvisor, bundle):
    bundle.linux["seccomp"] = podman_seccomp([])
    assert gvisor.sh(bundle, "mkdir /tmp/a && echo made") == "made"
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38}]}
    assert "not implemented" in gvisor.sh(bundle, "mkdir /tmp/a 2>&1 || true")


@pytest.mark.parametrize("extends, is_set", [("oci", True), ("untrusted", False)])
def test_no_set_id_file_is_left_on_a_volume(runtime, bundle, tmp_path, extends, is_set):
    (tmp_path / "volume").mkdir()
    runtime.under({"extends": extends, "isolation": "gvisor"}).sh(
        bundle.bind(tmp_path / "volume", "/volume"), "touch /volume/a; chmod u+s /volume/a; true")
    assert bool((tmp_path / "volume/a").stat().st_mode & stat.S_ISUID) == is_set


def test_a_link_in_the_image_shows_nothing_of_the_host(gvisor, bundle, tmp_path):
    for name in "volume", "host":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"in-{name}").touch()
    (bundle.rootfs / "data").symlink_to(tmp_path / "host")
    (bundle.rootfs / str(tmp_path / "host")[1:]).mkdir(parents=True)
    assert gvisor.sh(bundle.bind(tmp_path / "volume", "/data"), "ls /data/") == "in-volume"


@pytest.mark.parametrize("edit, what", [
    (lambda bundle: bundle.config.update(annotations={"io.kubernetes.cri.sandbox-id": "a"}),
     "pods"),
    (lambda bundle: bundle.config["linux"]["namespaces"].append(
        {"type": "user", "path": "/proc/self/ns/user"}), "a shared user namespace"),
    (lambda bundle: bundle.config.update(hooks={"startContainer": [{"path": "/bin/true"}]}),
     "startContainer hooks")])
def test_refusals(gvisor, bundle, edit, what):
    edit(bundle)
    assert f"isolation gvisor does not support {what}" in gvisor.refuses(bundle)


def test_the_shim(gvisor, tmp_path, busybox_rootfs):
    ctr = shim_containerd(tmp_path / "ctr", "1.6", image_archive(busybox_rootfs, tmp_path / "tar"))
    try:
        task = Task(ctr, "trap 'exit 7' TERM; dmesg; sleep 600 & wait",
                    f"--runtime-config-path={gvisor.profile}")
        task.wait_for_output("Starting gVisor")
        task("pause")
        task("resume")
        assert "Starting gVisor" in task.sh("dmesg")
        task("kill")
        assert task.exit_status() == 7
    finally:
        ctr.close()


@pytest.fixture
def podman_under(runtime, tmp_path, busybox_rootfs):
    def under(extends):
        wrapper = tmp_path / f"runcage-gvisor-{extends}"
        profile = runtime.under({"extends": extends, "isolation": "gvisor"}).profile
        wrapper.write_text(f'#!/bin/sh\nPATH={tool("runsc").parent} '
                           f'exec {BUILD}/runcage --profile {profile} "$@"\n')
        os.chmod(wrapper, 0o755)
        return podman.under(wrapper)

    podman = Podman(tmp_path / "podman")
    try:
        podman.load(image_archive(busybox_rootfs, tmp_path / "image.tar"))
        yield under
    finally:
        podman.close()


def test_podman(podman_under, tmp_path):
    closed = podman_under("untrusted")
    result = closed.run(command=["sh", "-c", "dmesg; ip -o addr; exit 3"], check=False)
    assert result.returncode == 3, result
    assert "Starting gVisor" in result.stdout and "10.88." not in result.stdout
    name = closed.start()
    assert "Starting gVisor" in closed.exec(name, "dmesg", "--tty")
    assert_copies_are_the_containers(closed, name, tmp_path)
    closed("pause", name)
    assert len(closed.cgroup_value(name, "pids", "cgroup.procs", "cgroup.procs").split()) == 1
    closed("unpause", name)
    assert "Starting gVisor" in closed.exec(name, "dmesg")
    closed("update", "--memory", "300m", name)
    assert closed.limit(name, "memory") == 300 << 20
    closed("pod", "create", "--name", "pod", "--infra=false")
    assert "support pods" in closed.fails("run", "--pod", "pod", "localhost/busybox:1", "true")


def test_podmans_network(podman_under):
    other = podman_under("networked").start()
    assert "the network of another container" in podman_under("networked").fails(
        "run", "--rm", "--network", f"container:{other}", "localhost/busybox:1", "true")
    with local_server("") as port:
        result = podman_under("networked").run(
            command=["sh", "-c", f"dmesg | head -n 1; wget -qO- 10.88.0.1:{port}"])
    assert result.stdout.split()[-3:] == ["Starting", "gVisor...", "local"]
