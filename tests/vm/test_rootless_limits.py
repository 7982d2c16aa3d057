"""An ordinary user gets a cgroup from their systemd manager, so their limits are real."""

import pytest

pytestmark = pytest.mark.systemd

MIB = 1 << 20
# Prints how many of that many processes it could start.
FORK = "(for i in $(seq {}); do sleep 1000 >/dev/null & echo $i; done) 2>/dev/null | tail -n 1"
ALLOCATE = "dd if=/dev/zero of=/dev/null bs=48M count=1"


@pytest.fixture
def rootless(runtime, user):
    return runtime.as_user(user)


@pytest.fixture
def own_bundle(bundle, user):
    return bundle.rootless(user)


def test_the_default_limits_hold_without_any_option(rootless, own_bundle, user):
    container = rootless.start(own_bundle.args("sleep", "1000"))
    cgroup = container.cgroup()

    assert f"user@{user.uid}.service" in cgroup.parts
    assert (cgroup / "pids.max").read_text() == "256\n"
    assert (cgroup / "memory.max").read_text() == f"{512 * MIB}\n"
    assert (cgroup / "memory.swap.max").read_text() == "0\n"
    assert (cgroup / "cpu.max").read_text() == "100000 100000\n"
    assert container.output() == "", "there is nothing to warn of"

    container.delete()
    rootless.assert_clean()


@pytest.mark.parametrize("options", [[], ["--systemd-cgroup"]], ids=["plain", "systemd"])
def test_tasks_and_memory_are_enforced(rootless, own_bundle, options):
    runtime = rootless.under("oci").with_options(*options)
    assert runtime.sh(own_bundle, FORK.format(20)) == "20"
    runtime.sh(own_bundle, ALLOCATE)

    own_bundle.resources.update(pids={"limit": 10}, memory={"limit": 24 * MIB, "swap": 24 * MIB})
    assert 0 < int(runtime.sh(own_bundle, FORK.format(20))) < 10
    assert runtime.run(own_bundle.sh(ALLOCATE), check=False).returncode == 137
    runtime.assert_clean()


def test_exec_update_and_pause_reach_the_cgroup(rootless, own_bundle):
    container = rootless.start(own_bundle.args("sleep", "1000"))
    cgroup = container.cgroup()

    rootless("update", "--pids-limit", "10", container.id)
    assert (cgroup / "pids.max").read_text() == "10\n"
    assert 0 < int(container.sh(FORK.format(20))) < 10

    container("pause")
    assert "frozen 1" in (cgroup / "cgroup.events").read_text()
    container("resume")
    assert container.status == "running"


def test_without_a_manager_the_limits_are_named_in_a_warning(rootless, own_bundle, user):
    del user.env["DBUS_SESSION_BUS_ADDRESS"]
    user.env["XDG_RUNTIME_DIR"] = str(user.home)
    result = rootless.run(own_bundle.args("echo", "ran"))
    assert result.stdout == "ran\n"
    assert "memory" in result.stderr and "pids" in result.stderr
