"""A CRIU that works on this kernel, first on PATH, and a place for an image."""

import os

import pytest

from harness import tool


@pytest.fixture(autouse=True)
def criu(monkeypatch):
    path = tool("criu")
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")
    return path


@pytest.fixture
def image(tmp_path):
    return tmp_path / "image"
