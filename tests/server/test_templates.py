"""The files that an operator writes, and what a template gives and forbids."""

import json
import secrets
from pathlib import Path

import pytest

from harness import wait_until
from harness.images import busybox_image, file
from harness.server import Sandbox, new_key

KEY = new_key()
STATUS = "curl -s -o /dev/null -w '%{http_code} ' "


@pytest.mark.parametrize("text, cause", [
    ('{"allowHosts": []}', 'did you mean "allowHost"'),
    ('{\n"memory": "lots"}', 'line 2: "memory"'),
    ('{"memory": ["1G"]}', "expected one value"),
    ('{"output": "/tmp"}', "no such key"),
    ('{"isolation": "other"}', "isolation"),
    ('{"preload": "import missing", "pool": 1}', "missing"),
    ('{"preload": "import missing"}', "missing"),
    ('{"mount": ["missing:/data"]}', "missing"),
    ('{"env": {"B": null}}', "B: expected a string"),
    ("[]", "expected an object"),
    ("{,}", "bad.json")])
def test_a_bad_template_stops_the_start(runtime, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    message = runtime.fails("serve", "--listen", 0, "--templates", tmp_path)
    assert cause in message and "bad" in message
    runtime.assert_clean()


@pytest.mark.parametrize("content, cause", [
    (f"{KEY}\n{KEY[:-1]}\n".encode(), "line 2"), (KEY.encode("utf-16"), "UTF-16"),
    (b"# none\n", "no key")])
def test_a_bad_file_of_keys_is_never_quoted(runtime, tmp_path, content, cause):
    (tmp_path / "keys").write_bytes(content)
    message = runtime.fails("serve", "--listen", 0, "--keys", tmp_path / "keys")
    assert cause in message and KEY[4:20] not in message


def test_keys_as_people_save_them(serve):
    server = serve()
    server.stop()
    (server.folder / "keys").write_text("\ufeff{} # one\r\n\r\n  {}\t".format(*server.keys))
    server.start()
    assert server.ids(0) == server.ids(1) == set()


def test_images_limits_kernels_and_pools(serve, runtime, tmp_path, validator):
    busybox_image(tmp_path / "image",
                  [file("etc/passwd", "root:x:0:0::/:/bin/sh\nnode:x:1000:1:::")])
    server = serve(templates={
        "image": {"image": f"oci:{tmp_path}/image", "memory": "64M", "env": {"A": "b"}},
        "kernel": {"kernel": "python3"},
        "hasty": {"timeout": "300ms"},
        "warm": {"preload": "import os; born = os.urandom(8).hex()", "pool": 2}})
    image = server.create("image")
    assert image.sh("echo $(id -un) $(id -u) $PWD $A; touch file") == "user 1001 /home/user b"
    assert image.control("GET").json["memoryMB"] == 64
    kernel = server.create("kernel", envVars={"A": "kept"})
    assert "once" in str(kernel.events("!echo $A", env_vars={"A": "once"}))
    assert kernel.value("%env A") == "kept"
    assert "TimeoutError" in str(server.create("hasty").events("while True: pass"))
    verdict = server("POST", "/execute", {"code": "born", "template": "warm"}).expect(200).json
    validator.validate(verdict)
    assert verdict["result"] == repr(server.create("warm").value("born"))
    assert server("POST", "/execute", {"code": "print(6 * 7)"}).json["stdout"] == "42\n"
    wait_until(lambda: len(server.ids()) == 4, "the sandboxes of /execute to end")
    assert len(json.loads(runtime("pool", "list", "--json").stdout)) == 1


def test_an_ordinary_user_serves_too(serve, runtime, user):
    sandbox = serve(using=runtime.as_user(user)).create()
    sandbox.write("file", b"7").expect(200)
    assert (sandbox.sh("whoami; pwd"), sandbox.value("open('file').read()")) == (
        "user\n/home/user", "7")


@pytest.fixture
def outside(site):
    return {"allowHost": ["allowed.test", "*.wild.test"], "allowPrivate": site.range,
            "egressCa": site.public / "certificate.pem"}


def reached(sandbox):
    names = "allowed.test", "a.wild.test", "b.wild.test", "other.test"
    codes = sandbox.sh("".join(f"{STATUS} http://{name}/hello; " for name in names) + "true")
    return [name.split(".")[0] for name, code in zip(names, codes.split()) if code == "200"]


def test_a_request_narrows_the_hosts_and_never_widens_them(site, serve, outside):
    server = serve(templates={"base": outside})
    sandbox = server.create(allow_internet_access=True)
    assert reached(sandbox) == ["allowed", "a", "b"]
    assert reached(server.create(allow_internet_access=False)) == []
    for network, names in [({"allowOut": ["a.wild.test"], "denyOut": ["0.0.0.0/0"]}, ["a"]),
                           ({"denyOut": ["0.0.0.0/0"]}, []), ({}, ["allowed", "a", "b"]),
                           ({"denyOut": ["allowed.test"]}, ["a", "b"])]:
        sandbox.control("PUT", "/network", network).expect(204)
        assert reached(sandbox) == names
    for network, named in [
            ({"allowOut": ["other.test"]}, "other.test"), ({"allowOut": ["*.test"]}, "*.test"),
            ({"allowOut": ["allowed.test:22"]}, ":22"), ({"allowOut": ["0.0.0.0/0"]}, "0.0.0.0/0"),
            ({"denyOut": ["a.wild.test"]}, "a.wild.test"), ({"denyOut": ["8.8.8.8"]}, "8.8.8.8"),
            ({"rules": {"other.test": [{"transform": {"headers": {"A": "b"}}}]}}, "other.test"),
            ({"egressProxy": {"address": "proxy.test:1"}}, "egressProxy")]:
        for answer in (sandbox.control("PUT", "/network", network),
                       server("POST", "/sandboxes", {"network": network})):
            assert named in answer.expect(400, 403).json["message"]
    assert reached(sandbox) == ["a", "b"] and len(server.ids()) == 2


def test_header_rules_go_along_to_copies_and_are_never_seen(site, serve, outside):
    server = serve(templates={"base": {**outside, "pool": 1}})
    secret = secrets.token_hex(16)
    (site.folder / "key").write_text(f"Bearer {secret}")
    rules = {"allowed.test": [{"transform": {"headers": {"Authorization": f"Bearer {secret}"}}}]}
    hello = STATUS + "https://allowed.test/hello"
    first, later = server.create(network={"rules": rules}), server.create()
    assert (first.sh(hello), later.sh(STATUS + "http://allowed.test/hello")) == ("200 ", "401 ")
    later.control("PUT", "/network", {"rules": rules}).expect(204)
    assert later.sh(hello) == "200 " and secret not in later.control("GET").body.decode()
    fork, = first.control("POST", "/fork", {}).expect(201).json
    snapshot = first.control("POST", "/snapshots", {}).expect(201).json["snapshotID"]
    first.control("DELETE").expect(204)
    for copy in Sandbox(server, fork["sandbox"]), server.create(snapshot):
        assert copy.sh(hello) == "200 "
        copy.control("DELETE").expect(204)
    server("DELETE", f"/templates/{snapshot}").expect(204)
    later.control("PUT", "/network", {}).expect(204)
    assert later.sh(STATUS + "http://allowed.test/hello") == "401 "
    assert not list(Path("/var/lib/runcage/server").glob("*/headers/*"))
