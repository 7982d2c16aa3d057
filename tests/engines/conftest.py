"""Engines that last for the whole run, with the busybox image loaded and no container left."""

import contextlib

import pytest

from harness.engines import Containerd, Podman, image_archive


@pytest.fixture(scope="session")
def busybox_image(session_path, busybox_rootfs):
    return image_archive(busybox_rootfs, session_path / "busybox.tar")


@pytest.fixture(scope="session")
def lasting_podman(session_path, busybox_image):
    with contextlib.closing(Podman(session_path / "podman")) as engine:
        engine.load(busybox_image)
        yield engine


@pytest.fixture(scope="session")
def lasting_containerd(session_path, busybox_image):
    with contextlib.closing(Containerd(session_path / "containerd")) as engine:
        engine.load(busybox_image)
        yield engine


@pytest.fixture
def podman(lasting_podman):
    """Podman with plain runcage; podman.under("runcage-oci") picks another runtime."""
    yield lasting_podman
    lasting_podman.clear()


@pytest.fixture
def ctr(lasting_containerd):
    """containerd's stock shim with plain runcage; ctr.under(...) picks another runtime or shim."""
    yield lasting_containerd
    lasting_containerd.clear()
