"""A site to reach, and an audit log."""

import contextlib
import os

import pytest

from harness import tool
from harness.audit import AuditLog
from harness.clients import publish_for_clients
from harness.site import Site


@pytest.fixture(scope="session")
def lasting_site(session_path):
    with contextlib.closing(Site(session_path / "site")) as site, site.as_resolver():
        publish_for_clients(site)
        yield site


@pytest.fixture
def site(lasting_site):
    lasting_site.forget()
    return lasting_site


@pytest.fixture
def criu(monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('criu').parent}:{os.environ['PATH']}")


@pytest.fixture
def log(tmp_path):
    return AuditLog(tmp_path / "audit.jsonl")


@pytest.fixture
def allowing(site, runtime, log):
    """allowing("a.test") is the runtime under a profile with those hosts, and with `log`."""
    return lambda *hosts, **more: runtime.under(
        {"allowHosts": hosts, "allowPrivate": [site.range], "audit": log, **more})
