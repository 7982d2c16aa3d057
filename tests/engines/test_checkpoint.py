"""Checkpoints through Podman, and through containerd's stock shim."""

import os

import pytest

from harness import tool, wait_until
from harness.checkpoint import COUNTER
from harness.runtime import unique

RUNTIMES = pytest.mark.parametrize("name", ["runcage", "runcage-oci"])


@pytest.fixture(autouse=True)
def criu_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('criu').parent}:{os.environ['PATH']}")


def assert_counts_to(engine, container, expected):
    engine.exec(container, "until [ -e /dev/shm/open ]; do sleep 0.01; done; kill -USR1 1")
    wait_until(lambda: engine.exec(container, "cat /dev/shm/last", check=False) == str(expected),
               f"the count to be {expected}")


def assert_confined_as(engine, container, name):
    bounding = engine.exec(container, "awk '/CapBnd/ { print $2 }' /proc/1/status")
    assert (int(bounding, 16) == 0) == (name == "runcage")


@RUNTIMES
def test_podman_checkpoints_restores_exports_and_imports(podman, name, tmp_path):
    podman = podman.under(name)
    container = podman.start(command=["sh", "-c", COUNTER])
    podman.wait_for_log(container, "ready")
    assert_counts_to(podman, container, 1)
    podman("container", "checkpoint", container)
    assert podman.inspect(container, "State.Status") == "exited"
    podman("container", "restore", container)
    assert_counts_to(podman, container, 2)
    podman.wait_for_log(container, "count 2")

    archive = tmp_path / "export.tar"
    podman("container", "checkpoint", "--export", archive, "--compress", "none", container)
    copy = unique("c")
    podman("container", "restore", "--import", archive, "--name", copy)
    assert_counts_to(podman, copy, 3)
    assert_confined_as(podman, copy, name)
    assert podman.exec(copy, "ls /sys/class/net") == ("lo" if name == "runcage" else "eth0\nlo")
    podman("stop", copy)
    assert podman.inspect(copy, "State.ExitCode") == 42


@RUNTIMES
def test_ctr_checkpoints_and_restores(ctr, name):
    ctr = ctr.under(name)
    container = ctr.start(command=["sh", "-c", COUNTER])
    assert_counts_to(ctr, container, 1)
    image, copy = f"localhost/checkpoint:{container}", unique("c")
    ctr("containers", "checkpoint", "--rw", "--task", container, image)
    assert_counts_to(ctr, container, 2)
    ctr("tasks", "delete", "--force", container)
    ctr("containers", "restore", "--rw", "--live", copy, image)
    assert_counts_to(ctr, copy, 2)
    assert_confined_as(ctr, copy, name)
