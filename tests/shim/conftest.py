"""containerd 1.6 and 2.x with runcage's shim. After every test nothing may be left."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import BUILD, IN_VM, Snapshot, execute, tool
from harness.engines import image_archive
from harness.pod_network import Node
from harness.shim import Events, shim_containerd

STATE = Path("/run/runcage")
IMAGES = Path("/var/lib/runcage/hibernated")
CGROUPS = Path("/sys/fs/cgroup")


@pytest.fixture(scope="session")
def containerds(session_path, busybox_rootfs):
    """Gives the containerd of a version, which is started when first asked for."""
    image = image_archive(busybox_rootfs, session_path / "shim-busybox.tar")
    started = {}

    def of_version(version):
        if version not in started:
            started[version] = shim_containerd(session_path / f"shim-{version}", version, image)
            stack.callback(started[version].close)
        return started[version]

    with contextlib.ExitStack() as stack:
        yield of_version


@pytest.fixture(params=["2"] if IN_VM else ["1.6", "2"])
def ctr(request, containerds):
    """Each version in turn."""
    yield from cleared(containerds(request.param))


@pytest.fixture
def ctr2(containerds):
    """2.x alone, for what does not depend on containerd."""
    yield from cleared(containerds("2"))


def remove_namespace_cgroups():
    """containerd's namespaces have a cgroup above the containers' own, which stays."""
    for name in "default", "other":
        for folder in *CGROUPS.glob(name), *CGROUPS.glob(f"*/{name}"):
            with contextlib.suppress(OSError):
                folder.rmdir()


def cleared(ctr):
    """Fails a test that leaves a process, a mount, a cgroup, a socket or any state."""
    snapshot = Snapshot()
    yield ctr
    if ctr.daemon.process.poll() is not None:
        ctr.start_daemon()
    ctr.clear()
    remove_namespace_cgroups()
    snapshot.pids.add(ctr.daemon.process.pid)
    snapshot.assert_nothing_added()
    assert not [*STATE.glob("[!.]*"), *STATE.glob(".shims/*"), *IMAGES.glob("*/*")]


@pytest.fixture
def events(ctr, tmp_path):
    with contextlib.closing(Events(ctr, tmp_path / "events")) as subscription:
        yield subscription


@pytest.fixture(scope="module")
def host():
    """The box as a node with three `pods`, of which two also have a name."""
    with contextlib.closing(Node()) as node:
        node.pod, node.neighbour, _ = (node.add_pod() for _ in range(3))
        yield node


@pytest.fixture
def node():
    """runcage's command line, on the state that it shares with the shim."""
    path = f"{tool('criu').parent}:{os.environ['PATH']}"
    return lambda *args, **options: execute(BUILD / "runcage", *args, env={"PATH": path}, **options)
