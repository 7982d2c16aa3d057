"""The fixtures that all tests share, and the choice of tests for this host."""

import itertools
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import (  # noqa: E402
    IN_VM, SCRIPTS, TOP, Bundle, ConsoleSocket, Runtime, User, execute, host, is_cgroup2, tool)
from harness.cgroups import only_cgroup2  # noqa: E402
from harness.selection import Selection  # noqa: E402

VM_MARKERS = {"cgroup2", "systemd", "apparmor", "selinux", "soft_dirty", "criu41"}


def pytest_addoption(parser):
    parser.addoption("--check-selection", action="store_true",
                     help="fail if an entry of tests/selection.toml matches no collected test")


def pytest_sessionstart():
    if "RUNCAGE_TMP" not in os.environ:
        raise pytest.UsageError("run the tests with scripts/pytest, which keeps them in a box")


def markers_of(item):
    return {marker.name for marker in item.iter_markers()}


def runs_here(item):
    markers = markers_of(item)
    if "cgroup1" in markers and (IN_VM or is_cgroup2()):
        return False
    if not IN_VM:
        return not markers & VM_MARKERS
    return "not_in_vm" not in markers and ("selinux" in markers) == (IN_VM == "selinux")


def mark_for_the_vm(item):
    markers = markers_of(item)
    wanted = markers & {*VM_MARKERS, "in_vm"}
    repeated = "full_in_vm" in markers or (not wanted and item.path.parent.name == "integration")
    if wanted or repeated or item.path.parent.name == "vm":
        item.add_marker("in_vm")
    if repeated and IN_VM:
        item.add_marker("full")


@pytest.hookimpl(tryfirst=True)  # before -m looks at the markers
def pytest_collection_modifyitems(config, items):
    selection = Selection(TOP / "tests/selection.toml")
    if config.getoption("--check-selection"):
        if stale := selection.unmatched([item.nodeid for item in items]):
            raise pytest.UsageError(*(f"selection.toml: no test is {entry}" for entry in stale))
    for item in items:
        for marker in selection.markers_for(item.nodeid):
            item.add_marker(marker)
        mark_for_the_vm(item)
    config.hook.pytest_deselected(items=[item for item in items if not runs_here(item)])
    items[:] = filter(runs_here, items)


@pytest.fixture(autouse=True)
def older_criu(request, monkeypatch):
    """For a test marked criu41, that is the `criu` of tool() and of PATH."""
    if request.node.get_closest_marker("criu41"):
        monkeypatch.setitem(host.STAND_INS, "criu", "criu41")
        monkeypatch.setenv("PATH", f"{tool('criu41', 'criu').parent}:{os.environ['PATH']}")


def temporary_folder():
    path = Path(tempfile.mkdtemp(prefix="", dir=os.environ["RUNCAGE_TMP"]))
    path.chmod(0o755)
    yield path
    if not os.environ.get("RUNCAGE_KEEP") and not IN_VM:  # whose disk is thrown away
        subprocess.run(["rm", "-rf", "--one-file-system", path], stderr=subprocess.DEVNULL)


@pytest.fixture
def tmp_path():
    """Unlike pytest's own: on disk, open to every user, and short enough for a socket's path."""
    yield from temporary_folder()


@pytest.fixture(scope="session")
def session_path():
    """A folder like tmp_path that lasts for the whole run."""
    yield from temporary_folder()


@pytest.fixture(scope="session")
def busybox_rootfs(session_path):
    """A root file system that is shared: copy it before changing it."""
    execute(SCRIPTS / "busybox-rootfs", session_path / "busybox")
    return session_path / "busybox"


@pytest.fixture
def make_bundle(tmp_path, busybox_rootfs):
    numbers = itertools.count()
    return lambda name=None: Bundle(tmp_path / (name or f"bundle{next(numbers)}"), busybox_rootfs)


@pytest.fixture
def bundle(make_bundle):
    return make_bundle()


@pytest.fixture
def host_bundle(make_bundle):
    """A bundle that sees the host's /usr, read-only."""
    return make_bundle().host_programs()


@pytest.fixture
def runtime(tmp_path):
    """runcage under its default profile. Containers that are left get deleted."""
    runtime = Runtime(tmp_path)
    yield runtime
    runtime.close()


@pytest.fixture
def oci(runtime):
    return runtime.under("oci")


@pytest.fixture(params=["host's cgroups", "cgroup v2"])
def either_cgroup(request):
    """Runs a test that sets no limit on cgroup v2 as well. Name it ahead of the other fixtures."""
    if request.param == "cgroup v2":
        with only_cgroup2():
            yield
    else:
        yield


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "home")


@pytest.fixture
def console(tmp_path):
    socket = ConsoleSocket(tmp_path / "console.sock")
    yield socket
    socket.close()
