"""Every test here runs once in each tier, and expects the same of all."""

import os

import pytest

from harness import tool
from harness.microvm import microvm_options, qemu
from harness.runtime import unique
from harness.sandboxes import Sandbox, folder  # noqa: F401
from harness.sessions import Pool, Session, criu, tidy, validator  # noqa: F401


@pytest.fixture(params=["namespaces", "gvisor", "microvm"])
def tier(request, monkeypatch):
    if request.param != "namespaces":
        program = tool("runsc") if request.param == "gvisor" else qemu()
        monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return request.param


@pytest.fixture
def isolation(tier):
    """The options that choose the tier. Emulation may need more than the usual time."""
    return ["--isolation", tier] if tier != "microvm" else [*microvm_options(), "--timeout", "5m"]


@pytest.fixture
def sandbox(isolation, runtime, validator):  # noqa: F811
    yield Sandbox(lambda verb, *args, **how: runtime(verb, *isolation, *args, **how), validator)
    runtime.assert_clean()


@pytest.fixture
def open_session(isolation, runtime, validator, tidy):  # noqa: F811
    def open_session(*options):
        session = Session(runtime, unique("session"), validator)
        session.call("open", *isolation, *options)
        return session
    return open_session


@pytest.fixture
def make_pool(isolation, runtime, validator, tidy):  # noqa: F811
    def make_pool(size, *options):
        pool = Pool(runtime, validator)
        pool("create", "--size", size, *isolation, *options)
        return pool
    return make_pool
