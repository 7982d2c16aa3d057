"""The harness's own checks can fail, and its bundles are ones that runc runs."""

import subprocess

import pytest

from harness import Snapshot, execute, tool


@pytest.fixture
def runc(runtime):
    return runtime.using(tool("runc"))


def test_a_snapshot_sees_each_kind_of_leftover(runc, bundle, tmp_path):
    snapshot = Snapshot()
    container = runc.start(bundle.args("sleep", "1000"))
    (tmp_path / "mounted").mkdir()
    execute("mount", "-t", "tmpfs", "tmpfs", tmp_path / "mounted")
    kinds = {line.split()[0] for line in snapshot.additions()}
    execute("umount", tmp_path / "mounted")
    container.delete()

    assert kinds == {"process", "cgroup", "mount"}
    runc.assert_clean()


def test_state_that_is_left_is_seen(runtime):
    (runtime.root / "forgotten").mkdir(parents=True)
    with pytest.raises(AssertionError, match="forgotten"):
        runtime.assert_clean()
    (runtime.root / "forgotten").rmdir()


def test_a_failed_command_shows_its_output():
    with pytest.raises(AssertionError, match="(?s)exited with 3.*stderr: why"):
        execute("sh", "-c", "echo why >&2; exit 3")
    with pytest.raises(subprocess.TimeoutExpired):
        execute("sleep", "1000", timeout=0.01)


@pytest.mark.criu41
def test_the_marker_for_the_older_criu_gives_it():
    for criu in "criu", tool("criu"):
        assert execute(criu, "--version").stdout.startswith("Version: 4.1")


@pytest.mark.not_in_vm
def test_runc_runs_each_kind_of_bundle(runc, make_bundle, user, console):
    assert runc.sh(make_bundle().host_programs(), "python3 -c 'print(6 * 7)'") == "42"

    uid_map = runc.as_user(user).sh(make_bundle().rootless(user), "cat /proc/self/uid_map")
    assert uid_map.split() == ["0", str(user.uid), "1"]

    bundle = make_bundle().args("tty")
    bundle.process["terminal"] = True
    runc.start(bundle, "--console-socket", console.path)
    assert console.accept().read_all() == "/dev/pts/0\n"
