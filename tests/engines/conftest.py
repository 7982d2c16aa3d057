"""Engines that last for the whole run, with the busybox image loaded and no container left."""

import pytest

from harness import User, tool
from harness.engines import Containerd, Docker, Podman, image_archive, loaded


@pytest.fixture(scope="session")
def busybox_image(session_path, busybox_rootfs):
    return image_archive(busybox_rootfs, session_path / "busybox.tar")


@pytest.fixture(scope="session")
def lasting_podman(session_path, busybox_image):
    yield from loaded(Podman(session_path / "podman"), busybox_image)


@pytest.fixture(scope="session")
def lasting_rootless_podman(session_path, busybox_image):
    yield from loaded(Podman(session_path / "rootless", User(session_path / "home")), busybox_image)


@pytest.fixture(scope="session")
def lasting_containerd(session_path, busybox_image):
    yield from loaded(Containerd(session_path / "containerd"), busybox_image)


@pytest.fixture(scope="session")
def lasting_docker(session_path, busybox_image):
    yield from loaded(Docker(session_path / "docker", tool("docker").parent), busybox_image)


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


@pytest.fixture
def rootless_podman(lasting_rootless_podman):
    yield lasting_rootless_podman
    lasting_rootless_podman.clear()


@pytest.fixture
def docker(lasting_docker):
    yield lasting_docker
    lasting_docker.clear()
