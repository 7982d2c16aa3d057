"""Who may do what: keys, tokens, web pages, and the front's own lack of privileges."""

import os
import re
from pathlib import Path

from harness import TOP, wait_until
from harness.server import new_key


def routes():
    """From the source, so that a new route cannot be forgotten here."""
    source = (TOP / "server/front/routes.c").read_text()
    for table, port in ("of_server", None), ("of_files_port", 49983), ("of_code_port", 49999):
        rows = source.split(f"{table}[] = {{")[1].split("};")[0]
        for method, path in re.findall(r'\{"(\w+)", "(.*?)"', rows):
            yield method, path, port
    yield "GET", "/", 8000


def test_every_route_refuses_no_key_and_another_tenant(serve):
    server = serve()
    mine, theirs = server.create(metadata={"secret": "mine"}), server.create(key=1)
    mine.write("file", b"mine")
    snapshot = mine.control("POST", "/snapshots", {}).expect(201).json["snapshotID"]
    tokens = {"X-Access-Token": theirs.token, "E2B-Traffic-Access-Token": theirs.traffic_token}
    assert len(tried := list(routes())) > 40
    for method, path, port in tried:
        target = path.replace("*", mine.id).replace("+", snapshot) + "?path=file"
        named = {"E2b-Sandbox-Id": mine.id, "E2b-Sandbox-Port": port} if port else {}
        body = None if method == "GET" else {"templateID": snapshot, "timeout": 1}
        for key, more in (None, {}), (new_key(), {}), (None, tokens):
            server(method, target, body, key, {**named, **more}).expect(401)
        answer = server(method, target, body, 1, named)
        if port or target != f"{path}?path=file" or path == "/sandboxes" and body:
            answer.expect(502 if port else 404)
        else:
            assert not re.search(f"{mine.id}|{snapshot}|mine".encode(), answer.body)
    server("GET", "/health", key=None).expect(200)
    for path in "/nothing", "/volumes", "/v3/templates":
        server("POST", path, key=None).expect(401)
    assert server.ids() == {mine.id} and mine.read("file") == b"mine"
    assert len(server("GET", "/snapshots").json) == 1


def test_a_token_is_good_only_for_its_own_part(serve):
    server = serve()
    sandbox = server.create()
    named = {"E2b-Sandbox-Id": sandbox.id, "E2b-Sandbox-Port": 49999}
    traffic = {**named, "E2B-Traffic-Access-Token": sandbox.traffic_token}
    server("GET", "/contexts", None, None, traffic).expect(200)
    server("POST", "/execute", {"code": "1"}, None, traffic).expect(401)
    server("POST", "/execute", {"code": "1"}, 0, named).expect(200)
    server("DELETE", f"/sandboxes/{sandbox.id}", None, None,
           {"X-Access-Token": sandbox.token}).expect(401)
    assert sandbox.token not in server("GET", "/v2/sandboxes").body.decode()


def test_tokens_end_with_their_key(serve):
    server = serve()
    sandbox = server.create(key=1)
    for keys, status in (server.keys[:1], 401), (server.keys, 204):
        server.stop()
        (server.folder / "keys").write_text("\n".join(keys))
        server.start()
        sandbox("GET", "/health").expect(status)


def test_a_port_is_private_unless_asked_and_gets_no_credentials(serve):
    server = serve("--domain", "sandboxes.test")
    script = ("import http.server as h\nclass H(h.BaseHTTPRequestHandler):\n def do_GET(s):"
              " s.send_response(200); s.end_headers(); s.wfile.write(str(s.headers).encode())\n"
              "import threading; threading.Thread(target=h.HTTPServer(('', 8000), H).serve_forever)"
              ".start()")
    for is_public in False, True:
        sandbox = server.create(network={"allowPublicTraffic": is_public})
        host = {"Host": f"8000-{sandbox.id}.sandboxes.test"}
        server("GET", "/", headers=host).expect(502)
        sandbox.value(script)
        server("GET", "/", key=None, headers=host).expect(200 if is_public else 401)
        seen = server("GET", "/", headers={**host, "X-Access-Token": sandbox.token,
                                           "Authorization": "Bearer its-own"}).expect(200).body
        assert b"its-own" in seen and not re.search(b"e2b_|rct_", seen)
        server("GET", "/files?path=.", key=None,
               headers={"Host": f"49983-{sandbox.id}.sandboxes.test"}).expect(401)


def test_a_web_page_cannot_use_it(serve):
    server = serve("--domain", "Sandboxes.test")
    for headers, status in [
            ({}, 200), ({"Host": "localhost:1"}, 200), ({"Host": "[::1]:1"}, 200),
            ({"Host": "sandboxes.test."}, 200),
            ({"Origin": f"http://127.0.0.1:{server.port}"}, 200),
            ({"Host": "rebound.test"}, 403), ({"Host": "localhost.rebound.test"}, 403),
            ({"Host": "www.sandboxes.test"}, 403), ({"Origin": "http://page.test"}, 403),
            ({"Origin": "null"}, 403), ({"Origin": "http://127.0.0.1:1"}, 403)]:
        for method, path in ("GET", "/v2/sandboxes"), ("POST", "/mcp"):
            server(method, path, {"id": 1, "method": "ping"}, headers=headers).expect(status)


def test_a_page_of_a_sandbox_reaches_only_its_own_ports(serve):
    server = serve()
    sandbox, other = (server.create(network={"allowPublicTraffic": True}) for _ in range(2))
    # Nothing listens there, so 502 is how far an admitted request gets.
    for port, page, status in [(8000, f"3000-{sandbox.id}.localhost", 502),
                               (8000, f"3000-{other.id}.localhost", 403),
                               (8000, "localhost", 403),
                               (49983, f"3000-{sandbox.id}.localhost", 403)]:
        server("GET", "/", key=None, headers={"Host": f"{port}-{sandbox.id}.localhost",
                                              "Origin": f"http://{page}"}).expect(status)


def test_the_front_has_no_privileges_and_no_key_and_is_started_again(serve):
    server = serve()
    front, = server.children("runcage-front")
    status = dict(line.split(":\t") for line in Path(f"/proc/{front}/status").read_text()
                  .splitlines() if ":\t" in line)
    assert set(status["Uid"].split()) == {"65534"} and status["Seccomp"] == "2"
    assert int(status["CapEff"], 16) == int(status["CapBnd"], 16) == 0
    opened = [str(path.readlink()) for path in Path(f"/proc/{front}/fd").iterdir()]
    assert [path for path in opened if path.startswith("/")] == [
        "/dev/null", "/dev/null", str(server.log)]
    sandbox = server.create()
    os.kill(front, 9)
    wait_until(lambda: server.children("runcage-front") not in ([], [front]))
    assert sandbox.sh("echo still") == "still"


def test_with_no_option_it_makes_a_key_and_keeps_it(runtime):
    def greeting():
        process = runtime.spawn("serve")
        lines = [process.stdout.readline() for _ in range(3)]
        listening = Path("/proc/net/tcp").read_text()
        assert "another server" in runtime.fails("serve", "--listen", "0")
        process.terminate()
        assert process.communicate()[1] == "" and " 0100007F:1B9E 00000000:0000 0A " in listening
        return "".join(lines)

    first = greeting()
    assert re.fullmatch("export E2B_API_URL=http://127.0.0.1:7070\n"
                        "export E2B_SANDBOX_URL=http://127.0.0.1:7070\n"
                        "export E2B_API_KEY=e2b_[0-9a-f]{40}\n", first)
    assert greeting() == first
