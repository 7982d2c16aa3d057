"""Headers that the relay sets, against a server that wants them."""

import contextlib
import hashlib
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from harness import execute
from harness.clients import CLIENTS
from harness.images import busybox_image
from harness.leftovers import pids
from harness.runtime import unique
from harness.sessions import make_pool, open_session, tidy, validator  # noqa: F401
from harness.site import Site

STATUS = "curl -s -o /dev/null -w '%{http_code}' "
HELLO = STATUS + "https://allowed.test/hello"


class Key:
    def __init__(self, site, folder):
        self.secret = secrets.token_hex(16)
        self.file = folder / "headers"
        self.file.write_text(f"Authorization: Bearer {self.secret}\nX-Team: blue\n")
        self.trust = ["--allow-private", site.range, "--egress-ca", site.public / "certificate.pem"]
        self.options = ["--inject-header", f"allowed.test={self.file}", *self.trust, "--timeout",
                        "5m"]


@pytest.fixture
def key(site, tmp_path):
    (tmp_path / "private").mkdir()
    made = Key(site, tmp_path / "private")
    (site.folder / "key").write_text(f"Bearer {made.secret}")
    yield made
    (site.folder / "key").unlink(missing_ok=True)


@pytest.fixture
def run(runtime, key):
    def run(script, *options, given=key.options):
        result = runtime("sandbox", "--json", *given, *options, "--", "sh", "-c", script,
                         check=False)
        assert result.stdout and key.secret not in result.stdout + result.stderr, result
        return json.loads(result.stdout)
    return run


def python(code):
    return f"python3 - <<'END'\n{code}\nEND"


def exchange(*requests):
    """Sends them on one connection, and prints the status of each answer."""
    return python(f"""
import contextlib, re, socket, ssl
tls = ssl.create_default_context().wrap_socket(
    socket.create_connection(("allowed.test", 443)), server_hostname="allowed.test")
heard = b""
with contextlib.suppress(OSError):
    tls.sendall({"".join(requests).encode()!r})
    while part := tls.recv(4096):
        heard += part
print(*re.findall(r"HTTP/1.1 (\\d+)", heard.decode()))""")


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_is_authorised_with_no_settings(run, site, client):
    verdict = run(CLIENTS[client], "--env", "URL=https://allowed.test")
    assert verdict["exit_code"] == 0 and "hello" in verdict["stdout"], verdict
    assert site.seen("head") and verdict["denied_hosts"] == []


def test_only_that_host_and_port_get_it(run, site, key):
    verdict = run(f"{HELLO}; {STATUS} http://allowed.test/hello; "
                  f"{STATUS} http://allowed.test:8080/; "
                  f"{STATUS} -L https://allowed.test/moved/other.test",
                  "--allow-host", "other.test", "--allow-host", "allowed.test:8080")
    assert verdict["stdout"] == "200" "200" "401" "401"
    assert [key.secret in str(head) for head in site.seen("head")] == [True, True, False, True,
                                                                       False]


def test_plain_http_to_a_public_address_goes_without(runtime, key, tmp_path):
    """The address is in a network of the test's own, as is all that can reach it."""
    with contextlib.closing(Site(tmp_path / "public", subnet="11.77.0")) as far, far.as_resolver():
        runtime("sandbox", "--inject-header", f"allowed.test={key.file}", "--egress-ca",
                far.public / "certificate.pem", "--", "curl", "-fs", "http://allowed.test/hello",
                "https://allowed.test/hello")
        assert [key.secret in str(head) for head in far.seen("head")] == [False, True]


def test_each_request_has_it_in_place_of_the_workloads(run, site, key):
    head = "HTTP/1.1\r\nHost: allowed.test\r\n"
    inner = f"GET /inner {head}\r\n"
    verdict = run(exchange(
        f"GET /hello {head}authorization: mine\r\nX_TEAM: red\r\nX-Other: kept\r\n\r\n",
        f"POST /sized {head}Content-Length: {len(inner)}\r\n\r\n{inner}",
        f"POST /chunks {head}Transfer-Encoding: chunked\r\n\r\n"
        f"{len(inner):x}\r\n{inner}\r\n0\r\n\r\n",
        "\r\nGET /hello HTTP/1.1\nHost: allowed.test\nUpgrade: h2c\n\n",
        f"GET /hello {head}Connection: close\r\n\r\n"))
    assert verdict["stdout"] == "200 200 200 200 200\n"
    assert len(set(map(str, site.seen("tls", "peer")))) == 1 and len(site.seen("tls")) == 1
    assert site.seen("head")[0] == ["/hello", ["Host", "allowed.test"], ["X-Other", "kept"],
                                    ["Authorization", f"Bearer {key.secret}"], ["X-Team", "blue"]]


