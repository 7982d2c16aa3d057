"""Puts a CRIU that works on this kernel first on PATH."""

import os

import pytest

from harness import tool


@pytest.fixture(autouse=True)
def criu(monkeypatch):
    path = tool("criu")
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")
    return path
