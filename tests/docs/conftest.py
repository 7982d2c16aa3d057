"""A stage for each example, and engines that start when an example first needs them."""

import contextlib

import pytest

from docs.stage import Stage
from harness import tool
from harness.engines import Containerd, Docker, Podman, image_archive, loaded


@pytest.fixture
def stage(tmp_path, request):
    with contextlib.closing(Stage(tmp_path, request.getfixturevalue)) as stage:
        yield stage


@pytest.fixture(scope="session")
def image(session_path, busybox_rootfs):
    return image_archive(busybox_rootfs, session_path / "image.tar", Cmd=["true"])


@pytest.fixture(scope="session")
def podman(session_path, image):
    yield from loaded(Podman(session_path / "podman"), image)


@pytest.fixture(scope="session")
def ctr(session_path, image):
    yield from loaded(Containerd(session_path / "containerd"), image)


@pytest.fixture(scope="session")
def docker(session_path, image):
    yield from loaded(Docker(session_path / "docker", tool("docker").parent), image)
