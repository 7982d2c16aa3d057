import pytest

from harness.sessions import criu, make_pool, open_session, session, tidy, validator  # noqa: F401

KINDS = {"built-in": ["--python"], "ipykernel": ["--kernel", "python3"]}


@pytest.fixture(params=KINDS)
def kind(request):
    """The options for one kind of interpreter. A test that uses this runs once for each."""
    return [*KINDS[request.param], "--timeout", "5m"]
