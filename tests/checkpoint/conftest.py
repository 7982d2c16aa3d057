"""A CRIU that works on this kernel, first on PATH, and a place for an image."""

import pytest

from harness.sessions import criu  # noqa: F401


@pytest.fixture
def image(tmp_path):
    return tmp_path / "image"
