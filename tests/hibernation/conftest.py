import pytest

from harness import execute
from harness.sessions import criu, open_session, session, tidy, validator  # noqa: F401


@pytest.fixture
def private_mounts():
    """As on a host without systemd. With shared ones, CRIU takes another way with a volume."""
    execute("mount", "--make-rprivate", "/")
    yield
    execute("mount", "--make-rshared", "/")
