import itertools
from pathlib import Path

import pytest

from harness import wait_until
from harness.images import busybox_image
from harness.sandboxes import anyones_sandbox, folder, sandbox, users_sandbox  # noqa: F401
from harness.sessions import criu, make_pool, open_session, tidy, tier, validator  # noqa: F401


@pytest.fixture
def make_image(tmp_path):
    """busybox with these layers on top, and this config."""
    numbers = itertools.count()
    return lambda *layers, **config: busybox_image(tmp_path / f"image{next(numbers)}", *layers, **
                                                   config)


@pytest.fixture(scope="session")
def image(session_path):
    return busybox_image(session_path / "image")


@pytest.fixture(autouse=True)
def no_disk_is_left(tmp_path):
    yield
    for store in Path("/var/lib/runcage"), tmp_path / "home/.local/share/runcage":
        wait_until(lambda: not list(store.glob("homes/*")), f"no home in {store}")
