"""Two servers as one, with TLS between them too."""

import base64
import hashlib
import ssl
from urllib.parse import quote

import pytest

from harness import Runtime, execute, program
from harness.server import free_port, new_key


def certify(folder):
    folder.mkdir()
    execute(program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-days", 2,
            "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
            "-keyout", folder / "key.pem", "-out", folder / "certificate.pem")
    return ["--tls-cert", folder / "certificate.pem", "--tls-key", folder / "key.pem"]


@pytest.fixture(params=["plain", "tls"])
def pair(request, serve, tmp_path):
    ports, keys = [free_port(), free_port()], [new_key()]
    options = [word for port in ports for word in ("--peer", f"localhost:{port}")]
    context = None
    if request.param == "tls":
        options += certify(tmp_path / "tls")
        context = ssl.create_default_context(cafile=tmp_path / "tls/certificate.pem")
    return [serve(*options, "--replica", number, "--capacity", 2, keys=keys, port=port, tls=context,
                  using=Runtime(tmp_path / str(number))) for number, port in enumerate(ports)]


def signed(sandbox, path, operation):
    digest = hashlib.sha256(f"{path}:{operation}::{sandbox.token}".encode()).digest()
    return f"/files?path={path}&signature=v1_{quote(base64.b64encode(digest).rstrip(b'='))}"


def test_either_serves_all(pair):
    first, second = pair
    made = [first.create() for _ in range(4)]
    assert sorted(each.id[:3] for each in made) == ["s00", "s00", "s01", "s01"]
    second("POST", "/sandboxes", {}).expect(503)
    assert first.ids() == second.ids() == {each.id for each in made}
    page = second("GET", "/v2/sandboxes?limit=3&order=asc")
    rest = first("GET", f"/v2/sandboxes?order=asc&nextToken={page.headers['X-Next-Token']}")
    assert [each["sandboxID"] for each in page.json + rest.json] == [each.id for each in made]

    far = made[2]
    assert far.sh("echo there") == "there" and far.value("x = 6; x") == "6"
    first("POST", signed(far, "file", "write"), bytes(1 << 20), key=None).expect(200)
    assert first("GET", signed(far, "file", "read"), key=None).body == bytes(1 << 20)
    first("GET", signed(far, "other", "read").replace("other", "file"), key=None).expect(401)
    first("GET", f"/sandboxes/{far.id}", key=None).expect(401)
    far.control("POST", "/snapshots", {"name": "saved"}).expect(201)
    made[3].control("DELETE").expect(204)
    assert first.create("saved").value("x") == "6"

    second.stop()
    assert "replica 1" in far.control("GET").expect(503).json["message"]
    first("GET", "/v2/sandboxes").expect(503)
    second.start()
    assert far.value("x") == "6"
    first("DELETE", "/templates/saved").expect(204)


def test_a_replica_with_another_certificate_gets_no_request(serve, tmp_path):
    ports, keys = [free_port(), free_port()], [new_key()]
    peers = [word for port in ports for word in ("--peer", f"localhost:{port}")]
    for number, port in enumerate(ports):
        folder = tmp_path / str(number)
        first = serve(*peers, "--replica", number, *certify(folder), keys=keys, port=port,
                      using=Runtime(folder),
                      tls=ssl.create_default_context(cafile=folder / "certificate.pem"))
    assert "certificate" in first("GET", "/v2/sandboxes").expect(503).json["message"]


def test_a_key_that_does_not_fit_its_certificate_stops_the_start(runtime, tmp_path):
    options = certify(tmp_path / "one")[:2] + certify(tmp_path / "other")[2:]
    assert "--tls-key" in runtime.fails("serve", "--listen", 0, *options)
