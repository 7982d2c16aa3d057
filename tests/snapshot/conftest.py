import pytest

from harness import Runtime
from harness.reboot import host  # noqa: F401
from harness.sessions import (  # noqa: F401
    criu, make_pool, open_session, tidy, validator)


@pytest.fixture
def runtime(tmp_path, host):  # noqa: F811
    """Its state root is in memory. Afterwards, the store must have nothing of a session."""
    runtime = Runtime(tmp_path)
    yield runtime
    runtime.close()
    assert host.stored("homes") + host.stored("sessions/*") + host.stored("hibernated/*") == []


@pytest.fixture(params=["memory", "disk", "own-root-in-memory"])
def storage(request):
    if request.param == "own-root-in-memory":
        return "--storage", "memory", "--user", "root"
    return "--storage", request.param, "--disk", "64M"
