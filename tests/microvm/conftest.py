"""QEMU on PATH, and runcage with a microVM: on KVM where that works, and else emulated."""

import os

import pytest

from harness.microvm import microvm_options, microvm_profile, qemu
from harness.sandboxes import Sandbox
from harness.sessions import tidy, validator  # noqa: F401


@pytest.fixture(autouse=True)
def qemu_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{qemu().parent}:{os.environ['PATH']}")


@pytest.fixture
def microvm(runtime):
    return runtime.under(microvm_profile())


@pytest.fixture
def sandbox(runtime, validator):  # noqa: F811
    def in_microvm(verb, *args, **how):
        return sandbox.base(verb, *microvm_options(), *args, **how)

    sandbox = Sandbox(in_microvm, validator)
    sandbox.base = runtime
    yield sandbox
    runtime.assert_clean()
