"""The real runsc on PATH, and runcage under a profile that uses it."""

import os

import pytest

from harness import tool


@pytest.fixture(autouse=True)
def runsc_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('runsc').parent}:{os.environ['PATH']}")


@pytest.fixture
def wrap_runsc(runtime, tmp_path):
    """Puts a script first on PATH that runs `before` and then runsc. Returns its folder."""
    def wrap(before, flags=""):
        script = tmp_path / "wrapped/runsc"
        script.parent.mkdir()
        script.write_text(f'#!/bin/sh -e\n{before}\nexec {tool("runsc")} {flags} "$@"\n')
        script.chmod(0o755)
        runtime.env["PATH"] = f"{script.parent}:{os.environ['PATH']}"
        return script.parent

    return wrap


@pytest.fixture
def gvisor(runtime):
    return runtime.under({"isolation": "gvisor"})
