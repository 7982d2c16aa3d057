"""One cluster for the whole run, in a box of its own, with every test's pods started at once."""

import pytest

from harness.kubernetes import Cluster


@pytest.fixture(scope="session")
def cluster(request, session_path):
    cluster = Cluster(session_path / "cluster")
    try:
        cluster.apply(*(manifest for item in request.session.items
                        for marker in item.iter_markers("pods") for manifest in marker.args))
        yield cluster
    finally:
        cluster.close()
