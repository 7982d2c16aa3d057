"""--systemd-cgroup, against the system's manager and against a user's own."""

import os

import pytest

from harness import execute, wait_until
from harness.endings import SWARM, end_of

pytestmark = pytest.mark.systemd

MIB = 1 << 20


class Manager:
    """A runtime and a bundle for one systemd manager, and that manager's view of the scope."""

    def __init__(self, runtime, bundle, user):
        self.user = user
        self.runtime = runtime.with_options("--systemd-cgroup")
        self.bundle = bundle.args("sleep", "1000")
        if user:
            self.runtime = self.runtime.as_user(user)
            bundle.rootless(user)
        name = os.urandom(4).hex()
        self.unit = f"test-{name}.scope"
        bundle.linux["cgroupsPath"] = f"outer-inner.slice:test:{name}"

    def systemctl(self, *args):
        if self.user:
            return self.user.execute("systemctl", "--user", *args).stdout
        return execute("systemctl", *args).stdout

    def show(self, *names):
        lines = self.systemctl("show", "--property", ",".join(names), self.unit).splitlines()
        return dict(line.split("=", 1) for line in lines)

    def assert_clean(self):
        wait_until(lambda: self.show("LoadState") == {"LoadState": "not-found"}, "the scope to go")
        self.runtime.assert_clean()


@pytest.fixture(params=["root", "user"])
def manager(request, oci, bundle, user):
    return Manager(oci, bundle, user if request.param == "user" else None)


def limits(cgroup):
    names = "memory.max", "memory.swap.max", "pids.max", "cpu.max", "cpu.weight"
    return [(cgroup / name).read_text().strip() for name in names]


def test_the_container_is_a_scope_in_the_named_slice(manager):
    container = manager.runtime.start(manager.bundle)

    assert f"/outer.slice/outer-inner.slice/{manager.unit}" in str(container.cgroup())
    assert manager.show("ActiveState", "Delegate") == {"ActiveState": "active", "Delegate": "yes"}
    assert container.sh("cat /proc/self/cgroup") == container.sh("cat /proc/1/cgroup")
    container.delete()
    manager.assert_clean()


def test_limits_and_updates_outlast_a_reload_of_systemd(manager):
    manager.bundle.resources.update(
        memory={"limit": 64 * MIB, "swap": 96 * MIB}, pids={"limit": 30},
        cpu={"quota": 50000, "period": 100000, "shares": 1024})
    container = manager.runtime.start(manager.bundle)
    cgroup = container.cgroup()
    assert limits(cgroup) == [str(64 * MIB), str(32 * MIB), "30", "50000 100000", "100"]

    manager.runtime("update", "--pids-limit", "20", "--cpu-quota", "30000", container.id)
    manager.systemctl("daemon-reload")
    assert limits(cgroup) == [str(64 * MIB), str(32 * MIB), "20", "30000 100000", "100"]


def test_device_rules_outlast_a_reload_of_systemd(oci, bundle):
    manager = Manager(oci, bundle, None)
    bundle.linux["devices"] = [{"path": f"/dev/{name}", "type": "c", "major": 10, "minor": minor}
                               for name, minor in (("allowed", 235), ("denied", 237))]
    bundle.resources["devices"].append(
        {"allow": True, "type": "c", "major": 10, "minor": 235, "access": "rw"})
    container = manager.runtime.start(bundle)
    manager.systemctl("daemon-reload")

    script = "for name in null allowed denied; do (: </dev/$name) 2>&1 && echo opened; done; true"
    null, allowed, denied = container.sh(script).splitlines()
    assert (null, allowed) == ("opened", "opened")
    assert "Operation not permitted" in denied


def test_the_name_is_free_again_after_each_way_to_end(manager):
    runtime, bundle = manager.runtime, manager.bundle
    bundle.resources["memory"] = {"limit": 24 * MIB, "swap": 24 * MIB}

    assert runtime.run(bundle.sh("exit 3"), check=False).returncode == 3
    hog = bundle.args("dd", "if=/dev/zero", "of=/dev/null", "bs=48M", "count=1")
    assert runtime.run(hog, check=False).returncode == 137
    assert "missing" in runtime.fails("run", "--bundle", bundle.args("missing").save(), "c")

    paused = runtime.start(bundle.args("sleep", "1000"))
    paused("pause")
    paused.delete()

    assert runtime.sh(bundle, "echo again") == "again"
    manager.assert_clean()


def test_a_scope_that_systemd_stopped_is_a_stopped_container(manager):
    container = manager.runtime.start(manager.bundle.sh("trap exit TERM; echo up; sleep 99 & wait"))
    container.wait_for_output("up")
    manager.systemctl("stop", manager.unit)

    container.wait_for("stopped")
    container("delete")
    manager.assert_clean()


def test_a_scope_in_use_is_refused_and_left_alone(manager):
    first = manager.runtime.start(manager.bundle)
    manager.runtime.fails("run", "--bundle", manager.bundle.args("true").save(), "second")
    assert first.status == "running"
    assert manager.runtime.ids() == [first.id]


def test_only_oci_takes_properties_from_annotations(runtime, oci, bundle):
    bundle.config["annotations"] = {"org.systemd.property.TimeoutStopUSec": "uint64 7000000"}
    manager = Manager(oci, bundle, None)
    container = manager.runtime.start(bundle)
    assert manager.show("TimeoutStopUSec") == {"TimeoutStopUSec": "7s"}
    container.delete()

    hardened = Manager(runtime, bundle, None)
    hardened.runtime.start(bundle)
    assert hardened.show("TimeoutStopUSec", "TasksMax") == {
        "TimeoutStopUSec": "1min 30s", "TasksMax": "256"}


def test_a_path_that_names_no_scope_is_refused(oci, bundle):
    bundle.linux["cgroupsPath"] = "/plain/path"
    assert "/plain/path" in oci.with_options("--systemd-cgroup").refuses(bundle)


def test_explain_knows_of_a_limit_only_if_it_was_watched_as_the_scope_went(oci, bundle):
    runtime = oci.with_options("--systemd-cgroup")
    bundle.sh(SWARM).resources["pids"] = {"limit": 4}
    runtime.run(bundle, id="watched", check=False)
    unwatched = runtime.create(bundle)
    scope = unwatched.cgroup()
    unwatched("start")
    wait_until(lambda: not scope.exists(), "systemd to remove the scope")
    reports = [end_of(runtime, id) for id in ("watched", unwatched.id)]
    assert [(each["limits_hit"], each["counters_lost"]) for each in reports] == [
        (["pids"], False), ([], True)]