@pytest.mark.parametrize("text, host, reason", [
    ("GET / HTTP/1.1\r\nHost: other.test\r\n\r\n", "other.test", "host differs"),
    ("GET https://other.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n", "other.test",
     "host differs"),
    ("GET / HTTP/1.0\r\n\r\n", "allowed.test", "name its host"),
    ("TRACE / HTTP/1.1\r\nHost: allowed.test\r\n\r\n", "allowed.test", "TRACE"),
    ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "allowed.test", "not HTTP/1"),
], ids=["host", "target", "no host", "echo", "HTTP/2"])
def test_a_request_that_could_carry_it_off_is_refused(run, site, text, host, reason):
    denied, = run(exchange(text))["denied_hosts"]
    assert (denied["host"], denied["port"]) == (host, 443) and reason in denied["reason"]
    assert site.seen("head") == []


def test_the_servers_certificate_is_checked(run, site, key):
    stranger = run(HELLO, given=[*key.options[:2], "--allow-private", site.range])
    assert "self-signed" in stranger["denied_hosts"][0]["reason"]
    misnamed = run(STATUS + "https://listed.test", "--inject-header", f"listed.test={key.file}")
    assert "hostname mismatch" in misnamed["denied_hosts"][0]["reason"]
    distrustful = run(f"CURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt {HELLO}")
    assert "/dev/runcage-ca.pem" in distrustful["denied_hosts"][0]["reason"]
    assert site.seen("head") == []


def test_the_authority_is_the_sandboxs_own_and_only_for_its_names(run):
    one, other = (run("openssl x509 -noout -text -in $SSL_CERT_FILE; grep -c KEY- $SSL_CERT_FILE")
                  ["stdout"] for _ in range(2))
    assert re.search(r"Name Constraints: critical\s+Permitted:\s+DNS:allowed.test\s+Excluded:\s+IP",
                     one)
    assert one != other and one.endswith("\n0\n")


def test_streams_uploads_and_websockets_pass(run, open_session, site, key):  # noqa: F811
    session = open_session(*key.options)
    dripping = session.spawn("exec", "--", "curl", "-sN", "https://allowed.test/drip")
    assert dripping.stdout.readline() == "first\n"
    (site.www / "go").touch()
    assert dripping.communicate()[0] == "last\n"
    (site.www / "go").unlink()

    digest = hashlib.sha256(bytes(range(256)) * 4096 * 20).hexdigest()
    url = "https://allowed.test"
    assert session.sh(
        f"curl -s -o large {url}/mebibytes/20; curl -s --data-binary @large {url}; "
        f"curl -s -X POST -T - {url} <large") == digest * 2
    assert session.sh(python("""
import asyncio, websockets
async def talk():
    async with websockets.connect("wss://allowed.test/") as socket:
        for text in "one", "GET / HTTP/1.1\\r\\nHost: allowed.test\\r\\n\\r\\n":
            await socket.send(text)
            print(await socket.recv() == text)
asyncio.run(talk())""")) == "True\nTrue"


def test_no_request_follows_that_for_a_websocket(run, site):
    head = "GET /hello HTTP/1.1\r\nHost: allowed.test\r\n"
    denied, = run(exchange(f"{head}Upgrade: websocket\r\n\r\n", f"{head}\r\n"))["denied_hosts"]
    assert "only frames" in denied["reason"]


def holders(secret, site):
    """The names of the processes with it in their memory, arguments and variables included."""
    found = set()
    for pid in set(pids()) - {os.getpid(), site.server.pid}:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/mem", "rb", 0) as memory:
            for start, end in re.findall(r"(?m)^(\w+)-(\w+) rw",
                                         Path(f"/proc/{pid}/maps").read_text()):
                start, end = int(start, 16), int(end, 16)
                with contextlib.suppress(OSError, OverflowError):
                    if secret.encode() in os.pread(memory.fileno(), end - start, start):
                        found.add(Path(f"/proc/{pid}/comm").read_text().strip())
    return found


def files_with(secret, *folders):
    return execute("grep", "-rlsFD", "skip", "-f", "-", *folders, input=secret,
                   check=False).stdout.split()


