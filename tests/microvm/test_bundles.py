"""Bundles and Podman under a profile with "isolation": "microvm"."""

import json
import os
import platform
import stat
from pathlib import Path

import pytest

from harness import BUILD, execute
from harness.engines import Podman, assert_copies_are_the_containers, image_archive
from harness.microvm import qemu

NO_CAPABILITY = "0" * 16
HARDENING = "grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2"


def processes_of(container):
    """The lines of /proc/PID/status for each of its processes on the host, by name."""
    found = {}
    for pid in (container.cgroup("memory") / "cgroup.procs").read_text().split():
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        status = {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}
        found[status["Name"]] = status
    return found


def test_the_lifecycle_with_both_containers_hardened(microvm, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/volume").writable()
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
        {"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38}]}
    container = microvm.create(bundle.sh(f"""
        trap 'echo got it; exit' TERM; {HARDENING}; echo up; sleep 600 & wait"""))
    assert (container.status, container.output()) == ("created", "")
    container("start")
    container.wait_for_output("up")

    assert container.sh(f"""
        {HARDENING}; ls /sys/class/net; cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/memory.max
        touch /file 2>/dev/null || echo read-only; mkdir /tmp/a 2>&1 | grep -o implemented
        touch /volume/a; chmod u+s /volume/a 2>/dev/null || echo refused""").split() == [
        NO_CAPABILITY, "1", "2", "lo", "256", str(512 << 20), "read-only", "implemented", "refused"]
    assert not (tmp_path / "volume/a").stat().st_mode & stat.S_ISUID
    result = container("exec", "sh", "-c", "cat; echo oops >&2; exit 5", input="in", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (5, "in", "oops\n")
    assert "not found in $PATH" in microvm.fails("exec", container.id, "nonesuch")

    on_host = processes_of(container)
    assert on_host.keys() == {"runcage-vmm", "virtiofsd", "qemu-system-x86"}
    assert {(each["NoNewPrivs"], each["Seccomp"]) for each in on_host.values()} == {("1", "2")}
    assert set(on_host["qemu-system-x86"]["Uid"].split()) == {"65534"}
    assert on_host["qemu-system-x86"]["CapPrm"] == on_host["virtiofsd"]["CapPrm"] == NO_CAPABILITY
    assert os.listdir(f"/proc/{on_host['virtiofsd']['Pid']}/root") == ["share"]
    assert "limit on memory" in microvm.fails("update", "--memory", "300M", container.id)

    assert container("pause").stderr == ""
    assert processes_of(container).keys() == {"runcage-vmm"}
    container("resume")
    microvm("kill", "--all", container.id, "TERM")
    container.wait_for("stopped")
    assert container.output().split() == [NO_CAPABILITY, "1", "2", "up", "got", "it"]
    container("delete")
    microvm.assert_clean()


def test_a_terminal(microvm, bundle, console):
    bundle.sh("trap 'echo interrupted; exit' INT; stty size; read a && echo got $a; read a")
    bundle.process.update(terminal=True, consoleSize={"height": 30, "width": 90})
    microvm.start(bundle, "--console-socket", console.path)
    terminal = console.accept()
    terminal.read_until("30 90")
    terminal.write("this\n")
    terminal.read_until("got this")
    terminal.write("\x03")
    terminal.read_until("interrupted")


def test_explain_names_the_limit_that_the_guest_has_hit(microvm, bundle):
    bundle.resources["memory"] = {"limit": 32 << 20}
    result = microvm.run(bundle.args("tail", "/dev/zero"), id="hog", check=False)
    assert result.returncode == 137 and "reached its memory limit" in result.stderr
    assert json.loads(microvm("explain", "--json", "hog").stdout)["limits_hit"] == ["memory"]


def test_it_sees_more_files_than_the_host_has_descriptors(microvm, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    for number in range(3000):
        (tmp_path / "volume" / str(number)).touch()
    bundle.bind(tmp_path / "volume", "/volume").sh("find /volume -size 0 -type f | wc -l")
    argv = microvm.argv("run", "--bundle", bundle.save(), "many")
    assert execute("prlimit", "--nofile=2048", *argv).stdout == "3000\n"


@pytest.mark.full
def test_a_missing_program_fails_the_start(microvm, bundle):
    assert '"nonesuch": executable file not found' in microvm.refuses(bundle.args("nonesuch"))


def test_podman(microvm, tmp_path, busybox_rootfs):
    wrapper = tmp_path / "runcage-microvm"
    wrapper.write_text(f'#!/bin/sh\nPATH={qemu().parent} '
                       f'exec {BUILD}/runcage --profile {microvm.profile} "$@"\n')
    wrapper.chmod(0o755)
    podman = Podman(tmp_path / "podman")
    try:
        podman.load(image_archive(busybox_rootfs, tmp_path / "image.tar"))
        engine = podman.under(wrapper)
        name = engine.start(command=["sh", "-c", "trap 'exit 3' TERM; sleep 600 & wait"])
        release, terminal = engine.exec(name, "uname -r; tty", "--tty").split()
        assert release != platform.release() and terminal == "/dev/pts/0"
        assert_copies_are_the_containers(engine, name, tmp_path)
        engine("stop", name)
        assert json.loads(engine("inspect", name).stdout)[0]["State"]["ExitCode"] == 3
    finally:
        podman.close()
