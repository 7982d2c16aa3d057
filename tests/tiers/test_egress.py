"""Egress by name, an injected header and a server on the host, also after a pause and in a fork."""

import contextlib

import pytest

from harness.site import Site, local_server

KEY = "Bearer s3cret"
CLIENT = """
import socket, urllib.request
def get(url):
    try:
        return urllib.request.urlopen(url, timeout=60).read().decode()
    except OSError as error:
        return type(getattr(error, "reason", error)).__name__
"""


@pytest.fixture(scope="module")
def site(session_path):
    site = Site(session_path / "tiers-site", "10.78.0")
    with contextlib.closing(site), site.as_resolver():
        yield site


@pytest.fixture(scope="module")
def ports():
    """Of two servers on the host's loopback. Only the first is allowed."""
    with local_server() as allowed, local_server() as other:
        yield allowed, other


@pytest.fixture
def egress(site, ports, tmp_path):
    site.forget()
    (tmp_path / "headers").write_text(f"Authorization: {KEY}\n")
    return ["--inject-header", f"allowed.test={tmp_path}/headers",
            "--egress-ca", site.public / "certificate.pem",
            "--allow-host", "*.wild.test", "--allow-host", "allowed.test:7",
            "--allow-host", f"localhost:{ports[0]}",
            "--allow-private", site.range, "--allow-private", "127.0.0.1"]


def keys_seen(site):
    return [dict(head[1:]).get("Authorization") for head in site.seen("head")]


def test_only_what_is_allowed_is_reached(sandbox, egress, site, ports):
    verdict = sandbox.python(CLIENT + f"""
print(get("https://allowed.test/hello").strip(), len(get("http://a.wild.test/hello")))
print(get("http://localhost:{ports[0]}"), get("http://localhost:{ports[1]}"))
print(get("http://other.test/hello"), get("http://a.wild.test:8080/hello"))
print(get("http://{site.address}/hello"))
print(len(urllib.request.urlopen("http://a.wild.test/mebibytes/2").read()))""", *egress)
    assert verdict["stdout"].splitlines() == [
        "hello 6", "local ConnectionRefusedError", "gaierror ConnectionRefusedError", "OSError",
        str(2 << 20)], verdict
    assert keys_seen(site) == [KEY, None, None]
    assert "other.test" not in site.seen("dns")
    assert verdict["denied_hosts"] == [
        {"host": "other.test", "port": None, "reason": "the name is not allowed"}]


def test_after_a_pause_and_in_a_fork(open_session, tier, egress, site, ports):
    session = open_session("--python", *egress)
    both = f"get('https://allowed.test/hello') + get('http://localhost:{ports[0]}')"
    session.value(CLIENT + "address = socket.gethostbyname('a.wild.test')")
    assert session.value(both) == repr("hello\nlocal")
    session("pause")
    assert session.paused == "hibernated"
    assert session.value(both) == repr("hello\nlocal")

    copy = session.fork()
    assert copy.value("socket.create_connection((address, 80)).close() or 'known'") == "'known'"
    assert copy.value(both) == repr("hello\nlocal")
    assert keys_seen(site) == [KEY] * 3
    assert [denied["host"] for denied in copy.eval("get('http://other.test')")["denied_hosts"]] == [
        "other.test"]

    session.value("kept = socket.create_connection(('allowed.test', 7)); kept.send(b'one')")
    # Only a microVM's init holds a connection while the guest is on disk.
    assert ("a TCP connection is open" in session("pause").stderr) == (tier != "microvm")
    assert session.paused == ("hibernated" if tier == "microvm" else "frozen")
    assert session.value("kept.recv(3), kept.send(b'two'), kept.recv(3)") == "(b'one', 3, b'two')"
