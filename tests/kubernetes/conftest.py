"""One cluster for the whole run, in a box of its own, with every test's pods started at once."""

import pytest

from harness.kubernetes import Cluster


def pytest_collection_modifyitems(items):
    """These take the chart and every pod away from the others."""
    items.sort(key=lambda item: item.path.name == "test_chart_changes.py")


@pytest.fixture(scope="session")
def cluster(request, session_path):
    cluster = Cluster(session_path / "cluster")
    try:
        cluster.apply(*(manifest for item in request.session.items
                        for marker in item.iter_markers("pods") for manifest in marker.args))
        yield cluster
    finally:
        cluster.close()