def test_it_lasts_through_every_copy_and_is_in_none(
        runtime, open_session, make_pool, site, key, log, criu):  # noqa: F811
    # This has read the authority's certificate once and for all.
    preload = ("import ssl, urllib.request as r; trust = ssl.create_default_context()\n"
               "def get(): return r.urlopen('https://allowed.test/hello', context=trust).status")
    session = open_session(*key.options, "--preload", preload, "--audit", log)
    decoy = secrets.token_hex(16)
    assert session.value(f"open('file', 'w').write(decoy := '{decoy}'); get()") == "200"
    snapshot = unique("snapshot")
    session.call("snapshot", snapshot)
    try:
        copies = [session.fork(), open_session("--snapshot", snapshot),
                  make_pool(1, *key.options, "--preload", preload).claim()]
        for copy in copies:
            assert (copy.value("get()"), copy.sh(HELLO)) == ("200", "200")
        assert holders(key.secret, site) == {"runcage-relay"}
        assert "python3" in holders(decoy, site)
        root = Path(f"/proc/{session.state()['pid']}/root")
        inside = [root / name for name in ("workspace", "dev", "etc", "tmp", "run", "home")]
        assert files_with(decoy, *inside) and not files_with(key.secret, *inside)
        session.rest()
        stored = [runtime.root, "/var/lib/runcage", log]
        assert files_with(decoy, *stored) and not files_with(key.secret, *stored)
        key.file.unlink()
        assert (session.value("get()"), session.sh(HELLO)) == ("200", "200")
        assert str(key.file) in session.fails("fork", unique("fork"))
    finally:
        runtime("snapshot", "delete", snapshot)


def test_a_profile_gives_it_to_a_bundle_and_what_enters_it(runtime, bundle, site, key, tmp_path):
    under = runtime.under({"injectHeaders": {"allowed.test:80": str(key.file)},
                           "allowPrivate": [site.range]})
    container = under.start(bundle.args("sleep", "1000"))
    (tmp_path / "process.json").write_text(json.dumps({
        "cwd": "/", "env": ["PATH=/bin"],
        "args": ["sh", "-c", "wget -qO- allowed.test/hello; head -n1 $SSL_CERT_FILE"]}))
    assert under("exec", "--process", tmp_path / "process.json", container.id).stdout == (
        "hello\n-----BEGIN CERTIFICATE-----\n")


def test_a_sandbox_from_an_image_gets_it(run, tmp_path):
    verdict = run("wget -qO- allowed.test/hello; head -n1 $SSL_CERT_FILE",
                  "--image", busybox_image(tmp_path / "image"))
    assert verdict["stdout"] == "hello\n-----BEGIN CERTIFICATE-----\n"


def test_an_ordinary_user_can_inject_one(runtime, key, user):
    assert runtime.as_user(user)("sandbox", *key.options, "--", "sh", "-c", HELLO).stdout == "200"


def test_a_checkpoint_brings_no_secret_of_its_own_choice(runtime, bundle, key, criu, tmp_path):
    def naming(file):
        return runtime.under({"injectHeaders": {"allowed.test": str(file)}})

    container = naming(key.file).start(bundle.args("sleep", "1000"))
    container("checkpoint", "--image-path", tmp_path / "image")
    restore = "restore", "-d", "-b", bundle.path, "--image-path", tmp_path / "image", "again"
    refused = naming("/etc/other")(*restore, check=False)
    assert refused.returncode and "injectHeaders" in refused.stderr
    naming(key.file)(*restore, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL)


def test_the_file_as_people_save_it(run, key):
    key.file.write_bytes(f"\ufeff# ours\r\n\r\n  Authorization :\tBearer {key.secret} ".encode())
    assert run(HELLO)["stdout"] == "200"


def test_mistakes_are_named_and_quote_no_secret(runtime, open_session, key, tmp_path):  # noqa: F811
    def refusal(*options):
        result = runtime("sandbox", *options, "--", "true", check=False)
        assert result.returncode == 125 and key.secret not in result.stderr
        return result.stderr

    given = "--inject-header", f"allowed.test={key.file}"
    assert "HOST[:PORT]=FILE" in refusal("--inject-header",
                                         f"allowed.test=Authorization: {key.secret}")
    assert "whole name" in refusal("--inject-header", f"*.test={key.file}")
    assert "twice" in refusal(*given, "--inject-header", f"ALLOWED.test:443={key.file}")
    assert "regular file" in refusal("--inject-header", f"allowed.test={tmp_path}")
    assert "no certificate" in refusal(*given, "--egress-ca", key.file)
    assert "only for" in refusal("--egress-ca", key.file)
    for way in ["--mount", f"{tmp_path}:/data"], ["--input", key.file.parent], ["--input",
                                                                                key.file]:
        assert "would see" in refusal(*given, *way)
    assert "would see" in open_session(*given).fails("put", key.file)
    for content, cause in [(key.secret.encode(), "line 1: expected NAME: VALUE"), (b"", "empty"),
                           (f"A: b\nKey: “{key.secret}”".encode(), "line 2: .* curly"),
                           (f"Key: {key.secret}".encode("utf-16"), "UTF-16"),
                           (b"Key: a\nkey: b", "line 2: an earlier"),
                           (b"Host: other.test", "cannot be set"), (b"A: " + b"b" * 20000, "16K")]:
        key.file.write_bytes(content)
        assert re.search(cause, refusal(*given))
