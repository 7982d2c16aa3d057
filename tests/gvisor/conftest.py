"""The real runsc on PATH, and runcage under a profile that uses it."""

import os

import pytest

from harness import tool


@pytest.fixture(autouse=True)
def runsc_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('runsc').parent}:{os.environ['PATH']}")


@pytest.fixture
def gvisor(runtime):
    return runtime.under({"isolation": "gvisor"})
