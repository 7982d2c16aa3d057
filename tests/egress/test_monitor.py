"""The time limit, and the process that keeps it."""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import TIMEOUT, execute, is_alive, wait_until
from harness.cgroups import hierarchies
from harness.runtime import unique


def limited(bundle, timeout, **annotations):
    bundle.config["annotations"] = {"org.runcage.timeout": timeout, **annotations}
    return bundle


def ending(container):
    """The limit and the message that a call would find."""
    return (container.runtime.root / container.id / "ending").read_text().split("\n")


def cgroups_of(pid):
    return Path(f"/proc/{pid}/cgroup").read_text()


@pytest.mark.in_vm
@pytest.mark.parametrize("profile", ["untrusted", "oci"])
def test_the_annotation_ends_the_whole_container(runtime, bundle, profile):
    if profile == "oci":
        bundle.without_namespace("pid")
    limited(bundle, "300ms").sh("trap '' TERM; setsid sleep 600 & sleep 600")
    began = time.monotonic()
    assert runtime.under(profile).run(bundle, check=False).returncode == 137
    assert time.monotonic() - began >= 0.3
    runtime.assert_clean()


def test_an_annotation_cannot_loosen_the_profiles_limit(runtime, bundle):
    strict = runtime.under({"limits": {"timeout": "200ms"}})
    for timeout in "1h", "0":
        assert strict.run(limited(bundle, timeout).sh("sleep 600"), check=False).returncode == 137


def test_a_container_that_ends_in_time_leaves_nothing(runtime, bundle):
    assert runtime.run(limited(bundle, "1h").sh("exit 7"), check=False).returncode == 7
    runtime.assert_clean()


def test_the_time_counts_from_the_start_and_goes_on_while_frozen(runtime, bundle):
    container = runtime.create(limited(bundle, "1s").args("sleep", 600))
    time.sleep(1.2)
    assert container.status == "created"
    container("start")
    container("pause", "--freeze", check=False)
    container.wait_for("stopped")
    wait_until(lambda: not runtime.snapshot.added_processes(), "the monitor to end")
    assert ending(container) == ["timeout", "its time was up"]


def test_only_a_true_pause_container_is_exempt(runtime, make_bundle):
    def start(id):
        container = runtime.create(limited(make_bundle(), "100ms", **{
            "io.kubernetes.cri.container-type": "sandbox",
            "io.kubernetes.cri.sandbox-id": "pod"}).args("sleep", 600), id=id)
        container("start", check=False)  # the time may be up before that has returned
        return container

    pause = start("pod")
    start("pretender").wait_for("stopped")
    assert pause.status == "running"


def test_there_is_no_monitor_unless_needed(runtime, bundle):
    runtime.start(bundle.args("sleep", 600))
    assert set(runtime.snapshot.added_processes()) == {"sleep"}


def test_it_holds_none_of_the_callers_descriptors(runtime, bundle):
    runtime.start(limited(bundle, "1h").args("sleep", 600))
    for name in "runcage-monitor", "runcage-guard":
        process = f"/proc/{runtime.snapshot.monitored_processes()[name]}"
        held = [os.readlink(entry) for entry in os.scandir(f"{process}/fd")]
        assert not [link for link in held if link.endswith(".log") or link.startswith("pipe")]
        assert os.readlink(f"{process}/cwd") == "/"


@pytest.mark.parametrize("name", ["runcage-monitor", "runcage-guard"])
def test_a_container_does_not_outlive_its_monitor(runtime, bundle, log, name):
    container = runtime.under({"audit": log}).start(bundle.args("sleep", 600))
    os.kill(runtime.snapshot.monitored_processes()[name], signal.SIGKILL)
    container.wait_for("stopped")
    reason = log.wait_for("exit")[0]["reason"]
    assert "died" in reason and ending(container) == ["", reason]
    container.delete()
    runtime.assert_clean()


