"""The harness's own checks can fail, and its bundles are ones that runc runs."""

import os
import subprocess
import sys

import pytest

from harness import TOP, Snapshot, execute, tool
from harness.selection import Selection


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


def collect(*args, vm=""):
    return execute(sys.executable, "-B", "-m", "pytest", "--collect-only", "-q", *args, cwd=TOP,
                   env={**os.environ, "RUNCAGE_VM": vm}, check=False)


@pytest.mark.not_in_vm
def test_each_entry_of_the_selection_matches_a_test():
    whole, part = collect("--check-selection"), collect("--check-selection", "tests/fuzz")
    assert whole.returncode == 0, whole.stderr + whole.stdout[-2000:]
    assert part.returncode != 0 and "no test is integration/" in part.stderr


@pytest.mark.not_in_vm
@pytest.mark.parametrize("entry, matches", [
    ("a/test_b.py", True), ("a/test_b.py[x::y[0]]", True), ("a/test_b.py::test_c", True),
    ("a/test_b.py::test_c[x::y[0]]", True), ("a/test_b", False), ("a/test_b.py::test", False),
    ("a/test_b.py::test_c[x]", False)])
def test_an_entry_names_a_file_a_function_or_a_case(tmp_path, entry, matches):
    (tmp_path / "selection").write_text(f'[smoke]\nreason = ["{entry}"]')
    selection, test = Selection(tmp_path / "selection"), "tests/a/test_b.py::test_c[x::y[0]]"
    assert selection.markers_for(test) == (["smoke"] if matches else [])
    assert selection.unmatched([test]) == ([] if matches else [entry])


@pytest.mark.not_in_vm
def test_the_vm_leaves_to_a_full_run_what_does_not_need_it():
    def chosen(markers, vm):
        lines = collect("-m", markers, __file__, "tests/integration/test_lifecycle.py",
                        vm=vm).stdout.splitlines()
        return {line.partition("::")[2] for line in lines if "::" in line}

    listed = "test_a_container_goes_through_its_states"
    marked = test_the_marker_for_the_older_criu_gives_it.__name__
    plain = test_state_that_is_left_is_seen.__name__
    assert chosen("in_vm and not full", "apparmor") & {listed, marked, plain} == {listed, marked}
    assert chosen("in_vm", "apparmor") > {listed, marked, plain}
    assert chosen("not full", "") & {listed, marked, plain} == {listed, plain}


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
