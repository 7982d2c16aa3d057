import itertools
from pathlib import Path

import pytest

from harness import execute, wait_until
from harness.images import busybox_image
from harness.sandboxes import anyones_sandbox, folder, sandbox, users_sandbox  # noqa: F401
from harness.sessions import criu, make_pool, open_session, tidy, tier, validator  # noqa: F401

HOMES = Path("/var/lib/runcage/sandboxes")


@pytest.fixture
def make_image(tmp_path):
    """busybox with these layers on top, and this config."""
    numbers = itertools.count()
    return lambda *layers, **config: busybox_image(tmp_path / f"image{next(numbers)}", *layers, **config)


@pytest.fixture(scope="session")
def image(session_path):
    return busybox_image(session_path / "image")


@pytest.fixture(autouse=True)
def no_disk_is_left(tmp_path):
    def loop_files():
        return execute("losetup", "--list", "--noheadings", "--output", "BACK-FILE").stdout

    yield
    for homes in HOMES, tmp_path / "home/.local/share/runcage/sandboxes":
        wait_until(lambda: not list(homes.glob("*/disk")), f"no disk in {homes}")
    # Other suites' are in other boxes, whose mounts have another path from here.
    wait_until(lambda: f"\n{HOMES}" not in f"\n{loop_files()}", "no loop device")