def test_a_container_does_not_start_without_its_monitor(runtime, bundle):
    container = runtime.create(limited(bundle, "1h").sh("echo ran"))
    socket = runtime.root / container.id / "supervisor.sock"
    socket.unlink()
    socket.touch()
    assert "monitor" in runtime.fails("start", container.id)
    container.delete()
    assert container.output() == ""
    runtime.assert_clean()


@pytest.mark.parametrize("victim", ["runcage", "runcage-monitor"])
def test_a_killed_sandbox_leaves_no_helper(runtime, log, victim):
    sandbox = runtime.spawn("sandbox", "--allow-host", "allowed.test", "--audit", log, "--",
                            "sh", "-c", "echo ready; sleep 600")
    assert sandbox.stdout.readline() == "ready\n"
    os.kill(sandbox.pid if victim == "runcage" else runtime.snapshot.added_processes()[victim],
            signal.SIGKILL)
    sandbox.wait(TIMEOUT)
    runtime.assert_clean()
    assert [line["exit_code"] for line in log.lines("exit")] in ([137], [None])


@pytest.mark.parametrize("name", ["relay", "dialer"])
def test_the_death_of_an_egress_process_is_noted(runtime, bundle, name):
    container = runtime.under({"allowHosts": ["allowed.test"]}).start(bundle.args("sleep", 600))
    assert not (runtime.root / container.id / "ending").exists()
    os.kill(runtime.snapshot.added_processes()[f"runcage-{name}"], signal.SIGKILL)
    wait_until((runtime.root / container.id / "ending").exists)
    assert ending(container) == ["", "the egress relay or dialer died"]
    assert container.status == "running"


class Unit:
    """A cgroup in each hierarchy, which is stopped as a service manager would."""

    def __init__(self):
        name = unique("unit")
        self.folders = [top / name for top in hierarchies() if top.name != "cpuset"]
        for folder in self.folders:
            folder.mkdir()

    def enter(self):
        for folder in self.folders:
            (folder / "cgroup.procs").write_text("0")

    def pids(self):
        return {int(pid) for folder in self.folders for procs in folder.rglob("cgroup.procs")
                for pid in procs.read_text().split()}

    def stop(self):
        """All are stopped first, so that none can act on the death of another."""
        pids = self.pids()
        for number in signal.SIGSTOP, signal.SIGKILL:
            for pid in pids:
                os.kill(pid, number)
        wait_until(lambda: not self.pids(), "the unit to be empty")
        for folder in self.folders:
            folder.rmdir()


@pytest.mark.in_vm
@pytest.mark.parametrize("driver", [
    pytest.param([], id="folders"),
    pytest.param(["--systemd-cgroup"], id="systemd", marks=pytest.mark.systemd)])
def test_the_limit_outlasts_the_unit_that_started_the_container(runtime, bundle, driver):
    if not driver:
        bundle.config["linux"]["cgroupsPath"] = f"/{unique('elsewhere')}"
    unit = Unit()
    execute("sh", "-c", "tail -f /dev/null >/dev/null 2>&1 &", preexec_fn=unit.enter)
    wait_until(lambda: "tail" in runtime.snapshot.added_processes())
    container = runtime.with_options(*driver).create(limited(bundle, "1s").args("sleep", 600),
                                                     preexec_fn=unit.enter)
    processes = runtime.snapshot.monitored_processes()
    for name in "runcage-monitor", "runcage-guard":
        assert not {*cgroups_of(processes[name]).split()} & {*cgroups_of(container.pid).split()}
    unit.stop()
    assert not is_alive(processes["tail"])
    container("start")
    container.wait_for("stopped")
    assert ending(container) == ["timeout", "its time was up"]
    container.delete()
    runtime.assert_clean()


@pytest.mark.systemd
def test_a_users_monitor_gets_a_scope_of_its_own(runtime, user):
    users = runtime.as_user(user).with_options("--systemd-cgroup")
    users("session", "open", "chat", "--lifetime", "1h")
    for name in "runcage-monitor", "runcage-guard":
        assert "/runcage-monitor-" in cgroups_of(runtime.snapshot.monitored_processes()[name])
    users("session", "close", "chat")
    runtime.assert_clean()
